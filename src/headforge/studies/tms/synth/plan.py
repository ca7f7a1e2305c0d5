"""From a recipe to the stages, shards and splits of its dataset."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from headforge.assets.manifest import read_manifest
from headforge.datasets.description import Description, Group, new_stage, software_versions
from headforge.datasets.splits import split_groups
from headforge.jobs.runner import Maker, Plan
from headforge.studies.tms.fields import HEAD_FIELDS, SCAN_FIELDS, SOLVED_FIELDS, VIEW_FIELDS
from headforge.studies.tms.scenes.coils import load_coil
from headforge.studies.tms.scenes.recipe import Recipe
from headforge.studies.tms.synth.solving import inductor_of
from headforge.studies.tms.synth.stages import (
    Procedural,
    Subject,
    make_fields,
    make_head,
    make_scan,
    make_views,
)

# Raise a stage's version when a change to the code changes what it stores; see docs/datasets.md.
VERSIONS = {"heads": 1, "fields": 1, "scans": 1, "views": 1, "imported": 1}


def plan_dataset(recipe: Recipe) -> Plan:
    """A head does not depend on how many there are, so datasets of different sizes share their first ones."""
    asset = read_manifest()["anatomy"]
    heads = [recipe.seed, recipe.anatomy.model_dump(), asset.sha256]
    scans = recipe.t1.model_dump()
    provenance = {"anatomy": asset.provenance()}
    return plan_subjects(
        recipe, [Procedural(recipe, i) for i in range(recipe.heads)], heads, scans, provenance
    )


def plan_subjects(
    recipe: Recipe, subjects: Sequence[Subject], heads: Any, scans: Any, provenance: dict[str, Any]
) -> Plan:
    """`heads` and `scans` are all that the subjects' materials and T1 depend on."""
    coil = load_coil(recipe.coil)
    solving = recipe.model_dump(include={"seed", "placements", "distance_mm", "solver_mm", "window_mm"})
    head_stage = new_stage("heads", VERSIONS["heads"], heads, HEAD_FIELDS, whole_shard=True)
    field_stage = new_stage("fields", VERSIONS["fields"], [head_stage.key, solving, coil.key], SOLVED_FIELDS)
    scan_stage = new_stage("scans", VERSIONS["scans"], [head_stage.key, scans], SCAN_FIELDS, whole_shard=True)
    view_stage = new_stage("views", VERSIONS["views"], [field_stage.key, scan_stage.key], VIEW_FIELDS)
    groups = [
        Group(
            name=one.name, span=(place * recipe.placements, (place + 1) * recipe.placements), subject=one.name
        )
        for place, one in enumerate(subjects)
    ]
    about_coil = {"key": coil.key, "figure_of_eight": inductor_of(coil).is_figure_of_eight}
    description = Description(
        study="tms",
        recipe=recipe.model_dump(mode="json"),
        provenance=software_versions() | provenance | {"coil": about_coil},
        stages=[head_stage, field_stage, scan_stage, view_stage],
        shard_sizes=[recipe.placements] * len(subjects),
        groups=groups,
        splits=split_groups(groups, seed=recipe.seed, **recipe.split.model_dump()),
    )
    makers: list[Maker] = [
        make_head,
        partial(make_fields, recipe, coil),
        make_scan,
        partial(make_views, recipe),
    ]
    return Plan(description=description, makers=makers, tasks=subjects)
