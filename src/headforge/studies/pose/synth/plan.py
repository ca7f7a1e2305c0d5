"""From a recipe to the stages, shards and splits of its dataset."""

from dataclasses import replace
from functools import partial
from typing import Any

from headforge.assets.catalogue import Embedded, Subject
from headforge.assets.headspace import PREPARATION_VERSION
from headforge.assets.manifest import read_manifest
from headforge.datasets.description import Description, Group, new_stage, software_versions
from headforge.datasets.splits import split_groups
from headforge.files import content_key, file_sha256
from headforge.jobs.runner import Maker, Plan
from headforge.physics.render.blender import find_blender
from headforge.physics.render.cycles import require_device
from headforge.physics.render.lens import Lens
from headforge.studies.pose.fields import PICTURES, POSES, SHARD_FRAMES, describe_cameras
from headforge.studies.pose.scenes.recipe import Recipe
from headforge.studies.pose.scenes.sequence import Sequence
from headforge.studies.pose.scenes.subjects import choose_subjects
from headforge.studies.pose.synth.contact_sheet import survey_scans, write_contact_sheets
from headforge.studies.pose.synth.passes import PASS_FIELDS, render_passes
from headforge.studies.pose.synth.render import Take, Task, render_frames
from headforge.studies.pose.synth.sensor import sense_frames

# Raise a stage's version when a change to the code changes what it stores; see docs/datasets.md.
VERSIONS = {"render": 1, "sensor": 1, "passes": 1, "footage": 1}
_RENDER_KEYS = {"seed", "frames", "frame_rate_hz", "rig", "renderer", "face", "variation", "placement"}
# A scan's other metadata may be private, and a dataset may be shared.
_REPORTED = ("sex", "age_years", "skin_tone")
_SENSOR_KEYS = {"noise", "blur_px", "flicker"}
_SENSOR_REALISM = {"low_light", "low_light_exposure", "full_well_electrons", "compression", "crf"}


def plan_dataset(recipe: Recipe) -> Plan:
    """Whatever can be wrong with the inputs is found here, before anything is written."""
    for camera in recipe.rig.build_cameras().values():
        Lens(camera, supersample=False)
    subjects = choose_subjects(recipe)
    sequences = [Sequence(recipe, i, subjects[i % len(subjects)]) for i in range(recipe.sequences)]
    sequences[0].poses()
    inputs = _render_inputs(recipe)
    scans = survey_scans([subject for subject in subjects if not isinstance(subject, Embedded)])
    keys = {subject.name: subject.key() for subject in subjects}

    groups = [_group(sequence, scans) for sequence in sequences]
    splits = split_groups(groups, seed=recipe.seed, **dict(recipe.split))
    if splits.spans["test"]:  # later splits are more held out, and take a sequence from earlier ones
        split_of = {
            start // recipe.frames: name for name, spans in splits.spans.items() for start, _ in spans
        }
        sequences = [replace(sequence, split=split_of[sequence.index]) for sequence in sequences]

    render = new_stage("render", VERSIONS["render"], inputs, {"clean_images": PICTURES, "pose": POSES})
    sensor_inputs = [
        render.key,
        recipe.model_dump(include=_SENSOR_KEYS),
        recipe.realism.model_dump(include=_SENSOR_REALISM),
    ]
    stages = [render, new_stage("sensor", VERSIONS["sensor"], sensor_inputs, {"images": PICTURES})]
    makers: list[Maker] = [render_frames, sense_frames]
    if recipe.passes:
        fields = {str(name): PASS_FIELDS[name] for name in recipe.passes}
        stages.append(new_stage("passes", VERSIONS["passes"], [render.key, recipe.passes], fields))
        makers.append(render_passes)
    takes = [Take(_take_key(render.key, keys[one.subject.name], one), one) for one in sequences]
    tasks = [
        Task(take, range(recipe.frames)[first:][:SHARD_FRAMES])
        for take in takes
        for first in range(0, recipe.frames, SHARD_FRAMES)
    ]
    description = Description(
        study="pose",
        recipe=recipe.model_dump(mode="json"),
        provenance=_provenance(recipe, inputs["blender"], keys),
        stages=stages,
        shard_sizes=[len(task.frames) for task in tasks],
        shard_inputs=[task.take.key for task in tasks],
        groups=groups,
        splits=splits,
    )
    preview = partial(write_contact_sheets, scans) if scans else None
    check = partial(require_device, recipe.cycles_device) if recipe.renderer == "cycles" else None
    return Plan(description=description, makers=makers, tasks=tasks, preview=preview, check_machine=check)


def _take_key(render_key: str, subject_key: str, sequence: Sequence) -> str:
    set_by_split = [sequence.gentleness(), sequence.liveliness(), sequence.skin_contrast()]
    return content_key([render_key, sequence.index, subject_key, set_by_split])


def _render_inputs(recipe: Recipe) -> dict[str, Any]:
    inputs = recipe.model_dump(mode="json", include=_RENDER_KEYS)
    inputs["realism"] = recipe.realism.model_dump(exclude=_SENSOR_REALISM)
    inputs["motion"] = recipe.motion.model_dump(exclude={"file"})
    inputs["motion_file"] = recipe.motion.file and [recipe.motion.file.name, file_sha256(recipe.motion.file)]
    inputs["heads"] = [PREPARATION_VERSION, read_manifest()["embedded"].sha256]
    inputs["blender"] = None
    if recipe.renderer == "cycles":
        inputs["blender"] = find_blender().version
        inputs["cycles"] = [recipe.cycles_samples, recipe.cycles_bounces, recipe.cycles_device]
    return inputs


def _group(sequence: Sequence, scans: dict[str, Any]) -> Group:
    subject: Subject = sequence.subject
    first = sequence.index * sequence.recipe.frames
    measured = {"skin_tone": scans[subject.name].skin_tone} if subject.name in scans else {}
    return Group(
        name=f"sequence-{sequence.index:05d}",
        span=(first, first + sequence.recipe.frames),
        subject=subject.name,
        metadata=measured | {key: value for key, value in subject.metadata.items() if key in _REPORTED},
        setup=describe_cameras(sequence.calibration(), "all"),
    )


def _provenance(recipe: Recipe, blender: str | None, subject_keys: dict[str, str]) -> dict[str, Any]:
    asset = read_manifest().get(recipe.heads)
    return {
        **software_versions(),
        "blender": blender,
        "heads": asset and asset.provenance(),
        "subject_keys": subject_keys,
    }
