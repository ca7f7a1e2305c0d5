"""From a recipe to the stages, shards and splits of its dataset."""

from headforge.assets.manifest import read_manifest
from headforge.datasets.description import Stage, new_stage
from headforge.files import content_key
from headforge.jobs.runner import Plan, describe_dataset
from headforge.studies.assault.fields import BLOW_FIELDS, CASE_FIELDS, IMPACT_FIELDS
from headforge.studies.assault.scenes.blows import sample_blows
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.synth.stages import (
    make_blows,
    make_cohort,
    make_impacts,
    tasks_of,
)

# Raise a stage's version when a change to the code changes what it stores; see docs/datasets.md.
VERSIONS = {"blows": 1, "impacts": 1, "simulated_cohort": 1, "cases": 1}


def plan_dataset(recipe: Recipe) -> Plan:
    blows = sample_blows(recipe)
    tasks = tasks_of(recipe, blows)
    key = content_key(recipe.model_dump(mode="json", include={"seed", "sampling"}))
    impacts = new_stage("impacts", VERSIONS["impacts"], [key, _solver_inputs(recipe)], IMPACT_FIELDS)
    cohort = new_stage("simulated_cohort", VERSIONS["simulated_cohort"], impacts.key, CASE_FIELDS)
    names = [f"impact-{recipe.seed}-{index:06d}" for index in range(len(blows))]
    description = describe_dataset(
        recipe,
        dict.fromkeys(names, 1),
        [blows_stage(recipe, key), impacts, cohort],
        [len(task.blows) for task in tasks],
        anatomy=read_manifest()["anatomy"].provenance(),
        cohort="simulated",
        subject_keys={
            name: content_key([blow.impactor, *blow.numbers()])
            for name, blow in zip(names, blows, strict=True)
        },
    )
    return Plan(description=description, makers=[make_blows, make_impacts, make_cohort], tasks=tasks)


def blows_stage(recipe: Recipe, key: str) -> Stage:
    """The stage that describes the blows which `key` names, and solves their drafts."""
    inputs = [key, _solver_inputs(recipe), list(recipe.impactors), recipe.draft_voxel_mm]
    return new_stage("blows", VERSIONS["blows"], inputs, BLOW_FIELDS)


def _solver_inputs(recipe: Recipe) -> list:
    return [recipe.physics(), read_manifest()["anatomy"].sha256]
