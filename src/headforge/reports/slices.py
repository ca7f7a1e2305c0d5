"""Pictures of volumes whose axes are x forward, y left and z up, with NaN outside."""

import io
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from headforge.reports.plots import as_png

_COLOURS = "inferno"
# The axis that each cuts across, where (as a share of the volume), and its title.
_CUTS = (
    (1, 0.52, "sagittal, {:+.0f} mm left"),
    (1, 0.72, "sagittal, {:+.0f} mm left"),
    (0, 0.5, "coronal, {:+.0f} mm forward"),
    (2, 0.62, "axial, {:+.0f} mm up"),
)
_ANIMATION_PX, _WHITE, _BLACK = 240, 255, 0


def slice_rows(volumes: Mapping[str, np.ndarray], affine: np.ndarray, top: float, quantity: str) -> bytes:
    """A row of slices for each volume. Forward is to the right, or else the head's left is."""
    figure = Figure((12, 0.3 + 2.4 * len(volumes)), layout="constrained")
    axes = figure.subplots(len(volumes), len(_CUTS), squeeze=False)
    for row, (name, volume) in zip(axes, volumes.items(), strict=True):
        for axis, picture in zip(row, _slices(volume), strict=True):
            shown = axis.imshow(picture, _COLOURS, vmin=0, vmax=top, interpolation="nearest")
            axis.set(xticks=[], yticks=[], frame_on=False)
        row[0].set_ylabel(name)
    for axis, (across, share, title) in zip(axes[0], _CUTS, strict=True):
        axis.set_title(
            title.format(affine[across, 3] + affine[across, across] * int(share * volume.shape[across]))
        )
    figure.colorbar(shown, ax=axes, label=quantity, shrink=0.9, extend="max")
    return as_png(figure)


def animated_slices(volumes: Iterable[np.ndarray], captions: Sequence[str], top: float) -> bytes:
    """An animated PNG."""
    palette = colormaps[_COLOURS](np.linspace(0, 1, 256), bytes=True)[:, :3]
    palette[_WHITE] = 255
    frames = []
    for volume, caption in zip(volumes, captions, strict=True):
        slices = _slices(volume)
        height = max(len(one) for one in slices)
        strip = np.hstack(
            [np.pad(one, ((height - len(one), 0), (0, 0)), constant_values=np.nan) for one in slices]
        )
        levels = np.where(np.isnan(strip), _WHITE, np.nan_to_num(strip / top).clip(0, 1) * (_WHITE - 1))
        zoom = max(_ANIMATION_PX // height, 1)
        frame = Image.fromarray(np.uint8(levels).repeat(zoom, 0).repeat(zoom, 1))
        ImageDraw.Draw(frame).text((4, 2), caption, _BLACK, font_size=16)
        frame.putpalette(palette.tobytes())
        frames.append(frame)
    buffer = io.BytesIO()
    frames[0].save(buffer, "PNG", save_all=True, append_images=frames[1:], duration=60, compress_level=1)
    return buffer.getvalue()


def _slices(volume: np.ndarray) -> list[np.ndarray]:
    return [volume.take(int(share * volume.shape[axis]), axis).T[::-1] for axis, share, _ in _CUTS]
