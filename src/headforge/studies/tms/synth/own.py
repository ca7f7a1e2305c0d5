"""The user's head: NIfTI labels, a SimNIBS mesh or `m2m` folder, or a T1."""

from pathlib import Path

import numpy as np

from headforge.assets.anatomy.labels import Tissue
from headforge.errors import InputError
from headforge.formats.gmsh import read_tetrahedra
from headforge.formats.nifti import read_volume
from headforge.geometry.tetrahedra import label_voxels
from headforge.geometry.volume import Volume
from headforge.studies.tms.tissues import CLASS_OF, NAMES

MAX_SIDE_MM = 512
_HEAD_ML = (300, 14_000)
_FEWEST_GREY_LEVELS = 32
_KNOWN = ", ".join(f"{number} {name}" for number, name in enumerate(NAMES, 1))


def read_labels(path: Path) -> Volume:
    source = labels_file(path)
    labels = _from_mesh(source) if source.suffix.lower() == ".msh" else _read_image(source)
    _require_known(labels.values, source)
    labels = labels.like(np.ascontiguousarray(labels.values, np.uint8))
    volume_ml = np.count_nonzero(labels.values) * labels.voxel_ml
    if not _HEAD_ML[0] < volume_ml < _HEAD_ML[1]:
        raise InputError(
            f"{source}: its labels fill {volume_ml:.4g} ml, which is no head. Check its voxel size and unit."
        )
    upright = labels.nearest_on(*labels.upright_grid(2)).values[..., ::-1]
    from_above = np.take_along_axis(upright, (upright > 0).argmax(2)[..., None], 2)
    if np.mean(CLASS_OF[from_above[from_above > 0]] == Tissue.SCALP) < 0.5:
        raise InputError(
            f"{source} has no scalp (label 5) on its outside. Give a whole head, by SimNIBS's numbers: "
            f"{_KNOWN}."
        )
    return labels


def labels_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    meshes = [*path.glob("*.msh"), *path.parent.glob(f"{path.name.removeprefix('m2m_')}.msh")]
    if found := sorted(path.glob("final_tissues.nii*")) or meshes[: len(meshes) == 1]:
        return found[0]
    raise InputError(f"{path} is no m2m folder: it has neither final_tissues.nii.gz nor one mesh.")


def read_t1(path: Path) -> Volume:
    t1 = _read_image(path / "T1.nii.gz" if path.is_dir() else path)
    if len(np.unique(t1.values[::2, ::2, ::2])) < _FEWEST_GREY_LEVELS:
        raise InputError(f"{path} has too few grey levels for a T1. If it holds labels, leave out --model.")
    return t1


def _read_image(path: Path) -> Volume:
    image = Volume(*read_volume(path))
    if image.values.ndim != 3 or image.values.dtype.kind not in "uif":
        raise InputError(f"{path} is not one volume of plain numbers: its shape is {image.values.shape}.")
    if not (np.isfinite(image.affine).all() and image.voxel_ml > 0):
        raise InputError(f"{path} has voxels of no size. Mend its sform.")
    _require_size(image.spacing_mm * image.shape, path)
    return image


def _from_mesh(path: Path) -> Volume:
    nodes_mm, tetrahedra, tags = read_tetrahedra(path)
    _require_size(np.ptp(nodes_mm, axis=0), path)
    _require_known(tags, path)
    return label_voxels(nodes_mm, tetrahedra, tags.astype(np.uint8), 1)


def _require_size(sides_mm: np.ndarray, path: Path) -> None:
    if not 20 < sides_mm.max() <= MAX_SIDE_MM:
        raise InputError(
            f"{path} is {sides_mm.max():.4g} mm across. Check its unit, or crop it to {MAX_SIDE_MM} mm."
        )


def _require_known(values: np.ndarray, path: Path) -> None:
    whole = values.dtype.kind in "ui" or np.array_equal(values, np.rint(values))
    if whole and values.min() >= 0 and values.max() <= len(NAMES):
        return
    unknown = np.setdiff1d(values, np.arange(len(NAMES) + 1))
    cure = (
        "If it is a T1, add --model."
        if len(unknown) > _FEWEST_GREY_LEVELS
        else f"The labels are 0 air, {_KNOWN}."
    )
    raise InputError(f"{path} has the unknown labels {', '.join(f'{one:g}' for one in unknown[:5])}. {cure}")
