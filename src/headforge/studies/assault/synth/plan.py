"""From a recipe to the stages, shards and splits of its dataset."""

from headforge.assets.manifest import read_manifest
from headforge.datasets.description import Stage
from headforge.files import content_key, source_key
from headforge.jobs.runner import Plan, describe_dataset
from headforge.studies.assault.fields import BLOW_FIELDS, CASE_FIELDS, IMPACT_FIELDS
from headforge.studies.assault.scenes.blows import sample_blows
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.synth.stages import (
    SHARD_IMPACTS,
    make_blows,
    make_cohort,
    make_impacts,
    tasks_of,
)

_OWN = "studies/assault/synth/"
_SOLVER_CODE = (
    *(f"{_OWN}{name}.py" for name in ("head", "impact", "kinematics", "launch", "shape", "stages")),
)


def plan_dataset(recipe: Recipe) -> Plan:
    blows = sample_blows(recipe)
    tasks = tasks_of(recipe, blows)
    sampling = recipe.model_dump(mode="json", include={"seed", "sampling"})
    # Datasets of whole shards share their first ones, however many impacts each has.
    cut_at = len(blows) % SHARD_IMPACTS and len(blows)
    key = content_key([sampling, cut_at, source_key("studies/assault/scenes/blows.py")])
    impacts = Stage(
        name="impacts",
        key=content_key([key, _solver_key(recipe)]),
        fields=IMPACT_FIELDS,
    )
    cohort = Stage(
        name="simulated_cohort",
        key=content_key([impacts.key, source_key(f"{_OWN}cohort.py")]),
        fields=CASE_FIELDS,
    )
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
    code = source_key(f"{_OWN}features.py")
    return Stage(
        name="blows",
        key=content_key([key, _solver_key(recipe), list(recipe.impactors), recipe.draft_voxel_mm, code]),
        fields=BLOW_FIELDS,
    )


def _solver_key(recipe: Recipe) -> list:
    return [
        recipe.physics(),
        read_manifest()["anatomy"].sha256,
        source_key("studies/assault/fields.py", *_SOLVER_CODE),
    ]
