"""What each stage makes of a shard's blows."""

from dataclasses import dataclass

import numpy as np

from headforge.datasets.splits import cut_into_shards
from headforge.jobs.runner import Fields, stacked
from headforge.jobs.threads import map_threads
from headforge.physics.solid.solver import DivergedError
from headforge.progress import log
from headforge.studies.assault.fields import IMPACT_FIELDS, OUTPUT_NAMES
from headforge.studies.assault.scenes.blows import Blow
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.synth.cohort import simulated_case
from headforge.studies.assault.synth.features import describe
from headforge.studies.assault.synth.impact import strike

SHARD_IMPACTS = 8


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    first: int
    blows: list[Blow]


def tasks_of(recipe: Recipe, blows: list[Blow]) -> list[Task]:
    shards = cut_into_shards(len(blows), SHARD_IMPACTS, recipe.split.earlier_sizes)
    return [Task(recipe, shard.start, blows[shard.start : shard.stop]) for shard in shards]


def make_blows(task: Task, _before: Fields, threads: int) -> Fields:
    return describe(task.recipe, task.blows, threads=threads)


def make_impacts(task: Task, _before: Fields, threads: int) -> Fields:
    def solve(blow: Blow) -> dict:
        try:
            impact = strike(task.recipe, blow)
        except DivergedError:
            log.warning("%s failed its audit, and has no label.", blow)
            return {
                "outputs": np.full(len(OUTPUT_NAMES), np.nan),
                "energy_error": np.nan,
                "momentum_error": np.nan,
            }
        return {name: getattr(impact, name) for name in IMPACT_FIELDS}

    return stacked(list(map_threads(solve, task.blows, threads)))


def make_cohort(task: Task, before: Fields, _threads: int) -> Fields:
    return stacked(
        [simulated_case(task.recipe.seed, *one) for one in enumerate(before["outputs"], task.first)]
    )
