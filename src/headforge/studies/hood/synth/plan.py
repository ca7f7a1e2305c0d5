"""From a recipe to the stages, shards and splits of its dataset."""

from functools import partial

from headforge.datasets.description import Stage, new_stage
from headforge.datasets.splits import cut_into_shards
from headforge.files import content_key
from headforge.jobs.runner import Maker, Plan, describe_dataset
from headforge.studies.hood.fields import DRAFT_FIELDS, FEATURE_FIELDS, IMPACT_FIELDS, VOXEL_FIELDS
from headforge.studies.hood.scenes.recipe import Recipe, Voxels
from headforge.studies.hood.scenes.vehicle import read_families, vehicle_of
from headforge.studies.hood.synth.sites import Generated
from headforge.studies.hood.synth.stages import (
    impacts_as_drafts,
    make_drafts,
    make_features,
    make_impacts,
    make_voxels,
)

SHARD_IMPACTS = 12
# Raise a stage's version when a change to the code changes what it stores; see docs/datasets.md.
VERSIONS = {"impacts": 1, "drafts": 1, "features": 1, "voxels": 1, "imported": 1}


def plan_dataset(recipe: Recipe) -> Plan:
    families = read_families(recipe.families)
    for index in range(min(recipe.vehicles, 200)):  # a wrong range should not wait for its turn
        vehicle_of(families, recipe.seed, index, recipe.families)
    shards = cut_into_shards(recipe.vehicles * recipe.points, SHARD_IMPACTS, recipe.split.earlier_sizes)
    tasks = [Generated(recipe, families, samples) for samples in shards]
    sampling = recipe.model_dump(include={"seed", "points", "headform", "speeds_km_h", "friction"})
    sites_key = content_key([sampling, families.model_dump(), list(families.families)])
    impacts = new_stage("impacts", VERSIONS["impacts"], [sites_key, recipe.setting], IMPACT_FIELDS)
    stages, makers = input_stages(sites_key, recipe.voxels)
    if recipe.setting == "draft":
        makers[0] = impacts_as_drafts
    names = [f"vehicle-{recipe.seed}-{index:05d}" for index in range(recipe.vehicles)]
    description = describe_dataset(
        recipe,
        dict.fromkeys(names, recipe.points),
        [impacts, *stages],
        [len(task.samples) for task in tasks],
        families=families.model_dump(),
    )
    return Plan(description=description, makers=[partial(make_impacts, recipe.setting), *makers], tasks=tasks)


def input_stages(sites_key: str, voxels: Voxels) -> tuple[list[Stage], list[Maker]]:
    """What the networks take. None of it depends on the labels."""
    stages = [
        new_stage("drafts", VERSIONS["drafts"], sites_key, DRAFT_FIELDS),
        new_stage("features", VERSIONS["features"], sites_key, FEATURE_FIELDS),
        new_stage("voxels", VERSIONS["voxels"], [sites_key, voxels.model_dump()], VOXEL_FIELDS),
    ]
    return stages, [make_drafts, make_features, partial(make_voxels, voxels)]
