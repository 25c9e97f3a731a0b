"""A study's table: each variant's best checkpoint, averaged over seeds, against the first's."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from codeio.core.console import listed, table
from codeio.core.errors import CodeIOError
from codeio.evaluation.comparison.models import scored_models
from codeio.evaluation.evaluations import (
    BASE,
    GUESS,
    HELD_OUT,
    OWN_TITLES,
    Evaluation,
    read_predictions,
)
from codeio.evaluation.intervals import Estimate
from codeio.evaluation.likelihood.measures import MEASURES, shown
from codeio.evaluation.predictions import Prediction
from codeio.evaluation.scores import Comparison, Score, compare, compare_means, differing_conditions

_SIDE_BY_SIDE = 2  # Variants beside the first in one table by benchmark.


@dataclass(frozen=True)
class _Row:
    name: str
    trained: bool
    scores: list[Score]  # One for each seed.
    items: list[Prediction]  # Each with its mean score over the seeds.


def study_table(variants: Mapping[str, Sequence[Path]]) -> str:
    """Compare the variants, given each one's evaluation folders, one for each seed."""
    reference = next(iter(variants))
    first = variants[reference][0]
    header = ["Scored on", "Model", "Right, %", "Spread over seeds", "Parsed, %"]
    header += [f"Less {reference}", "Verdict"]
    lines, notes, outside = [], [], {}
    for test in Evaluation.read(first).tests:
        untrained, trained = _rows(variants, test)
        if test[0] not in OWN_TITLES:
            outside[test[0]] = {row.name: row.items for row in trained}
        for row in untrained + trained:
            lines.append([" ".join(test), *_cells(row, trained[0])])
            for difference in differing_conditions(row.scores[0], trained[0].scores[0]):
                notes.append(f"{row.name} and {reference} differ in {difference}.")
    notes.append(
        "Brackets hold 95% intervals, resampled by function; they leave out the spread over seeds. "
        + _chosen(variants)
    )
    parts = [table(header, lines, left=2), "\n".join(dict.fromkeys(notes))]
    for test in Evaluation.read(first).headlines:
        parts += _against_bases(variants, test)
    return "\n\n".join(_by_benchmark(list(variants), outside) + parts)


def study_rows(variants: Mapping[str, Sequence[Path]]) -> list[dict[str, object]]:
    """Give the main table's figures as shares of 1, each in a column of its own."""
    reference = next(iter(variants))
    rows = []
    for test in Evaluation.read(variants[reference][0]).tests:
        untrained, trained = _rows(variants, test)
        for row in untrained + trained:
            paired, values = _paired(row, trained[0]), [s.accuracy.value for s in row.scores]
            accuracy = compare(row.items, row.items).first
            rows.append(
                {"benchmark": test[0], "split": test[1], "model": row.name}
                | {"questions": accuracy.n, "seeds": len(values) if row.trained else None}
                | _with_bounds("accuracy", accuracy)
                | {"seed_sd": round(statistics.stdev(values), 6) if values[1:] else None}
                | {"parsed": round(statistics.fmean(s.parsed for s in row.scores), 6)}
                | {"against": paired and reference, "shared": paired and paired.difference.n}
                | _with_bounds("difference", paired.difference if paired else None)
                | {"verdict": paired and paired.verdict}
            )
    return rows


def _with_bounds(name: str, estimate: Estimate | None) -> dict[str, object]:
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None,) * 3
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _rows(
    variants: Mapping[str, Sequence[Path]], test: tuple[str, str]
) -> tuple[list[_Row], list[_Row]]:
    """Give the rows of the untrained models, and those of the variants, that took this test."""
    first = next(iter(variants.values()))[0]
    untrained = (_row(name, [first], test, name) for name in (GUESS, BASE))
    trained = [_row(name, folders, test) for name, folders in variants.items()]
    assert trained[0]
    return list(filter(None, untrained)), list(filter(None, trained))


def _paired(row: _Row, reference: _Row) -> Comparison | None:
    with suppress(CodeIOError):  # They have no question in common.
        return None if row is reference else compare(reference.items, row.items)
    return None


