"""A small project for the train stage to run in."""

import json
from pathlib import Path

from support import make_job, make_result

from codeio.core.files import write_json
from codeio.core.ids import make_id
from codeio.core.records import Function, Message, Origin, Sample
from codeio.core.results import Counts, Result
from codeio.stages.train import STAGE

# One sample at a time and nothing measured, so that each test turns on what it is about.
PLAIN = {"dataset": "grounded", "batch_size": 2, "micro_batch_size": 1, "group_size": 1}
PLAIN |= {"lora_rank": 16, "save_steps": 10, "betas": (0.9, 0.999)}
PLAIN |= {"learning_rate": 1e-3, "final_learning_rate": None, "warmup_steps": 0, "checkpoints": 2}


def make_sample(*turns, dataset="grounded", split="train"):
    """A sample whose turns are the user's and the assistant's by turns."""
    messages = tuple(Message(("user", "assistant")[n % 2], text) for n, text in enumerate(turns))
    key = make_id(turns, dataset, split)
    origin = Origin("tests", "f.py")
    return Sample(key, key, key, key, origin, dataset, split, "output", 1, "trace", True, messages)


def doubling(count=12):
    """Replies of unlike lengths, so that a loss weighted wrongly gives other weights."""
    return [
        make_sample(f"What is twice {n}?", "So, " * (n % 4) + json.dumps({"output": 2 * n}))
        for n in range(count)
    ]


def write_instructions(path, count=8):
    rows = [{"prompt": f"Say hello {n} times.", "completion": "Hello. " * n} for n in range(count)]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def training_job(root, model, samples=None, functions=(), sections=None, **settings):
    train = {"model": str(model), "max_steps": 4, "processes": 1} | PLAIN | settings
    select = make_result(root, "select", Function, functions)
    assemble = make_result(root, "assemble", Sample, doubling() if samples is None else samples)
    gate = make_job(root, "validate")
    counts = Counts(kept=7)
    counts.drop("function", "uses the clock (or the date)", 2)
    write_json(gate.out / "counts.json", {"execute": counts.to_json()})
    validate = Result.seal(gate.out, "validate", gate.key, gate.counts)
    inputs = {"select": select, "assemble": assemble, "validate": validate}
    return make_job(root, "train", {"train": train, **(sections or {})}, inputs)


def train(root, model, samples=None, **settings):
    job = training_job(Path(root), model, samples, **settings)
    STAGE.whole(job)
    return job


def summary(job):
    return json.loads((job.out / "training.json").read_text())


def weights(folder):
    from safetensors.torch import load_file

    return load_file(folder / "model.safetensors")


def last_weights(job):
    return weights(job.out / "checkpoints" / summary(job)["checkpoints"][-1]["name"])


def distance(first, second):
    assert first.keys() == second.keys()
    return max((first[name] - second[name]).abs().max().item() for name in first)
