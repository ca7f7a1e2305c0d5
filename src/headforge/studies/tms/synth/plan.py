"""From a recipe to the stages, shards and splits of its dataset."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from headforge.assets.manifest import read_manifest
from headforge.datasets.description import Description, Group, Stage, software_versions
from headforge.datasets.splits import split_groups
from headforge.files import content_key, source_key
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

_OWN = "studies/tms/"
_SHARED_CODE = (f"{_OWN}tissues.py", f"{_OWN}synth/stages.py")
_HEAD_CODE = tuple(f"{_OWN}scenes/{name}.py" for name in ("head", "noise", "template"))
_SOLVER_CODE = (f"{_OWN}fields.py", f"{_OWN}scenes/scalp.py", f"{_OWN}synth/solving.py")


def plan_dataset(recipe: Recipe) -> Plan:
    """A head does not depend on how many there are, so datasets of different sizes share their first ones."""
    asset = read_manifest()["anatomy"]
    heads = [recipe.seed, recipe.anatomy.model_dump(), asset.sha256, source_key(*_HEAD_CODE)]
    scans = [recipe.t1.model_dump(), source_key(f"{_OWN}scenes/scan.py")]
    provenance = {"anatomy": asset.provenance()}
    return plan_subjects(
        recipe, [Procedural(recipe, i) for i in range(recipe.heads)], heads, scans, provenance
    )


def plan_subjects(
    recipe: Recipe, subjects: Sequence[Subject], heads: Any, scans: Any, provenance: dict[str, Any]
) -> Plan:
    """`heads` and `scans` are all that the subjects' materials and T1 depend on."""
    coil = load_coil(recipe.coil)
    head_key = content_key([heads, source_key(*_SHARED_CODE)])
    solving = recipe.model_dump(include={"seed", "placements", "distance_mm", "solver_mm", "window_mm"})
    field_key = content_key([head_key, solving, coil.key, source_key(*_SOLVER_CODE)])
    scan_key = content_key([head_key, scans, source_key(f"{_OWN}t1.py")])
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
        stages=[
            Stage(name="heads", key=head_key, fields=HEAD_FIELDS, whole_shard=True),
            Stage(name="fields", key=field_key, fields=SOLVED_FIELDS),
            Stage(name="scans", key=scan_key, fields=SCAN_FIELDS, whole_shard=True),
            Stage(name="views", key=content_key([field_key, scan_key]), fields=VIEW_FIELDS),
        ],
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
