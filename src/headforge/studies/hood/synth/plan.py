"""From a recipe to the stages, shards and splits of its dataset."""

from functools import partial

from headforge.datasets.description import Stage
from headforge.files import content_key, source_key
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
_OWN = "studies/hood/"
SHARED_CODE = (
    f"{_OWN}fields.py",
    f"{_OWN}synth/aiming.py",
    f"{_OWN}synth/stages.py",
)
_SITE_CODE = (f"{_OWN}scenes/*.py", f"{_OWN}synth/grid.py", f"{_OWN}synth/sites.py")
_SOLVER_CODE = (
    f"{_OWN}pulse.py",
    f"{_OWN}synth/impact.py",
    f"{_OWN}synth/meshing.py",
)


def plan_dataset(recipe: Recipe) -> Plan:
    families = read_families(recipe.families)
    for index in range(min(recipe.vehicles, 200)):  # a wrong range should not wait for its turn
        vehicle_of(families, recipe.seed, index, recipe.families)
    samples = range(recipe.vehicles * recipe.points)
    tasks = [
        Generated(recipe, families, samples[first : first + SHARD_IMPACTS])
        for first in samples[::SHARD_IMPACTS]
    ]
    sampling = recipe.model_dump(include={"seed", "points", "headform", "speeds_km_h", "friction"})
    # Datasets of whole shards share their first ones, however many vehicles each has.
    sampling["cut_at"] = len(samples) % SHARD_IMPACTS and len(samples)
    sites_key = content_key(
        [sampling, families.model_dump(), list(families.families), source_key(*_SITE_CODE, *SHARED_CODE)]
    )
    impacts = Stage(
        name="impacts",
        key=content_key([sites_key, recipe.setting, source_key(*_SOLVER_CODE)]),
        fields=IMPACT_FIELDS,
    )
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
    keys = {
        "drafts": source_key(*_SOLVER_CODE),
        "features": source_key(f"{_OWN}synth/features.py"),
        "voxels": [voxels.model_dump(), source_key("physics/voxeliser.py")],
    }
    fields = DRAFT_FIELDS, FEATURE_FIELDS, VOXEL_FIELDS
    stages = [
        Stage(name=name, key=content_key([sites_key, keys[name]]), fields=own)
        for name, own in zip(keys, fields, strict=True)
    ]
    return stages, [make_drafts, make_features, partial(make_voxels, voxels)]
