"""Has the teacher retell a trace in its own words, and checks the retelling against the trace."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from codeio.core.ids import make_id
from codeio.core.prompts import Template
from codeio.core.records import Message, Trace
from codeio.execution.grading import find_answer, same
from codeio.models import Reply, Request

_NUMBER = r"(?:(?<![\w)\]])-)?(?<![\w.])\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_VALUE = re.compile(rf"""({_NUMBER})|(?<!\w)'([^'\n]*)'(?!\w)|"([^"\n]*)"(?!:)""")
# A name, any arithmetic, and the number that it comes to.
_CLAIM = re.compile(
    rf"(?<![\w.])(\w+)[`*]*\s+(?:=|is now|is set to|is|becomes|equals)\s+`?"
    rf"(?:(?:(?!\b(?:and|so|then)\b)(?>\([^()=]*\)|[^=;,:\n.]))*[^=!<>]= )*?({_NUMBER})"
    r"(?![\d.]*\s*(?:[-+*/%<>=!&|^]\s|[*/<>=!]{2}))"
)
_NUMBERING = re.compile(r"(?im)^[\s#*]*\d+[.)]\s|\b(?:step|pass|iteration) \d+")
_MENTION = re.compile(r"(?i)\b(?:the|these|your) (?:notes|trace)\b")


def request_for(template: Template, prompt: str, trace: Trace, max_tokens: int) -> Request:
    messages = (Message("user", template.render(prompt=prompt, trace=trace.reasoning)),)
    return Request(trace.id, messages, max_tokens=max_tokens, topics=(make_id("retell", trace.id),))


def fault_in(reply: Reply, trace: Trace, prompt: str) -> str:
    """Say why a retelling may not take the trace's place, or "" if it may."""
    if reply.finish != "stop":
        return "it did not come to an end"
    ours, theirs = (find_answer(text, trace.direction) for text in (trace.reasoning, reply.text))
    if not (ours and theirs and same(ours[trace.direction], theirs[trace.direction])):
        return "its answer is not the trace's"
    text = _NUMBERING.sub(" ", reply.text[: reply.text.rfind(trace.direction)])
    told = _values(text)
    if not set(told) <= {*_values(trace.reasoning), *_values(prompt), 0}:
        return "it has a value that the run does not"
    computed = (value for part in trace.computed for value in _values(part))
    # A pass that is skipped may compute nothing but a yes or a no.
    met = _values(trace.reasoning.rpartition("\n")[0])
    if not (_in_order(computed, told) and set(met) <= set(told)):
        return "it leaves out a value, or changes their order"
    held = _claims(trace.reasoning)
    for name, values in _claims(text).items():
        given = [v for v in _values(prompt) if f'"{name}": {v}' in prompt.replace(".0", "")]
        if name in held and not _in_order(_without_repeats(values), [*given, *held[name]]):
            return "it gives a variable another value"
    if _MENTION.search(text) or len(text.split()) < len(trace.reasoning.split("\n")):
        return "it is no reasoning of its own"
    return "it only copies the trace" if trace.reasoning.partition("{")[0] in reply.text else ""


def _values(text: str) -> list[object]:
    found = (match.groups() for match in _VALUE.finditer(text))
    return [
        _number(number) if number else single or double or "" for number, single, double in found
    ]


def _number(text: str) -> float | int:
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _claims(text: str) -> dict[str, list[object]]:
    claims = defaultdict[str, list[object]](list)
    for name, number in _CLAIM.findall(text):
        claims[name].append(_number(number))
    return claims


def _without_repeats(values: list[object]) -> Iterator[object]:
    return (value for place, value in enumerate(values) if values[place - 1 : place] != [value])


def _in_order(wanted: Iterable[object], found: Iterable[object]) -> bool:
    rest = iter(found)
    return all(value in rest for value in wanted)  # `in` uses the iterator up as it goes.
