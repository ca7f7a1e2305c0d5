"""Pictures of head motion, as PNG bytes."""

import cv2
import numpy as np
from matplotlib.figure import Figure

from headforge.measures.frames import POSE_COLUMNS
from headforge.reports.plots import as_png


def picture_png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", picture)[1].tobytes()


def pose_traces(poses: np.ndarray, half_widths: np.ndarray, *, truth: np.ndarray) -> bytes:
    """Each degree of freedom over the frames, and under it its error."""
    figure = Figure((12, 7), layout="constrained")
    axes = figure.subplots(4, 3, sharex=True, height_ratios=[2, 1, 2, 1])
    frames = np.arange(len(poses))
    for index, name in enumerate(POSE_COLUMNS):
        trace, error = axes[2 * (index // 3) :, index % 3][:2]
        trace.plot(truth[:, index], color="0.75", linewidth=4, label="true")
        trace.plot(poses[:, index], linewidth=1.2, label="predicted")
        trace.set_title(name)
        error.fill_between(frames, -half_widths[:, index], half_widths[:, index], alpha=0.2, linewidth=0)
        error.plot(poses[:, index] - truth[:, index], linewidth=1)
        error.set_ylabel("error")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("frame")
    return as_png(figure)


def motion_summary(
    poses: np.ndarray,
    displacement_mm: np.ndarray,
    flagged: np.ndarray,
    row_name: str,
) -> bytes:
    """Shifts, turns and framewise displacement, with flagged rows marked in red."""
    figure = Figure((12, 6), layout="constrained")
    shifts, turns, displacement = axes = figure.subplots(3, sharex=True)
    for axis, columns, unit in ((shifts, slice(3), "mm"), (turns, slice(3, 6), "degrees")):
        axis.plot(poses[:, columns], linewidth=1, label=POSE_COLUMNS[columns])
        axis.set_ylabel(unit)
        axis.legend(loc="upper left", ncols=3)
    displacement.plot(displacement_mm, color="0.2", linewidth=1)
    displacement.set(ylabel="framewise displacement (mm)", xlabel=f"{row_name} (red: flagged)")
    edges = np.flatnonzero(np.diff(flagged, prepend=False, append=False)).reshape(-1, 2)
    for axis in axes:
        spans = [(start - 0.5, stop - start) for start, stop in edges]
        axis.broken_barh(spans, (0, 1), color="red", alpha=0.25, transform=axis.get_xaxis_transform())
    return as_png(figure)
