"""Running a small convolutional network without torch, so that a command need not wait for it to load.

A network's architecture is a function of `Layers`, written once. `NumpyLayers` runs it on stored weights,
and `learning.torch_layers` trains it.
"""

import math
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from headforge.kernels.convolution import PIXELS_AT_ONCE, convolve_patches
from headforge.kernels.lanes import WIDTH


class Layers(Protocol):
    """The operations on batches of feature maps. Layers with weights are found by name."""

    def convolve(self, name: str, maps: Any, *, stride: int = 1, dilation: int = 1) -> Any:
        """A convolution with an odd kernel, padded with zeros to keep the size."""

    def pool(self, name: str, maps: Any) -> Any:
        """A linear layer on each image's mean features, as a map of one pixel."""

    def relu(self, maps: Any) -> Any:
        """The positive part."""

    def upsample(self, maps: Any) -> Any:
        """Twice the size, by repeating each pixel."""


class NumpyLayers:
    """`Layers` on (image, row, column, channel) arrays, from the `arrays` whose names start with `prefix`."""

    def __init__(self, arrays: dict[str, np.ndarray], prefix: str) -> None:
        self._arrays = {
            name.removeprefix(prefix): values.astype(np.float32)
            for name, values in arrays.items()
            if name.startswith(prefix)
        }
        self._blocks: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def convolve(self, name: str, maps: np.ndarray, *, stride: int = 1, dilation: int = 1) -> np.ndarray:
        outputs, _, side, _ = self._arrays[f"{name}.weight"].shape
        images, rows, columns, channels = maps.shape
        margin = dilation * (side // 2)
        padded = np.zeros((images, rows + 2 * margin, columns + 2 * margin, channels), np.float32)
        padded[:, margin : margin + rows, margin : margin + columns] = maps
        corners, offsets = _patch_indices(padded.shape, side, stride, dilation)
        result = convolve_patches(padded.ravel(), corners, offsets, *self._in_blocks(name))
        shape = (images, -(-rows // stride), -(-columns // stride))
        return result[: math.prod(shape)].reshape(*shape, -1)[..., :outputs]

    def _in_blocks(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A layer's weights and bias, as `convolve_patches` takes them."""
        if name not in self._blocks:
            weight = self._arrays[f"{name}.weight"]
            spare = (0, -len(weight) % WIDTH)
            by_patch = np.pad(weight.transpose(0, 2, 3, 1).reshape(len(weight), -1), [spare, (0, 0)])
            blocks = by_patch.reshape(-1, WIDTH, by_patch.shape[1]).swapaxes(1, 2)
            self._blocks[name] = (np.ascontiguousarray(blocks), np.pad(self._arrays[f"{name}.bias"], spare))
        return self._blocks[name]

    def pool(self, name: str, maps: np.ndarray) -> np.ndarray:
        means = np.einsum("irck->ik", maps) / (maps.shape[1] * maps.shape[2])
        return (means @ self._arrays[f"{name}.weight"].T + self._arrays[f"{name}.bias"])[:, None, None]

    def relu(self, maps: np.ndarray) -> np.ndarray:
        return np.maximum(maps, 0)

    def upsample(self, maps: np.ndarray) -> np.ndarray:
        return maps.repeat(2, 1).repeat(2, 2)


@lru_cache(maxsize=64)
def _patch_indices(
    shape: tuple[int, ...], side: int, stride: int, dilation: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `corners` and `offsets` of `convolve_patches`, for padded images of this `shape`."""
    images, rows, columns, channels = shape
    reach = dilation * (side - 1)
    pixels = channels * np.arange(images * rows * columns, dtype=np.uint64).reshape(images, rows, columns)
    corners = pixels[:, : rows - reach : stride, : columns - reach : stride].ravel()
    taps = pixels[0, : reach + 1 : dilation, : reach + 1 : dilation, None]
    offsets = (taps + np.arange(channels, dtype=np.uint64)).ravel()
    return np.pad(corners, (0, -len(corners) % PIXELS_AT_ONCE)), offsets
