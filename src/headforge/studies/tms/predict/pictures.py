"""Pictures of a field, of a search, and of windows."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from headforge.geometry.volume import Volume
from headforge.reports.plots import as_png
from headforge.studies.tms.tissues import CLASS_OF, is_brain

_GREYS = np.array([1, 0.85, 0.7, 0.95, 0.55, 0.8])  # by class
_ACROSS_MM, _DOWN_MM, _LEVEL_MM = np.arange(-80, 80, 0.5), np.arange(-5, 85, 0.5), 30


def field_png(strength: Volume, labels: Volume, placement: np.ndarray, top: float | None) -> bytes:
    """Cuts in the coil's frame. Where the brain is labelled, only it is coloured."""
    cuts: dict[str, tuple] = {
        "across the wings": (_ACROSS_MM[None], 0, _DOWN_MM[:, None]),
        "along the handle, which is on the left": (0, _ACROSS_MM[None], _DOWN_MM[:, None]),
        f"{_LEVEL_MM} mm under it, handle down": (-_ACROSS_MM[None], -_ACROSS_MM[:, None], _LEVEL_MM),
    }
    figure = Figure((13, 3.4), layout="constrained")
    for axis, (title, places) in zip(
        figure.subplots(1, 3, width_ratios=[16, 16, 9]), cuts.items(), strict=True
    ):
        points_mm = np.stack(np.broadcast_arrays(*places), -1) @ placement[:3, :3].T + placement[:3, 3]
        extent = (-80, 80, 85, -5) if np.ndim(places[2]) else (-80, 80, -80, 80)
        tissues = labels.nearest(points_mm)
        axis.imshow(_GREYS[CLASS_OF[tissues]], "gray", vmin=0, vmax=1, extent=extent)
        colours = axis.imshow(
            np.ma.masked_equal(strength.nearest(points_mm) * (is_brain(tissues) if top else 1), 0),
            "inferno",
            vmin=0,
            vmax=top or strength.values.max(),
            extent=extent,
        )
        axis.set(title=title, xlabel="mm")
    figure.colorbar(colours, label="field strength (V/m)", extend="max")
    return as_png(figure)


def scalp_png(
    scalp_mm: np.ndarray, scores: np.ndarray, placement: np.ndarray, yaws_deg: np.ndarray, by_yaw: np.ndarray
) -> bytes:
    """Seen from outside, with the best coil's y axis pointing up."""
    figure = Figure((11, 4.4), layout="constrained")
    scalp, turning = figure.subplots(1, 2)
    across_mm, along_mm, _ = ((scalp_mm - placement[:3, 3]) @ placement[:3, :3]).T
    dots = scalp.scatter(
        -across_mm, along_mm, s=min(60_000 / len(scores), 400), c=scores, cmap="inferno", linewidths=0
    )
    scalp.annotate("", (0, 14), (0, 0), arrowprops={"arrowstyle": "->", "color": "tab:blue", "linewidth": 2})
    scalp.set(aspect="equal", title="the best yaw at each position", xlabel="mm from the best placement")
    figure.colorbar(dots, label="in the target (V/m)")
    turning.plot(yaws_deg, by_yaw, ".-")
    turning.set(title="each yaw at the best position", xlabel="yaw (degrees)", ylabel="in the target (V/m)")
    return as_png(figure)


def windows_png(t1: np.ndarray, strengths: Mapping[str, np.ndarray]) -> bytes:
    """The middle slice of one window."""
    figure = Figure((12, 4.4), layout="constrained")
    axes = figure.subplots(2, len(strengths) // 2 + 1).ravel()
    top, middle = np.percentile(next(iter(strengths.values())), 99), t1.shape[1] // 2
    axes[0].imshow(t1[:, middle].T, "gray")
    for axis, values in zip(axes[1:], strengths.values(), strict=False):
        colours = axis.imshow(values[:, middle].T, "inferno", vmin=0, vmax=top)
    for axis, name in zip(axes, ["T1", *strengths, ""], strict=False):
        axis.set_title(name)
        axis.set_axis_off()
    figure.colorbar(colours, ax=axes, label="V/m")
    return as_png(figure)
