"""What each dataset stage stores for a tiny recipe, as a few numbers for each array.

`python tests/stage_outputs.py` records the stages whose version was raised in `stage_outputs.json`. It leaves
the others as they are, so a changed result cannot be recorded without a new version.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

import headforge
from headforge.studies import assault, brain, hood, pose, tms

RECORD = Path(__file__).with_suffix(".json")
REALISM = ("hair", "beard", "glasses", "torso", "hands", "tubes", "clutter", "low_light", "vibration")
RECIPES = {
    "pose": {
        "sequences": 3,
        "frames": 3,
        "passes": ["depth", "mask", "normals", "flow", "landmarks", "template"],
    }
    | {f"realism.{key}": 0.5 for key in REALISM},
    "brain": {
        "sources": 4,
        "variants": 1,
        "head.voxel_mm": 12,
        "compression.modes": 4,
        "compression.pilot": 2,
    },
    "hood": {"vehicles": 3, "points": 1, "voxels.range_mm": 200},
    "tms": {"heads": 3, "placements": 1, "solver_mm": 4, "window_mm": 4},
    "assault": {"impacts": 4, "head.voxel_mm": 12, "draft_voxel_mm": 16},
}
# These measure round-off, so they differ between types of CPU.
UNREPEATABLE = ("energy_error", "momentum_error")


def make_datasets(study, home):
    """The study's generated dataset, and one that is imported from its export."""
    headforge.synth(study, home / "generated", overrides=RECIPES[study], workers=1)
    files = home / "files"
    imported = home / "imported"
    headforge.export(home / "generated", files)
    if study == "pose":
        pose.import_footage(files, imported)
    elif study == "brain":
        brain.import_displacements(files, imported, voxel_mm=12)
    elif study == "hood":
        hood.import_results(files / "impacts.csv", imported, overrides={"voxels.range_mm": 200})
    elif study == "tms":
        tms.import_scans(files / "heads.csv", imported, overrides=RECIPES[study], workers=1)
    else:
        rows = [f"fist,jaw,{speed},34,{injured}" for speed, injured in ((5, "no"), (7, "yes"), (9, "yes"))]
        (files / "cases.csv").write_text(
            "\n".join(["impactor,site,speed_m_s,victim_age,skull_fracture", *rows])
        )
        assault.import_cases(files / "cases.csv", imported, overrides=RECIPES[study])
    return home / "generated", imported


def summarise_study(study, home):
    """By stage: its version, and a summary of each of its arrays."""
    stages = {}
    upstream = []
    for folder in make_datasets(study, home):
        dataset = headforge.open_dataset(folder)
        description = dataset.description
        for stage in description.all_stages:
            shards = range(1 if stage in description.common else len(description.shard_sizes))
            arrays = [dataset.whole(stage.name, shard) for shard in shards]
            stages[f"{study}/{folder.name}/{stage.name}"] = {
                # An import's files come from the generated dataset, so they change with it.
                "version": [stage.version, *upstream],
                "key": stage.key if folder.name == "generated" else None,
                "arrays": {
                    name: np.mean([summarise(one[name]) for one in arrays], axis=0).tolist()
                    for name in arrays[0]
                    if name not in UNREPEATABLE
                },
            }
        upstream = [stage.key for stage in description.all_stages]
    return stages


def summarise(values):
    """The mean magnitude, the root mean square, and where along each axis the magnitude lies.

    None of them depends on the sign of a singular vector, which is arbitrary.
    """
    size = np.abs(np.nan_to_num(values.astype(float), posinf=0, neginf=0))
    if not size.any():
        return [0.0] * (2 + size.ndim)
    places = [
        np.average(1 + (index + 0.5) / length, weights=size)
        for index, length in zip(np.indices(size.shape), size.shape, strict=True)
    ]
    return [size.mean(), np.sqrt(np.square(size).mean()), *places]


def is_new_version(stage, recorded):
    """A generated stage's key also holds the versions of those that it is computed from."""
    return (stage["version"], stage["key"]) != (recorded["version"], recorded["key"])


if __name__ == "__main__":
    earlier = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    now = {}
    for study in RECIPES:
        with tempfile.TemporaryDirectory() as scratch:
            now |= summarise_study(study, Path(scratch))
    kept = {
        name: earlier[name]
        for name in now
        if name in earlier and not is_new_version(now[name], earlier[name])
    }
    lines = [f"{json.dumps(name)}: {json.dumps(stage)}" for name, stage in (now | kept).items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
