"""NIfTI volumes."""

import io
import math
import zlib
from contextlib import nullcontext
from pathlib import Path

import nibabel
import numpy as np
from isal import igzip, igzip_lib

from headforge.errors import InputError
from headforge.files import write_atomically

MAX_VALUES = 1_000_000_000
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def read_volume(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The values, and the affine from an index to millimetres."""
    image = _open(path)
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise InputError(f"{path} does not say how its voxels lie (no sform or qform). Save it with one.")
    scale = _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    try:
        with igzip.open(path) if path.suffix.lower() == ".gz" else nullcontext() as stream:
            values = np.asanyarray((image.from_stream(stream) if stream else image).dataobj)
    except OSError, EOFError, igzip_lib.IsalError:  # type: ignore[misc]
        raise InputError(f"{path} is truncated or damaged. Save it again.") from None
    return values[..., 0] if values.shape[3:] == (1,) else values, np.diag([scale] * 3 + [1]) @ image.affine


def has_two_spaces(path: Path) -> bool:
    """Whether its qform and sform are both set, and differ. We read the sform."""
    header = _open(path).header
    forms = header.get_qform(coded=True)[0], header.get_sform(coded=True)[0]
    return all(form is not None for form in forms) and not np.allclose(*forms, atol=0.05)


def read_frame_s(path: Path) -> float:
    header = _open(path).header
    per_unit = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}.get(header.get_xyzt_units()[1])
    if per_unit is None or len(header.get_zooms()) < 4:
        raise InputError(f"{path} does not state its time step and that step's unit. Set them in its header.")
    return per_unit * float(header.get_zooms()[3])


def _open(path: Path) -> nibabel.Nifti1Image:
    try:
        image = nibabel.load(path)
    except nibabel.filebasedimages.ImageFileError, EOFError, zlib.error:
        image = None
    if not isinstance(image, nibabel.Nifti1Image):
        raise InputError(f"{path} is no NIfTI file. Save it as .nii or .nii.gz.")
    if math.prod(image.shape) > MAX_VALUES:
        raise InputError(f"{path} holds over {MAX_VALUES:,} values. Crop or resample it.")
    return image


def write_volume(path: Path, values: np.ndarray, affine: np.ndarray, about: str, frame_s: float = 0) -> None:
    """(x, y, z), then time, then a vector's components."""
    image = nibabel.Nifti1Image(values, affine)
    image.set_qform(affine, "aligned")
    image.header.set_xyzt_units("mm", "sec")
    image.header["descrip"] = about.encode()[:79]
    if values.ndim > 3:
        image.header["pixdim"][4] = frame_s
    if values.ndim > 4:
        image.header.set_intent("vector")
    content = io.BytesIO()
    with (
        igzip.IGzipFile(None, "wb", 1, content, mtime=0)
        if path.suffix == ".gz"
        else nullcontext(content) as stream
    ):
        image.to_stream(stream)
    write_atomically(path, [content.getbuffer()])
