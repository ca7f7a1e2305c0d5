"""From a recipe to the stages, shards and splits of its dataset."""

import hashlib
from functools import partial

from headforge.assets.manifest import read_manifest
from headforge.datasets.description import Description, Stage, software_versions
from headforge.datasets.splits import split_subjects
from headforge.files import content_key, file_sha256, source_key
from headforge.jobs.runner import Maker, Plan
from headforge.measures.criteria import damage
from headforge.studies.brain.fields import BASIS_FIELDS, BODY_FIELDS, GRID_FIELDS, IMPACT_FIELDS
from headforge.studies.brain.kinematics import FRAME_S
from headforge.studies.brain.scenes.impacts import Impact, read_sources
from headforge.studies.brain.scenes.recipe import Recipe
from headforge.studies.brain.synth.head import anatomy_of, build_head
from headforge.studies.brain.synth.simulate import Task, make_basis, make_impacts

_SHARD_IMPACTS, _PILOT_CHOICE = 16, 2
_HEAD_CODE = ("studies/brain/synth/head.py",)
_IMPACT_CODE = (
    "studies/brain/basis.py",
    "studies/brain/kinematics.py",
    "studies/brain/scenes/*.py",
    "studies/brain/synth/compress.py",
    "studies/brain/synth/simulate.py",
)


def plan_dataset(recipe: Recipe) -> Plan:
    """Whatever can be wrong with the inputs is found here, before anything is written."""
    anatomy, sources = anatomy_of(recipe.head), read_sources(recipe)
    impacts = [
        Impact(recipe, source, variant, recorded)
        for source, recorded in enumerate(sources.values())
        for variant in range(recipe.variants)
    ]
    groups, splits = split_subjects(
        list(sources), [recipe.variants] * len(sources), seed=recipe.seed, **recipe.split.model_dump()
    )
    training = [impacts[index] for span in splits.spans["train"] for index in range(*span)]
    pilot = _choose_pilot(training, recipe.compression.pilot)

    asset = read_manifest()["anatomy"]
    labels_sha256 = recipe.head.labels and file_sha256(recipe.head.labels)
    head_key = content_key(
        [recipe.head.model_dump(exclude={"labels"}), labels_sha256, asset.sha256, source_key(*_HEAD_CODE)]
    )
    recorded = {
        name: hashlib.sha256(spin.tobytes()).hexdigest() for name, spin in sources.items() if spin is not None
    }
    sampling = recipe.model_dump(
        include={"seed", "variants", "duration_ms", "generator", "augment", "compression"}
    )
    chosen = [(impact.source, impact.variant) for impact in pilot]
    basis_key = content_key([head_key, sampling, list(recorded.values()), chosen, source_key(*_IMPACT_CODE)])
    tasks = [
        Task(basis_key, impacts[first : first + _SHARD_IMPACTS])
        for first in range(0, len(impacts), _SHARD_IMPACTS)
    ]
    description = Description(
        study="brain",
        recipe=recipe.model_dump(mode="json"),
        provenance={
            **software_versions(),
            "anatomy": asset.provenance(),
            "labels_sha256": labels_sha256,
            "subject_keys": {name: recorded.get(name, f"{recipe.seed}-{name}") for name in sources},
            "pilot": [source * recipe.variants + variant for source, variant in chosen],
        },
        common=[
            Stage(name="head", key=head_key, fields=GRID_FIELDS | BODY_FIELDS),
            Stage(name="basis", key=basis_key, fields=BASIS_FIELDS),
        ],
        stages=[Stage(name="impacts", key=content_key([basis_key, len(impacts)]), fields=IMPACT_FIELDS)],
        shard_sizes=[len(task.impacts) for task in tasks],
        groups=groups,
        splits=splits,
    )
    common_makers: list[Maker] = [
        lambda *_: build_head(recipe.head, anatomy).to_arrays(),
        partial(make_basis, pilot, recipe.compression.modes),
    ]
    return Plan(description=description, makers=[make_impacts], tasks=tasks, common_makers=common_makers)


def _choose_pilot(training: list[Impact], count: int) -> list[Impact]:
    """From as many sources as can be. A gentle impact is linear, and shows no pattern that others lack."""
    candidates = sorted(training, key=lambda impact: impact.variant)[: _PILOT_CHOICE * count]
    return sorted(candidates, key=lambda impact: -damage(impact.spin_rad_s(), FRAME_S))[:count]
