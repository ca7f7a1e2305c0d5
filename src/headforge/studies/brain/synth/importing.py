"""`headforge brain import`: the user's own simulations as a dataset."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from headforge.datasets.description import Description, Group, new_stage, software_versions
from headforge.datasets.splits import split_groups
from headforge.errors import InputError
from headforge.files import PathLike, as_path
from headforge.formats.kinematics import Hints
from headforge.jobs.runner import Fields, Maker, Plan, generate, stacked
from headforge.jobs.threads import map_threads
from headforge.jobs.workers import Workers
from headforge.progress import progress
from headforge.studies.brain.basis import Basis, fit_basis, principal_frames
from headforge.studies.brain.fields import BASIS_FIELDS, GRID_FIELDS, IMPACT_FIELDS, RAW_FIELDS
from headforge.studies.brain.grid import BrainGrid
from headforge.studies.brain.synth.cases import Case, find_cases
from headforge.studies.brain.synth.compress import compress
from headforge.studies.brain.synth.displacements import resample_onto_voxels
from headforge.studies.brain.synth.plan import VERSIONS

_SPLIT: dict[str, Any] = {"validation": 0.15, "test": 0.15}
_SHARD_IMPACTS = 4
_MODES, _SNAPSHOTS, _MOST_PILOT = 320, 1536, 128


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
    cases = find_cases(as_path(source), Hints(axes=axes, units=units, rate_hz=rate_hz))
    nodes_mm = cases[0].displacements().nodes_mm
    lengths = map_threads(lambda case: case.checked_frames(nodes_mm), cases)
    frames = min(progress(lengths, "Checking impacts", len(cases)))
    grid, weights = resample_onto_voxels(nodes_mm, voxel_mm, str(cases[0].path))
    stages = _Stages(grid, weights, frames)

    groups = [
        Group(name=case.path.parent.name, span=(i, i + 1), subject=case.source)
        for i, case in enumerate(cases)
    ]
    splits = split_groups(groups, by="head", seed=0, **_SPLIT).model_copy(update={"by": "source"})
    training = [start for start, _ in splits.spans["train"]]
    pilot = training[: max(min(len(training) * 3 // 4, _MOST_PILOT), 1)]  # the rest can be cross-validated
    options = {"voxel_mm": voxel_mm, "axes": axes, "units": units, "rate_hz": rate_hz}
    recipe = {"study": "brain", "imported": [case.key for case in cases], **options}
    stage = partial(new_stage, version=VERSIONS["imported"], inputs=[recipe, pilot])
    tasks = [cases[first : first + _SHARD_IMPACTS] for first in range(0, len(cases), _SHARD_IMPACTS)]
    subject_keys = {case.source: case.key for case in sorted(cases, key=lambda case: case.key)}
    description = Description(
        study="brain",
        recipe=recipe,
        provenance=software_versions() | {"pilot": pilot, "subject_keys": subject_keys},
        common=[
            stage("head", fields=GRID_FIELDS),
            stage("basis", fields=BASIS_FIELDS),
        ],
        stages=[stage("impacts", fields=IMPACT_FIELDS | RAW_FIELDS)],
        shard_sizes=list(map(len, tasks)),
        groups=groups,
        splits=splits,
    )
    common_makers: list[Maker] = [
        lambda *_: grid.to_arrays(),
        lambda *_: stages.make_basis([cases[i] for i in pilot]),
    ]
    plan = Plan(
        description=description, makers=[stages.make_impacts], tasks=tasks, common_makers=common_makers
    )
    generate(plan, as_path(output), Workers())
    return {
        "dataset": str(output),
        "samples": len(cases),
        "frames": frames,
        "voxels": len(grid.mesh.elements),
    }


@dataclass
class _Stages:
    grid: BrainGrid
    weights: sparse.csr_array  # from the user's nodes to the grid's
    frames: int
    basis: Basis | None = None

    def make_basis(self, pilot: list[Case]) -> Fields:
        each = min(_SNAPSHOTS // len(pilot), self.frames)
        batches = map_threads(lambda case: principal_frames(self._resampled(case), each), pilot)
        return fit_basis(self.grid, batches, each * len(pilot), _MODES).to_arrays()

    def make_impacts(self, cases: list[Case], common: Fields, threads: int) -> Fields:
        self.basis = basis = self.basis or Basis.from_arrays(common)

        def make(case: Case) -> Fields:
            displacement_mm = self._resampled(case)
            stored = compress(self.grid, basis, case.spin_rad_s(self.frames), displacement_mm)
            return stored | {"displacement": displacement_mm}

        return stacked(list(map_threads(make, cases, threads)))

    def _resampled(self, case: Case) -> np.ndarray:
        frames_mm = case.displacements().at_frames(case.times_s(self.frames))
        return np.ascontiguousarray([(self.weights @ frame_mm).T for frame_mm in frames_mm])
