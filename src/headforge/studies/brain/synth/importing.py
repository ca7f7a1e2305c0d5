"""`headforge brain import`: the user's own simulations as a dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from headforge import __version__
from headforge.datasets.description import Description, Group, Stage
from headforge.datasets.splits import split_groups
from headforge.errors import InputError
from headforge.files import PathLike, content_key, file_sha256, natural_order, read_json, source_key
from headforge.formats.kinematics import Hints, Recording, read_recordings
from headforge.formats.kinematics.axes import DEFAULT_AXES, parse_axes, to_head_frame
from headforge.jobs.runner import Fields, Plan, generate
from headforge.jobs.threads import map_threads
from headforge.progress import progress
from headforge.studies.brain.basis import Basis, fit_basis, principal_frames
from headforge.studies.brain.fields import BASIS_FIELDS, GRID_FIELDS, IMPACT_FIELDS, RAW_FIELDS
from headforge.studies.brain.kinematics import FRAME_S
from headforge.studies.brain.synth.compress import compress, stacked
from headforge.studies.brain.synth.displacements import read_displacements, resample_onto_voxels
from headforge.studies.brain.synth.export import SOURCES_FILE

_SPLIT = {"validation": 0.15, "test": 0.15}
_MODES, _SNAPSHOTS, _LEAST_PILOT_FRAMES = 320, 1536, 12


@dataclass(frozen=True)
class _Case:
    source: str
    recording: Recording
    displacement: Path
    key: str


def import_displacements(
    source: PathLike,
    output: PathLike,
    *,
    voxel_mm: float = 4,
    axes: str | None = None,
    units: str | None = None,
    rate_hz: float | None = None,
) -> dict[str, Any]:
    """From a folder for each impact, with its `kinematics` and `displacement` files."""
    if not 1.5 <= voxel_mm <= 12:
        raise InputError(f"--voxel {voxel_mm:g}: give 1.5 to 12 mm.")
    cases = _find_cases(Path(source), Hints(axes=axes, units=units, rate_hz=rate_hz))
    to_head = to_head_frame(parse_axes(axes or DEFAULT_AXES), "--axes")
    first = read_displacements(cases[0].displacement, to_head)
    grid, weights = resample_onto_voxels(first.nodes_mm, voxel_mm, str(cases[0].displacement))
    frames = min(int(np.ptp(case.recording.times_s) / FRAME_S + 1e-3) + 1 for case in cases)

    def read(case: _Case) -> tuple[np.ndarray, np.ndarray]:
        own, recording = read_displacements(case.displacement, to_head), case.recording
        times_s = np.arange(frames) * FRAME_S
        if own.nodes_mm.shape != first.nodes_mm.shape or not np.allclose(
            own.nodes_mm, first.nodes_mm, atol=1e-3
        ):
            raise InputError(
                f"{case.displacement} has other nodes than {cases[0].displacement}. Import one mesh only."
            )
        if np.ptp(own.times_s) < times_s[-1] - FRAME_S / 2:
            raise InputError(
                f"{case.displacement} ends before its kinematics do. Make them start and end together."
            )
        spin = np.stack(
            [
                np.interp(recording.times_s[0] + times_s, recording.times_s, axis)
                for axis in recording.spin_rad_s.T
            ],
            1,
        )
        values_mm = np.array([weights @ frame for frame in own.at_frames(own.times_s[0] + times_s)])
        return spin, np.ascontiguousarray(values_mm.swapaxes(1, 2))

    groups = [
        Group(name=case.displacement.parent.name, span=(i, i + 1), subject=case.source)
        for i, case in enumerate(cases)
    ]
    splits = split_groups(groups, by="head", seed=0, **_SPLIT).model_copy(update={"by": "source"})
    training = [start for start, _ in splits.spans["train"]]
    pilot = training[: max(min(len(training) * 3 // 4, _SNAPSHOTS // _LEAST_PILOT_FRAMES), 1)]

    def make_basis(*_: Any) -> Fields:
        for _ in progress(map_threads(read, cases), "Checking impacts", len(cases)):
            pass
        each = min(_SNAPSHOTS // len(pilot), frames)
        batches = map_threads(lambda index: principal_frames(read(cases[index])[1], each), pilot)
        return fit_basis(grid, batches, each * len(pilot), _MODES).to_arrays()

    bases: list[Basis] = []

    def make_impact(case: _Case, common: Fields, _threads: int) -> Fields:
        bases[:] = bases or [Basis.from_arrays(common)]
        spin, displacement_mm = read(case)
        return stacked([compress(grid, bases[0], spin, displacement_mm) | {"displacement": displacement_mm}])

    recipe = {
        "study": "brain",
        "imported": [case.key for case in cases],
        "voxel_mm": voxel_mm,
        "axes": axes,
        "units": units,
        "rate_hz": rate_hz,
    }
    key = content_key([recipe, pilot, source_key("studies/brain/basis.py", "studies/brain/synth/*.py")])
    description = Description(
        study="brain",
        recipe=recipe,
        provenance={"headforge": __version__, "pilot": pilot},
        common=[
            Stage(name="head", key=key, fields=GRID_FIELDS),
            Stage(name="basis", key=key, fields=BASIS_FIELDS),
        ],
        stages=[Stage(name="impacts", key=key, fields=IMPACT_FIELDS | RAW_FIELDS)],
        shard_sizes=[1] * len(cases),
        groups=groups,
        splits=splits,
    )
    plan = Plan(
        description=description,
        makers=[make_impact],
        tasks=cases,
        common_makers=[lambda *_: grid.to_arrays(), make_basis],
    )
    generate(plan, Path(output), workers=1)
    return {
        "dataset": str(output),
        "samples": len(cases),
        "frames": frames,
        "voxels": len(grid.mesh.elements),
    }


def _find_cases(folder: Path, hints: Hints) -> list[_Case]:
    """In a seeded order, since the last are held out."""
    found = [path for path in folder.glob("*/*") if path.name.lower().startswith("displacement.")]
    sources = read_json(folder / SOURCES_FILE)["sources"] if (folder / SOURCES_FILE).is_file() else {}
    cases = []
    for displacement in sorted(found, key=natural_order):
        home = displacement.parent
        tables = [path for path in home.iterdir() if path.stem.lower() == "kinematics"]
        recordings = [recording for table in tables for recording in read_recordings(table, hints)]
        if len(recordings) != 1:
            raise InputError(
                f"{home} holds {len(recordings)} impacts' kinematics. Give it one kinematics.csv."
            )
        if isinstance(recordings[0], InputError):
            raise recordings[0]
        key = content_key([file_sha256(displacement), file_sha256(tables[0])])
        cases.append(_Case(sources.get(home.name, home.name), recordings[0], displacement, key))
    if len({case.source for case in cases}) < 3:
        raise InputError(
            f"{folder} must hold three or more folders, "
            "each with a kinematics.csv and a displacement.npz, .mat or .nii.gz."
        )
    return [cases[index] for index in np.random.default_rng(0).permutation(len(cases))]
