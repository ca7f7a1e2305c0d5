"""Tracked motion for an MRI pipeline: in the scanner's frame, in a realignment tool's own columns."""

from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.realignment import (
    FMRIPREP_COLUMNS,
    TOOLS,
    from_parameters,
    read_parameters,
    to_parameters,
    tool_frame,
    tool_of,
)
from headforge.formats.tables import write_table
from headforge.measures.frames import framewise_displacement_mm, relative_pose
from headforge.measures.hand_eye import FrameFit, fit_frame
from headforge.progress import log

_LEAST_EXPLAINED, _LARGEST_TURN_ERROR_DEG, _LARGEST_SHIFT_ERROR_MM = 0.8, 3.0, 10.0
_LEAST_VOLUMES = 10


def required_tool_frame(tool: str, reference: Path | None) -> np.ndarray:
    if reference is None and tool != "spm":
        raise InputError(
            f"{tool} turns the head about a point of the image. "
            "Give a volume of the run as --reference IMAGE."
        )
    return tool_frame(tool, reference)


def read_realignment(path: Path, tool: str | None, reference: Path | None) -> np.ndarray:
    """Poses in the scanner's frame, since the first volume."""
    tool = tool or tool_of(path, "--realignment-format")
    if tool not in TOOLS:
        raise InputError(f"{path}: set --realignment-format to one of {', '.join(TOOLS)}.")
    poses = from_parameters(read_parameters(path, tool), tool, required_tool_frame(tool, reference))
    return relative_pose(poses, poses[0])


def estimate_to_scanner(poses: np.ndarray, realigned: np.ndarray, source: Path) -> FrameFit:
    """Refused where the head moved too little, or too differently, for the answer to mean anything."""
    tracked = np.isfinite(poses[:, 0])
    if tracked.sum() < _LEAST_VOLUMES:
        raise InputError(
            f"Estimating the transform takes {_LEAST_VOLUMES} tracked volumes of {source}, "
            f"not {tracked.sum()}."
        )
    fit = fit_frame(poses[tracked], realigned[tracked])
    quality = (
        f"explains {fit.explained:.0%} of its motion, with standard errors of "
        f"{fit.turn_error_deg:.2g} degrees and {fit.shift_error_mm:.2g} mm"
    )
    if not (
        fit.explained >= _LEAST_EXPLAINED
        and fit.turn_error_deg <= _LARGEST_TURN_ERROR_DEG
        and fit.shift_error_mm <= _LARGEST_SHIFT_ERROR_MM
    ):
        raise InputError(
            f"The best transform for {source} only {quality}. Check --tr and --first-volume, "
            "or use a run in which the head nods and turns on purpose."
        )
    log.info("The transform for %s %s", source, quality)
    return fit


def write_censor(path: Path, trusted: np.ndarray) -> None:
    """AFNI's censor file: a row for each volume, which is 1 to keep it and 0 to leave it out."""
    write_table(path, [trusted.astype(int).tolist()])


def write_outliers(path: Path, trusted: np.ndarray) -> None:
    """A confound matrix for FSL and SPM: a column for each untrusted volume, which is 1 only there."""
    rows = np.arange(len(trusted))
    write_table(path, [(rows == row).astype(int).tolist() for row in rows[~trusted]], separator=" ")


def write_realignment(path: Path, poses: np.ndarray, tool: str, frame: np.ndarray) -> None:
    """A row without a pose is written as missing, so that a pipeline cannot take it for stillness."""
    tracked, parameters = np.isfinite(poses[:, 0]), np.full_like(poses, np.nan)
    parameters[tracked] = to_parameters(poses[tracked], tool, frame)
    if tool != "fmriprep":
        return write_table(path, list(parameters.T), separator="  ", missing="NaN")
    displacement_mm = framewise_displacement_mm(np.c_[parameters[:, :3], np.degrees(parameters[:, 3:])])
    columns = [*parameters.T, np.r_[np.nan, displacement_mm]]
    write_table(
        path, columns, headings=[*FMRIPREP_COLUMNS, "framewise_displacement"], separator="\t", missing="n/a"
    )
