"""The architectures of the tracker's two networks, and the finder's input and output."""

from typing import Any

import cv2
import numpy as np

from headforge.learning.layers import Layers, NumpyLayers

# The finder is a U-Net. Each level halves the image, and has this width and so many residual layers.
FINDER_LEVELS = ((16, 0), (32, 1), (64, 2), (112, 3), (160, 2))
FINDER_INPUTS = 2
FINDER_TILE_PX = 2 ** len(FINDER_LEVELS)  # an input's sides are multiples of this
FINDER_STRIDE_PX = 4
# Its output channels: a place on the template, the log of that place's mean error along an axis, and
# the logits of the four classes at each of 2×2 places.
PLACE, LOG_ERROR, CLASS_LOGITS = slice(0, 3), 3, slice(4, 20)
FINDER_OUTPUTS = 20
PLACE_CENTRE_MM = np.array([0, 50, -10], np.float32)
PLACE_UNIT_MM = 50.0


def finder_network(layers: Layers, inputs: Any) -> Any:
    """From `finder_input` to `FINDER_OUTPUTS` channels, at a quarter of the size."""
    maps = inputs
    skipped = []
    for level, (_, depth) in enumerate(FINDER_LEVELS):
        maps = layers.relu(layers.convolve(f"down{level}", maps, stride=2))
        for index in range(depth):
            maps = layers.relu(maps + layers.convolve(f"residual{level}_{index}", maps))
        skipped.append(maps)
    for level in range(len(FINDER_LEVELS) - 2, 0, -1):
        maps = skipped[level] + layers.upsample(layers.convolve(f"narrow{level}", maps))
        maps = maps + layers.relu(layers.convolve(f"up{level}", maps))
    return layers.convolve("exit", maps)


def finder_input(image: np.ndarray) -> np.ndarray:
    """A grey image as (row, column, 2): its contrast over two sizes of neighbourhood, whatever the light."""
    log_level = cv2.log(image.astype(np.float32) + 8)
    channels = []
    for side_px in (9, 33):
        detail = log_level - _smoothed(log_level, side_px)
        channels.append(detail / np.sqrt(_smoothed(detail * detail, side_px) + 0.04**2))
    return cv2.merge(channels)


def _smoothed(image: np.ndarray, side_px: int) -> np.ndarray:
    return cv2.blur(cv2.blur(image, (side_px, side_px)), (side_px, side_px))


def trust_network(layers: Layers, features: Any) -> Any:
    """From each cell's motion features to the logit of half of each factor on its weight."""
    hidden = layers.relu(layers.convolve("entry", features))
    hidden = hidden + layers.relu(layers.convolve("near", hidden, dilation=2))
    hidden = hidden + layers.relu(layers.convolve("far", hidden, dilation=4))
    hidden = hidden + layers.pool("whole_face", hidden)
    hidden = hidden + layers.relu(layers.convolve("last", hidden))
    return layers.convolve("exit", hidden)


class CellTrust:
    """The trust network, in numpy, from the `arrays` named `network.*`."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._layers = NumpyLayers(arrays, "network.")

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(camera, row, column, feature) to factors, 0 to 2, on each cell's weights."""
        return 1 + np.tanh(trust_network(self._layers, features) / 2)
