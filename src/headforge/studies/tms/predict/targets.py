"""What to stimulate: the grey matter around a point, in a mask, or under an atlas's label."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from headforge.assets.anatomy.labels import Tissue
from headforge.errors import InputError, nearest
from headforge.files import PathLike, as_path
from headforge.formats.cells import as_number, is_comment, is_number
from headforge.formats.nifti import read_volume
from headforge.formats.tables import read_sheets
from headforge.geometry.volume import Volume, grid_affine, grid_points_mm
from headforge.studies.tms.predict.landmarks import from_mni
from headforge.studies.tms.predict.routes import Head
from headforge.studies.tms.synth.own import MAX_SIDE_MM
from headforge.studies.tms.tissues import is_brain

Target = PathLike | Sequence[float] | np.ndarray
_MOST_POINTS = 20_000


def target_points_mm(
    head: Head, target: Target, *, space: str, label: str | None, radius_mm: float
) -> np.ndarray:
    if space not in ("world", "mni"):
        raise InputError(f"--space {space}: choose world or mni.")
    if not 1 <= radius_mm <= 50:
        raise InputError(f"--radius {radius_mm:g}: choose from 1 to 50 mm.")
    is_file = isinstance(target, Path) or (isinstance(target, str) and ".nii" in target.lower())
    if label and not is_file:
        raise InputError("--label picks a region from an atlas. Give the atlas's file as --target.")
    points_mm = _in_image(as_path(str(target)), label) if is_file else triple(target, "--target")[None]
    points_mm = from_mni(head, points_mm) if space == "mni" else points_mm
    if not is_file:
        reach = int(radius_mm)
        # On the labels' own voxel centres, where their size allows.
        near_mm = head.labels.upright_grid(1)[0][:3, 3] % 1
        ball_mm = grid_points_mm(
            grid_affine(1, np.rint(points_mm[0] - near_mm) + near_mm - reach), [2 * reach + 1] * 3
        )
        points_mm = ball_mm[np.linalg.norm(ball_mm - points_mm[0], axis=-1) <= radius_mm].astype(float)
    found = head.labels.nearest(points_mm)
    if not (kept := found == Tissue.GREY if is_brain(head.labels.values).any() else found > 0).any():
        where = "in the target" if is_file else f"within {radius_mm:g} mm of the target"
        raise InputError(f"{head.path} has no grey matter {where}. Check --space, or raise --radius.")
    return points_mm[kept][:: kept.sum() // _MOST_POINTS + 1]


def triple(given: Target, option: str) -> np.ndarray:
    try:
        values = np.array(re.split(r"\s*,\s*|\s+", given.strip()) if isinstance(given, str) else given, float)
    except ValueError, TypeError:
        values = np.zeros(0)
    if values.shape != (3,) or not np.all(np.abs(values) < 1e4):
        raise InputError(f"{option} {given}: write it as X,Y,Z, like -37,-21,58.")
    return values


def inward_normal(head: Head, points_mm: np.ndarray) -> np.ndarray:
    """The cortex's, from CSF towards white matter, averaged over the points."""
    offsets_mm = grid_points_mm(grid_affine(1, [-3] * 3), [7] * 3).reshape(-1, 3)
    around = head.labels.nearest(points_mm[:: len(points_mm) // 2000 + 1, None] + offsets_mm)
    depths = (around == Tissue.WHITE).astype(float) - ~is_brain(around)
    pulls = depths * (np.linalg.norm(offsets_mm, axis=1) <= 3) @ offsets_mm
    normal = pulls.mean(0)
    if np.linalg.norm(normal) <= 0.25 * np.linalg.norm(pulls, axis=1).mean():
        raise InputError(
            "The cortex in the target faces no one way. Give --direction X,Y,Z, or a smaller --radius."
        )
    return normal / np.linalg.norm(normal)


def _in_image(path: Path, label: str | None) -> np.ndarray:
    image = Volume(*read_volume(path))
    if image.values.ndim != 3:
        raise InputError(f"{path} has {image.values.ndim} dimensions. Give one volume.")
    values = np.nan_to_num(image.values)
    if label is None and len(np.unique(values[values != 0])) > 1:
        raise InputError(f"{path} has several values. Choose one with --label, or make it a mask of 0 and 1.")
    mask = values != 0 if label is None else values == _label_number(path, label)
    if not mask.any():
        raise InputError(f"{path} has no voxel {f'with the label {label}' if label else 'that is set'}.")
    region = image.like(mask).cropped(mask)
    if region.spacing_mm.max() > 1.01 and max(region.spacing_mm * region.shape) < MAX_SIDE_MM:
        region = region.nearest_on(*region.upright_grid(1))  # or a few large voxels could miss the cortex
    return region.points_mm(region.values)


def _label_number(atlas: Path, label: str) -> int:
    """A name is the first text in its row, in a table beside the atlas."""
    if label.isdecimal():
        return int(label)
    stem = re.sub(r"\.nii(\.gz)?$", "", atlas.name, flags=re.I)
    names = [f"{stem}{ending}".lower() for ending in (".nii.txt", ".txt", ".tsv", ".csv", "_LUT.txt")]
    tables = [path for path in sorted(atlas.parent.iterdir()) if path.name.lower() in names]
    rows = [row for path in tables for _, row in read_sheets(path)[0].rows if not is_comment(row[0])]
    numbers: dict[str, set[int]] = defaultdict(set)
    for row in rows:
        first = next((place for place, cell in enumerate(row) if cell and not is_number(cell)), None)
        if first is not None:  # a row number may stand before the label's, and colours after the name
            found = [
                as_number(cell) for cell in (row[:first] if any(row[:first]) else row) if is_number(cell)
            ]
            numbers[row[first].lower()] |= {int(number) for number in found if number.is_integer()}
    if not numbers.get(label.lower()):
        hint = (
            f"Did you mean {nearest(label.lower(), numbers)}?"
            if numbers
            else f"Give its number, or add {stem}.txt."
        )
        raise InputError(f"{atlas} has no label named {label}. {hint}")
    if len(numbers[label.lower()]) > 1:
        raise InputError(f"{tables[0]} has several numbers for {label}. Give the one that you mean.")
    return numbers[label.lower()].pop()
