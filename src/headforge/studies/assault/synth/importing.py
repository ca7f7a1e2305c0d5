"""The user's cases as a dataset."""

from functools import partial
from typing import Any

import numpy as np

from headforge.datasets.description import new_stage
from headforge.errors import InputError
from headforge.files import PathLike, as_path, content_key
from headforge.jobs.recipes import Overrides, study_layers
from headforge.jobs.runner import Fields, Maker, Plan, describe_dataset, generate
from headforge.jobs.workers import Workers
from headforge.studies.assault.fields import CASE_FIELDS, INJURIES
from headforge.studies.assault.scenes.recipe import resolve_recipe
from headforge.studies.assault.synth.case_table import read_case_table
from headforge.studies.assault.synth.plan import VERSIONS, blows_stage
from headforge.studies.assault.synth.stages import Task, make_blows, tasks_of


def import_cases(table: PathLike, output: PathLike, *, overrides: Overrides = ()) -> dict[str, Any]:
    """A CSV or xlsx table. Cases are numbered by their order: no identifier or note is kept."""
    recipe = resolve_recipe(study_layers("assault", overrides), "--set")
    read = read_case_table(as_path(table), recipe)
    blows, people, injuries = read.blows, read.people, read.injuries
    if len(blows) < 3:
        raise InputError(f"{table} has {len(blows)} cases. A dataset needs three or more.")
    key = content_key([[blow.impactor, *blow.numbers()] for blow in blows])
    cases = new_stage("cases", VERSIONS["cases"], [people.tolist(), injuries.tolist()], CASE_FIELDS)
    names, tasks = [f"case-{index + 1:06d}" for index in range(len(blows))], tasks_of(recipe, blows)
    description = describe_dataset(
        recipe,
        dict.fromkeys(names, 1),
        [blows_stage(recipe, key), cases],
        [len(task.blows) for task in tasks],
        cohort="imported",
    )
    makers: list[Maker] = [make_blows, partial(_make_cases, people, injuries)]
    generate(Plan(description=description, makers=makers, tasks=tasks), as_path(output), Workers())
    return {
        "dataset": str(output),
        "cases": len(blows),
        "injuries": {
            name: {
                "yes": int(np.sum(own == 1)),
                "no": int(np.sum(own == 0)),
                "unknown": int(np.isnan(own).sum()),
            }
            for name, own in zip(INJURIES, injuries.T, strict=True)
        },
        "cells_read": read.stated,
        "ignored_columns": read.ignored_columns,
    }


def _make_cases(
    people: np.ndarray, injuries: np.ndarray, task: Task, _before: Fields, _threads: int
) -> Fields:
    own = slice(task.first, task.first + len(task.blows))
    return {"people": people[own], "injuries": injuries[own]}
