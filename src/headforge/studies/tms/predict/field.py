"""The field under one placement."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import polar

from headforge.assets.anatomy.labels import Tissue
from headforge.errors import InputError
from headforge.files import PathLike, as_path, write_atomically
from headforge.formats.nifti import has_two_spaces, write_volume
from headforge.formats.placements import as_placement, may_use_qform, read_placement
from headforge.geometry.volume import Volume
from headforge.jobs.threads import map_threads
from headforge.measures.frames import transform_points
from headforge.outputs import claim_files, describe_job
from headforge.studies.tms.predict.landmarks import from_mni, site_mni_mm
from headforge.studies.tms.predict.routes import Head
from headforge.studies.tms.scenes.coils import DEFAULT_COIL, load_coil
from headforge.studies.tms.synth.solving import inductor_of

_MOTOR_YAW_DEG = 45
_MOST_DIDT = 1000
_ORIGIN = "headforge tms field:"


def solve_field(
    head: Head,
    output: PathLike | None = None,
    *,
    placement: PathLike | np.ndarray | None = None,
    marker: str | None = None,
    at: str | None = None,
    yaw_deg: float | None = None,
    distance_mm: float | None = None,
    coil: PathLike = DEFAULT_COIL,
    didt_a_us: float = 1,
    voxel_mm: float | None = None,
) -> dict[str, Any]:
    """Give `placement`, or a 10–20 site as `at`. `field` in the result is in V/m, on the input's grid.

    It is a vector in the world's axes; or from `anares` or `rawres`, the strength within their window.
    """
    require_dose(didt_a_us)
    files = _output_files(as_path(output), head) if output else {}
    windings, spacing_mm = load_coil(coil), head.solver_spacing_mm(voxel_mm)
    if (placement is None) == (at is None):
        raise InputError("Give either --placement FILE or --at SITE.")
    if at is not None and marker is not None:
        raise InputError("--marker goes with --placement.")
    if at is not None:
        matrix = place_at(head, at, yaw_deg, 4 if distance_mm is None else distance_mm)
    elif yaw_deg is not None or distance_mm is not None:
        raise InputError("--yaw and --distance go with --at. A placement has its own.")
    elif isinstance(placement, str | Path):
        matrix = read_placement(as_path(placement), marker)
        if ".nii" in head.path.suffixes and may_use_qform(as_path(placement)) and has_two_spaces(head.path):
            raise InputError(
                f"{head.path} has a qform unlike its sform, and {placement} may be in either. "
                "Export it in the NIfTI:S: system."
            )
    else:
        matrix = as_placement(np.asarray(placement), "placement")
    gap_mm = head.scalp.require_outside(windings, matrix)

    inputs = head.as_inputs() | {
        "coil": f"{Path(coil).name} ({windings.key})",
        "placement": matrix.round(6).tolist(),
        "dI/dt (A/µs)": didt_a_us,
        "solver's voxels (mm)": spacing_mm.tolist(),
    }
    jobs = dict.fromkeys(files.values(), describe_job("tms field", inputs))
    with claim_files(jobs, files["picture"]) if files else nullcontext():
        labels = head.labels.nearest_on(head.image.affine, head.image.shape)
        if head.network:
            field_at, gain = head.windows(windings, matrix[None], gap_mm)[0].nearest, abs(didt_a_us)
        else:
            solved = head.conductor(spacing_mm).induce(inductor_of(windings), matrix[None])
            field_at, gain = solved.field_v_m, didt_a_us
        field, strength = _on_voxels(
            labels, lambda points_mm: gain * field_at(points_mm), () if head.network else (3,)
        )
        result = {
            "matsimnibs": matrix.tolist(),
            "distance_mm": gap_mm,
            "didt_a_per_us": didt_a_us,
            "voxel_mm": None if head.network else spacing_mm.tolist(),
        } | _grey_peak(strength, labels)
        if files:
            _write(files, head, field, strength, labels, result)
    about = {name: inputs[name] for name in ("head", "model", "coil")}
    return result | about | {role: str(path) for role, path in files.items()} | {"field": field}


def require_dose(didt_a_us: float) -> None:
    if not 0 < abs(didt_a_us) <= _MOST_DIDT:
        raise InputError(
            f"--didt {didt_a_us:g}: it is in A/µs, where stimulators reach about 150. Not in A/s."
        )


def require_distance(distance_mm: float) -> None:
    if not 0 <= distance_mm <= 50:
        raise InputError(f"--distance {distance_mm:g}: choose from 0 to 50 mm.")


def place_at(head: Head, site: str, yaw_deg: float | None, distance_mm: float) -> np.ndarray:
    """By default the handle points backwards: straight on the midline, and 45° outwards beside it."""
    require_distance(distance_mm)
    if not np.isfinite(yaw_deg or 0):
        raise InputError(f"--yaw {yaw_deg}: give an angle in degrees.")
    site_mm = site_mni_mm(site)
    own_mm = from_mni(head, np.array([site_mm, *(50 * np.eye(3)), *(-50 * np.eye(3))]))
    point_mm, axes = head.scalp.towards(own_mm[:1] - head.scalp.centre_mm), polar(own_mm[1:4] - own_mm[4:])[0]
    if not np.isfinite(point_mm).all():
        raise InputError(f"{head.path} has no scalp at {site}: the image ends before it.")
    usual_deg = -_MOTOR_YAW_DEG * np.sign(site_mm[0])
    return head.scalp.placements(point_mm, usual_deg if yaw_deg is None else yaw_deg, distance_mm, axes)[0]


def _output_files(output: Path, head: Head) -> dict[str, Path]:
    if not re.search(r"\.nii(\.gz)?$", output.name):
        raise InputError(f"-o {output}: name a NIfTI file, like field.nii.gz.")
    stem = re.sub(r"\.nii(\.gz)?$", "", output.name)
    files = {"output": output, "picture": output.with_name(f"{stem}.png")}
    if head.conductivity_s_m:
        files["labels"] = output.with_name(f"{stem}_labels.nii.gz")
    return files


def _on_voxels(
    labels: Volume, field_at: Callable[[np.ndarray], np.ndarray], components: tuple[int, ...]
) -> tuple[Volume, Volume]:
    """The field within the head, and its strength."""
    field, strength = (np.zeros((*labels.shape, *more), np.float32) for more in (components, ()))

    def fill(i: int) -> None:
        j, k = np.nonzero(labels.values[i])
        field[i, j, k] = values = field_at(transform_points(labels.affine, np.c_[np.full_like(j, i), j, k]))
        strength[i, j, k] = np.linalg.norm(values.reshape(len(j), -1), axis=1)

    list(map_threads(fill, np.flatnonzero(labels.values.any((1, 2))).tolist()))
    return labels.like(field), labels.like(strength)


def _grey_peak(strength: Volume, labels: Volume) -> dict[str, Any]:
    """The 99.9th percentile, as single voxels at a border overshoot; and the centre of what is above it."""
    if not (grey := labels.values == Tissue.GREY).any():
        return {"grey_peak_v_per_m": None, "grey_peak_mm": None}
    peak = np.percentile(strength.values[grey], 99.9)
    return {
        "grey_peak_v_per_m": float(peak),
        "grey_peak_mm": np.median(labels.points_mm(grey & (strength.values >= peak)), 0).tolist(),
    }


def _write(
    files: dict[str, Path],
    head: Head,
    field: Volume,
    strength: Volume,
    labels: Volume,
    result: dict[str, Any],
) -> None:
    from headforge.studies.tms.predict.pictures import field_png  # matplotlib is slow to import

    picture = field_png(strength, labels, np.array(result["matsimnibs"]), result["grey_peak_v_per_m"])
    unit = "V/m, in world axes" if field.values.ndim > 3 else "V/m"
    write_volume(files["output"], field.values, field.affine, f"{_ORIGIN} {unit}", 1)
    write_atomically(files["picture"], picture)
    if "labels" in files:
        about = f"{_ORIGIN} model-labelled, by SimNIBS's numbers"
        write_volume(files["labels"], head.labels.values, head.labels.affine, about)
