"""The user's simulations: a folder for each, checked and read at the frames that they share."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from headforge.errors import InputError
from headforge.files import content_key, file_sha256, natural_order, read_json
from headforge.formats.kinematics import Hints, Recording, read_recordings
from headforge.formats.kinematics.axes import to_head_frame
from headforge.measures.timing import resampled
from headforge.studies.brain.kinematics import FRAME_S, peak_speed
from headforge.studies.brain.synth.displacements import Displacements, read_displacements
from headforge.studies.brain.synth.export import SOURCES_FILE

_MM_PER_RAD_S = (0.005, 3.0)  # a brain's largest displacement is about 0.3 mm for each
_LEAST_UNLIKE_RIGID = 0.1


@dataclass(frozen=True)
class Case:
    source: str
    recording: Recording
    path: Path  # of its displacements, which are in the axes of its kinematics
    key: str

    def displacements(self) -> Displacements:
        return read_displacements(self.path, to_head_frame(self.recording.sensor_axes, str(self.path)))

    def times_s(self, frames: int) -> np.ndarray:
        return self.recording.times_s[0] + FRAME_S * np.arange(frames)

    def spin_rad_s(self, frames: int) -> np.ndarray:
        return resampled(self.times_s(frames), self.recording.times_s, self.recording.spin_rad_s)

    def checked_frames(self, nodes_mm: np.ndarray) -> int:
        """How many frames it has, if it is on the mesh `nodes_mm` and is plausible."""
        own, times_s, spin = self.displacements(), self.recording.times_s, self.recording.spin_rad_s
        if own.nodes_mm.shape != nodes_mm.shape or not np.allclose(own.nodes_mm, nodes_mm, atol=1e-3):
            raise InputError(f"{self.path} has other nodes than the other impacts. Import one mesh only.")
        if abs(own.times_s[0] - times_s[0]) > FRAME_S / 2:
            raise InputError(
                f"{self.path} starts at {own.times_s[0]:g} s, and its kinematics at {times_s[0]:g}. "
                "Make them start together."
            )
        largest_mm = own.values_mm[np.einsum("fnc,fnc->f", own.values_mm, own.values_mm).argmax()]
        if (
            not _MM_PER_RAD_S[0]
            < peak_speed(largest_mm) / (peak_speed(spin - spin[0]) + 1e-9)
            < _MM_PER_RAD_S[1]
        ):
            raise InputError(
                f"{self.path}: at most {peak_speed(largest_mm):.2g} mm does not suit its kinematics. "
                "Give millimetres, with the skull's motion subtracted."
            )
        before, after = (points - points.mean(0) for points in (nodes_mm, nodes_mm + largest_mm))
        if Rotation.align_vectors(after, before)[1] < _LEAST_UNLIKE_RIGID * np.linalg.norm(largest_mm):
            raise InputError(
                f"{self.path}: the brain moves as a rigid body. Subtract the skull's motion first."
            )
        return int((min(own.times_s[-1], times_s[-1]) - times_s[0]) / FRAME_S + 1e-2) + 1


def find_cases(folder: Path, hints: Hints) -> list[Case]:
    """In a seeded order, since the last are held out."""
    files = [
        path for path in folder.glob("*/*") if path.name.lower().startswith(("displacement", "kinematics"))
    ]
    sources = _sources(folder / SOURCES_FILE)
    homes = sorted({path.parent for path in files}, key=natural_order)
    cases = [_case(home, str(sources.get(home.name, home.name)), hints) for home in homes]
    first_of: dict[str, int] = {}  # a copied impact must not stand in two splits, so its sources become one
    for index in range(len(cases)):
        own, first = cases[index].source, cases[first_of.setdefault(cases[index].key, index)].source
        if own != first:
            cases = [replace(case, source=first) if case.source == own else case for case in cases]
    if len({case.source for case in cases}) < 3:
        raise InputError(
            f"{folder} must hold three or more folders of different impacts, "
            "each with a kinematics.csv and a displacement.npz, .mat or .nii.gz."
        )
    return [cases[index] for index in np.random.default_rng(0).permutation(len(cases))]


def _case(home: Path, source: str, hints: Hints) -> Case:
    tables, displacements = (
        [path for path in home.iterdir() if path.name.lower().startswith(name)]
        for name in ("kinematics", "displacement")
    )
    recordings = [recording for table in tables for recording in read_recordings(table, hints)]
    if len(recordings) != 1 or len(displacements) != 1:
        raise InputError(f"{home} must hold one impact: one kinematics file, and one displacement file.")
    if isinstance(recordings[0], InputError):
        raise recordings[0]
    key = content_key([file_sha256(displacements[0]), file_sha256(tables[0])])
    return Case(source, recordings[0], displacements[0], key)


def _sources(path: Path) -> dict[str, object]:
    content = read_json(path) if path.is_file() else {"sources": {}}
    if not isinstance(content, dict) or not isinstance(content.get("sources"), dict):
        raise InputError(f'{path} must look like {{"sources": {{"folder-1": "a", "folder-2": "a"}}}}.')
    return content["sources"]
