"""From a recipe to the stages, shards and splits of its dataset."""

import hashlib
from functools import partial

from headforge.assets.manifest import read_manifest
from headforge.datasets.description import Description, new_stage, software_versions
from headforge.datasets.splits import cut_into_shards, split_subjects
from headforge.files import file_sha256
from headforge.jobs.runner import Maker, Plan
from headforge.measures.criteria import damage
from headforge.studies.brain.fields import BASIS_FIELDS, BODY_FIELDS, GRID_FIELDS, IMPACT_FIELDS
from headforge.studies.brain.kinematics import FRAME_S
from headforge.studies.brain.scenes.impacts import Impact, read_sources
from headforge.studies.brain.scenes.recipe import Recipe
from headforge.studies.brain.synth.head import anatomy_of, build_head
from headforge.studies.brain.synth.simulate import Task, make_basis, make_impacts

_SHARD_IMPACTS, _PILOT_CHOICE = 16, 2
# Raise a stage's version when a change to the code changes what it stores; see docs/datasets.md.
VERSIONS = {"head": 1, "basis": 1, "impacts": 1, "imported": 1}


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
    # An extension keeps the basis of the first dataset, in which its samples are stored.
    first_size = min([len(impacts), *recipe.split.earlier_sizes])
    training = [
        impacts[index] for span in splits.spans["train"] for index in range(*span) if index < first_size
    ]
    pilot = _choose_pilot(training, recipe.compression.pilot)

    asset = read_manifest()["anatomy"]
    labels_sha256 = recipe.head.labels and file_sha256(recipe.head.labels)
    head_inputs = [recipe.head.model_dump(exclude={"labels"}), labels_sha256, asset.sha256]
    head = new_stage("head", VERSIONS["head"], head_inputs, GRID_FIELDS | BODY_FIELDS)
    recorded = {
        name: hashlib.sha256(spin.tobytes()).hexdigest() for name, spin in sources.items() if spin is not None
    }
    sampling = recipe.model_dump(
        include={"seed", "variants", "duration_ms", "generator", "augment", "compression"}
    )
    chosen = [(impact.source, impact.variant) for impact in pilot]
    basis_inputs = [head.key, sampling, list(recorded.values()), chosen]
    basis = new_stage("basis", VERSIONS["basis"], basis_inputs, BASIS_FIELDS)
    shards = cut_into_shards(len(impacts), _SHARD_IMPACTS, recipe.split.earlier_sizes)
    tasks = [Task(basis.key, impacts[shard.start : shard.stop]) for shard in shards]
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
        common=[head, basis],
        stages=[new_stage("impacts", VERSIONS["impacts"], basis.key, IMPACT_FIELDS)],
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
