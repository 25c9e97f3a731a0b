"""Picks, from the inputs that worked, a few that show the most of a function."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from codeio.core import codec
from codeio.core.records import Function
from codeio.execution.grading import same
from codeio.execution.tricks import family
from codeio.pairs.extraction.query.prose import EXAMPLE
from codeio.pairs.inputs.trials import Trial

_EMPTY = {"null", "[]", "{}", '""'}
_UNWIELDY = re.compile(r"(?<![.\d])\d{10}|\de[-+]\d|NaN|\\u00[01]")
_AROUND_EXAMPLE = 120
_COMFORTABLE_LINES = 300


def _flaws(trial: Trial, short_lines: int | None) -> float:
    """Score how poor a problem it makes, where reaching a new line is worth 2."""
    excess = trial.lines / short_lines if short_lines else 0
    return (
        (2 + math.log2(excess) if excess > 1 else 0)
        + 1.5 * (trial.output in _EMPTY)
        + 1.0 * bool(trial.echoes)
        + 2.5 * bool(_UNWIELDY.search(trial.output))
        + 1.0 * (trial.lines <= 2)
        + math.log(max(1, trial.lines / _COMFORTABLE_LINES))
        + max(0, len(trial.input) + len(trial.output) - 120) / 100
    )


def with_wrapped_echoes(trial: Trial) -> Trial:
    """The trial, with the arguments that its output only puts in a list, as in `[x, []]`."""
    arguments, output = codec.decode(trial.input), codec.decode(trial.output)
    echoes = set(trial.echoes)
    while isinstance(output, list):
        if len(filled := [item for item in output if codec.encode(item) not in _EMPTY]) != 1:
            break
        output = filled[0]
        echoes |= {
            n for n, value in arguments.items() if codec.encode(value) == codec.encode(output)
        }
    return replace(trial, echoes=frozenset(echoes))


def _needs_code(trial: Trial) -> bool:
    arguments, output = codec.decode(trial.input), codec.decode(trial.output)
    guesses = family.outputs(list(arguments.values()), output).values()
    return not _UNWIELDY.search(trial.output) and not any(same(output, g) for g in guesses)


def best_first(
    trials: list[Trial], count: int, short_lines: int | None, limits_echoes: bool
) -> Iterator[Trial]:
    """Order the trials by worth. No output fills over two thirds of `count`.

    The shortest runs tend to hand an argument back. With `limits_echoes`, those past a third
    count as repeats. Short runs also tend to have outputs that a trick gives, so with
    `short_lines` the last places go to others, until a third are such.
    """
    scores = {t: math.sqrt(len(t.reached)) / 10 - _flaws(t, short_lines) for t in trials}
    outputs: Counter[str] = Counter()
    unreached = set[int]().union(*(trial.reached for trial in trials))
    paths: set[frozenset[int]] = set()
    echoed: Counter[str] = Counter()

    def worth(trial: Trial) -> float:
        new_line, new_path = not unreached.isdisjoint(trial.reached), trial.reached not in paths
        novelty = 2.0 * new_line + 0.3 * new_path
        is_spare = any(echoed[name] >= max(1, count // 3) for name in trial.echoes)
        return scores[trial] + novelty - 4.0 * (outputs[trial.output] + is_spare)

    needs_code = functools.cache(_needs_code)
    lacking = max(1, count // 3) if short_lines and len(trials) > count else 0
    while scores:
        best = max(scores, key=worth)
        if 0 < count - outputs.total() <= lacking:
            fresh = (t for t in sorted(scores, key=worth, reverse=True) if not outputs[t.output])
            best = next(filter(needs_code, fresh), best)
        if lacking:
            lacking -= not outputs[best.output] and needs_code(best)
        del scores[best]
        unreached -= best.reached
        paths.add(best.reached)
        outputs[best.output] += 1
        echoed.update(best.echoes if limits_echoes else ())
        if outputs[best.output] >= max(1, count * 2 // 3):
            scores = {trial: s for trial, s in scores.items() if trial.output != best.output}
        yield best


def _tokens(text: str) -> str:
    text = text.lower().replace("none", "null")
    return f" {' '.join(re.findall(r'-?[0-9]+(?:[.][0-9]+)?|[a-z]+', text))} "


class WorkedExamples:
    """The passages of a function's prompt that look like a solved case."""

    def __init__(self, function: Function) -> None:
        call = re.compile(rf"\b{re.escape(function.entry_point)}\(\s*(\w+\s*=\s*)?[-\d\[{{'\"]")
        comments = "\n".join(re.findall(r"#.*|\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''", function.code))
        prose = f"{function.query}\n{function.io_description}\n{comments}"
        self._passages = [
            _tokens(text[max(0, found.start() - before) : found.end() + _AROUND_EXAMPLE])
            for pattern, text, before in (
                (EXAMPLE, prose, _AROUND_EXAMPLE),
                (call, function.code, 0),
            )
            for found in pattern.finditer(text)
        ]

    def give_away(self, trial: Trial) -> bool:
        if not self._passages:
            return False
        values = [*codec.decode(trial.input).values()]
        wanted = [_tokens(text) for text in (*map(codec.encode, values), trial.output)]
        wanted = [tokens for tokens in wanted if tokens.strip()]
        return bool(wanted) and any(all(w in text for w in wanted) for text in self._passages)
