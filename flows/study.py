"""Variants of the parameters, each trained and evaluated, in one table."""

from typing import Any

from prefect import flow

from codeio import Study
from flows.pipeline import walk
from tasks.stages import write_study_table


@flow
def study(
    file: str = "studies/laptop.yaml", folder: str = ".", overrides: dict[str, Any] | None = None
) -> None:
    """Run each variant under each seed. Stages that they have in common run once."""
    plan = Study(file, folder, overrides)
    for project in plan.projects():
        print(f"\n# {project.outputs.parent.name}\n", flush=True)
        walk(project)
    write_study_table(plan)
