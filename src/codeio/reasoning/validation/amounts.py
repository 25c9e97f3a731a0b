"""What the gate, or training, will lack, as far as that is known before anything is paid for."""

from collections.abc import Iterator

from codeio.config.params import Params
from codeio.core.records import SPLITS
from codeio.core.results import Counts


def unmade(params: Params) -> Iterator[str]:
    """Say why each data set to be trained on would have no sample, whatever the sources."""
    for dataset in _trained_on(params):
        if dataset not in [*params.assemble.datasets, params.assemble.imported and "imported"]:
            yield f"train.dataset names {dataset}, which assemble.datasets leaves out."
        elif dataset in ("grounded", "mixed", "steps") and params.ground.use == "never":
            yield f"train.dataset names {dataset}, but ground.use is never."
        elif dataset == "steps" and params.ground.steps == 0:
            yield "train.dataset names steps, but ground.steps is 0."
        elif dataset.startswith("codeio") and params.generate.prompts == 0:
            yield f"train.dataset names {dataset}, but generate.prompts is 0."


def shortfalls(params: Params, selected: Counts) -> Iterator[str]:
    """Say what is missing, given what `select` kept."""
    yield from unmade(params)
    gate, tallies = params.gate, selected.tallies
    if selected.kept < gate.min_functions:
        yield (
            f"gate.min_functions is {gate.min_functions:,}, and select kept {selected.kept:,}. Add "
            "sources, or raise select.max_code_chars."
        )
    # Generated programs are no test of a library, if there is one.
    what = "functions" if any(tallies[f"{split} functions"] for split in SPLITS) else "programs"
    real = [source.location for source in params.ingest.sources if source.kind != "generated"]
    if real and selected.kept and what == "programs":
        yield (
            f"No function came from {', '.join(real)}, so only generated programs are left. See "
            "the drops of ingest, unify and execute, or take that out of ingest.sources."
        )
    for split, wanted in {"train": True, **params.select.held_out}.items():
        programs_do = split != "train" and params.evaluate.questions(split, "real") == 0
        filled = tallies[f"{split} {what}"] or (programs_do and tallies[f"{split} programs"])
        if wanted and selected.kept and not filled:
            remedy = "select.test and select.validation" if split == "train" else f"select.{split}"
            yield f"No function is in {split}. Add sources, or change {remedy}."
    if params.train.validation_steps and not params.select.validation:
        yield "select.validation holds nothing out, so set train.validation_steps to null."
    for dataset in _trained_on(params):
        limits = {"assemble.max_samples": params.assemble.max_samples}
        if dataset.startswith("codeio"):
            limits["generate.prompts"] = params.generate.prompts
        if dataset not in ("imported", "steps"):
            limits["the train split"] = tallies["train pairs"] * len(params.assemble.directions)
        for cause, most in limits.items():
            if most and most < gate.min_samples:
                yield (
                    f"gate.min_samples is {gate.min_samples:,}, and {cause} allows at most "
                    f"{most:,} samples in {dataset}."
                )


def _trained_on(params: Params) -> list[str]:
    return [] if params.train.schedule == "baseline" else list(params.train.weights)