def _by_benchmark(
    names: Sequence[str], scored: Mapping[str, Mapping[str, Sequence[Prediction]]]
) -> list[str]:
    """Give the paper's table: a row for each benchmark, and their mean."""
    reference, *others = names
    parts = []
    for start in range(0, len(others), _SIDE_BY_SIDE):
        some = others[start : start + _SIDE_BY_SIDE]
        shared = {
            benchmark: rows
            for benchmark, rows in scored.items()
            if all(_ids(rows.get(name, ())) == _ids(rows[reference]) for name in some)
        }
        if len(shared) < 2:
            continue
        groups = {name.removeprefix("paper/"): [rows] for name, rows in shared.items()}
        groups[f"Mean of {len(shared)}"] = list(shared.values())
        lines = []
        for label, group in groups.items():
            paired = [compare_means((r[reference], r[name]) for r in group) for name in some]
            figures = [paired[0].first, *(each.second for each in paired)]
            lines.append([label, *(f.percent() for f in figures), *map(_difference, paired)])
        header = ["Benchmark", reference, *some, *(f"{name} less {reference}" for name in some)]
        parts.append(table(header, lines))
    title = "By benchmark (%, with 95% intervals; a star marks a difference beyond noise):"
    return [title, *parts] if parts else []


def _ids(items: Sequence[Prediction]) -> set[str]:
    return {prediction.item for prediction in items}


def _difference(paired: Comparison) -> str:
    return "*" * paired.more_than_noise + paired.difference.percent(signed=True)


def _chosen(variants: Mapping[str, Sequence[Path]]) -> str:
    last = [name for name, (one, *_) in variants.items() if Evaluation.read(one).tested == "final"]
    if len(last) == len(variants):
        return "Each variant is its last checkpoint."
    but = f" The last checkpoint stands for {listed(last)}." if last else ""
    best = "Each variant is its best checkpoint on validation, which flatters its validation score."
    return best + but


def _against_bases(variants: Mapping[str, Sequence[Path]], test: tuple[str, str]) -> list[str]:
    """Set each checkpoint of each variant's first seed against its own base, on every measure."""
    measures = MEASURES if test[0] == HELD_OUT else ()  # They are taken on real functions.
    rows, above = [], None
    for name, (folder, *_) in variants.items():
        models = scored_models(folder)
        if BASE not in models or not (score := models[BASE].score(*test)):
            continue
        base = models[BASE]
        described = {model.name: model for model in base.evaluation.models}
        student, asked = described[BASE].origin, _ids(base.predictions(*test))
        if (student, asked) != above:  # A difference is read against the nearest base above it.
            above = student, asked
            known = base.measured(test[1])
            cells = [shown(m, known[m].estimate) if m in known else "" for m in measures]
            rows.append([student.rpartition("/")[2], BASE, score.accuracy.percent(), *cells])
        checkpoints = (models[m] for m in models if described[m].kind == "checkpoint")
        for model in (model for model in checkpoints if model.score(*test)):
            right = compare(base.predictions(*test), model.predictions(*test)).difference
            paired = {m: model.against(base, m, test[1]) for m in measures}
            cells = [shown(m, p.difference, signed=True) if p else "" for m, p in paired.items()]
            rows.append([name, model.label, right.percent(signed=True), *cells])
    columns = [
        c for c in zip(["Variant", "Model", "right", *measures], *rows, strict=True) if any(c[1:])
    ]
    if not columns:
        return []
    header, *lines = zip(*columns, strict=True)
    title = f"Each base on {' '.join(test)}, and each checkpoint's difference from its own base:"
    return [title, table(header, lines, left=2)]


def _row(
    name: str, folders: Sequence[Path], test: tuple[str, str], model: str | None = None
) -> _Row | None:
    scores, by_item = [], defaultdict(list)
    for folder in folders:
        evaluation = Evaluation.read(folder)
        chosen = model or evaluation.final
        if (score := evaluation.score(chosen, *test)) is None:
            return None
        scores.append(score)
        best_first = sorted(read_predictions(folder, chosen, *test), key=lambda p: -p.score)
        # An item is as good as its worst case, which comes last and so stays.
        for item, case in {(p.function, p.item): p for p in best_first}.items():
            by_item[item].append(case)
    items = [
        replace(cases[0], score=statistics.fmean(case.score for case in cases))
        for cases in by_item.values()
    ]
    return _Row(name, model is None, scores, items)


def _cells(row: _Row, reference: _Row) -> list[str]:
    if len(row.scores) > 1:
        deviation = statistics.stdev(score.accuracy.value for score in row.scores)
        spread = f"sd {100 * deviation:.1f} of {len(row.scores)}"
    else:
        spread = "one seed" if row.trained else ""
    parsed = statistics.fmean(score.parsed for score in row.scores)
    cells = [row.name, compare(row.items, row.items).first.percent(), spread, f"{100 * parsed:.0f}"]
    if not (paired := _paired(row, reference)):
        return [*cells, "", "" if row is reference else "other questions"]
    shared = f", on {paired.difference.n} shared" if paired.unpaired else ""
    return [*cells, paired.difference.percent(signed=True), paired.verdict + shared]
