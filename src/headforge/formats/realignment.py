"""Realignment parameters as FSL, SPM, AFNI and fMRIPrep write them.

All four describe the correction, which is the inverse of the head's motion, as R·(x − c) + c + t
about some centre c. They differ in the frame, the centre, the signs and the order of the turns.
docs/motion-files.md gives each convention with its source.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.tables import read_table
from headforge.measures.frames import matrix_to_pose, pose_to_matrix, rigid_matrix

FMRIPREP_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")


@dataclass(frozen=True)
class _Convention:
    shifts: tuple[int, int, int]  # the columns of x, y and z
    product: str  # R as a product of turns about these axes, left to right
    turns: tuple[int, int, int]  # their columns
    signs: tuple[int, int, int]
    degrees: bool = False


_CONVENTIONS = {
    "fsl": _Convention((3, 4, 5), "XYZ", (0, 1, 2), (-1, -1, -1)),
    "fmriprep": _Convention((0, 1, 2), "XYZ", (3, 4, 5), (-1, -1, -1)),
    "spm": _Convention((0, 1, 2), "XYZ", (3, 4, 5), (-1, 1, -1)),
    "afni": _Convention((4, 5, 3), "YXZ", (2, 1, 0), (1, 1, 1), degrees=True),
}
TOOLS = tuple(_CONVENTIONS)
_LEFT_FIRST, _LPS = np.diag([-1.0, 1, 1, 1]), np.diag([-1.0, -1, 1, 1])


def tool_frame(tool: str, reference: Path | None) -> np.ndarray:
    """The 4×4 from the scanner's RAS millimetres to the tool's axes, with its centre at the origin.

    Without a `reference` image the slices are taken as axial, and the centre as the origin.
    """
    import nibabel  # slow to import
    from scipy import ndimage

    if tool == "spm":
        return np.eye(4)
    if reference is None:
        return _LPS if tool == "afni" else _LEFT_FIRST
    affine, zooms_mm, volume = _read_reference(reference)
    if tool == "afni":  # it ignores obliquity: the voxel axes count as the nearest cardinal ones
        centre = (np.array(volume.shape) - 1) / 2
        nearest, sense = nibabel.io_orientation(affine).T
        axes = _LPS[:3, :3] @ (np.eye(3)[:, nearest.astype(int)] * sense * zooms_mm)
    else:
        centre = np.array(ndimage.center_of_mass(volume - volume.min()))
        axes = np.diag(zooms_mm * [-1 if np.linalg.det(affine) > 0 else 1, 1, 1])
    return rigid_matrix(axes, -axes @ centre) @ np.linalg.inv(affine)


def _read_reference(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    import nibabel  # slow to import

    try:
        image = nibabel.load(path)
        assert isinstance(image, nibabel.spatialimages.SpatialImage)
        volume = np.nan_to_num(np.asarray(image.dataobj[..., 0] if image.ndim == 4 else image.dataobj, float))
    except (nibabel.filebasedimages.ImageFileError, EOFError, OSError, zlib.error, AssertionError) as error:
        raise InputError(f"{path} cannot be read as an image ({error}). Give a NIfTI file.") from None
    if volume.ndim != 3 or np.ptp(volume) == 0:
        raise InputError(f"{path} is blank or not a volume. Give an image of the same run.")
    return image.affine, np.linalg.norm(image.affine[:3, :3], axis=0), volume


def to_parameters(poses: np.ndarray, tool: str, frame: np.ndarray) -> np.ndarray:
    """Poses in the scanner's RAS frame as the tool's six columns."""
    from scipy.spatial.transform import Rotation  # slow to import

    rule = _CONVENTIONS[tool]
    correction = frame @ np.linalg.inv(pose_to_matrix(poses)) @ np.linalg.inv(frame)
    angles = Rotation.from_matrix(correction[:, :3, :3]).as_euler(rule.product, rule.degrees)
    parameters = np.empty_like(poses)
    parameters[:, rule.shifts], parameters[:, rule.turns] = (correction[:, :3, 3], angles * rule.signs)
    return parameters


def from_parameters(parameters: np.ndarray, tool: str, frame: np.ndarray) -> np.ndarray:
    """The tool's six columns as poses in the scanner's RAS frame."""
    from scipy.spatial.transform import Rotation  # slow to import

    rule = _CONVENTIONS[tool]
    rotation = Rotation.from_euler(rule.product, parameters[:, rule.turns] * rule.signs, rule.degrees)
    correction = rigid_matrix(rotation.as_matrix(), parameters[:, rule.shifts])
    return matrix_to_pose(np.linalg.inv(frame) @ np.linalg.inv(correction) @ frame)


def tool_of(path: Path, option: str) -> str:
    """The tool whose own naming `path` follows. Six bare columns do not say whose they are."""
    name = path.name.lower()
    tool = {".par": "fsl", ".1d": "afni", ".tsv": "fmriprep", ".csv": "csv"}.get(path.suffix.lower())
    if tool is None and not (name.startswith("rp_") or "spm" in name):
        raise InputError(
            f"{path}: its name does not say which tool wrote it. Set {option} to one of {', '.join(TOOLS)}."
        )
    return tool or "spm"


def read_parameters(path: Path, tool: str) -> np.ndarray:
    table = read_table(path)
    columns = [table.find(name) for name in FMRIPREP_COLUMNS] if tool == "fmriprep" else range(6)
    if None in columns:
        raise InputError(f"{path} lacks one of fMRIPrep's columns {', '.join(FMRIPREP_COLUMNS)}.")
    if tool != "fmriprep" and (count := sum(map(bool, table.rows[0]))) != 6:
        raise InputError(f"{path} has {count} columns, but {tool} writes six.")
    parameters = np.stack([table.numbers(column) for column in columns if column is not None], 1)
    if len(gaps := np.flatnonzero(np.isnan(parameters).any(1))):
        raise InputError(f"{path}, line {table.lines[gaps[0]]} lacks a value.")
    rule = _CONVENTIONS[tool]
    if not rule.degrees and np.abs(parameters[:, rule.turns]).max() > 0.5:
        raise InputError(f"{path} turns the head by over 0.5 rad if read as {tool}. Is it another tool's?")
    return parameters
