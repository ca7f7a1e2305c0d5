"""Running a small convolutional network in numpy, so that a command need not wait for torch to load.

A network's architecture is a function of `Layers`, written once. `NumpyLayers` runs it on stored weights,
and `learning.torch_layers` trains it.
"""

from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided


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
        self._arrays = {}
        for name, values in arrays.items():
            if name.startswith(prefix):
                # From the order that torch keeps to that of a patch: (row, column, input, output).
                ordered = values.transpose(2, 3, 1, 0) if values.ndim == 4 else values.T
                self._arrays[name.removeprefix(prefix)] = np.ascontiguousarray(ordered, np.float32)

    def convolve(self, name: str, maps: np.ndarray, *, stride: int = 1, dilation: int = 1) -> np.ndarray:
        weight = self._arrays[f"{name}.weight"]
        side = len(weight)
        images, rows, columns, channels = maps.shape
        margin = dilation * (side // 2)
        padded = np.zeros((images, rows + 2 * margin, columns + 2 * margin, channels), np.float32)
        padded[:, margin : margin + rows, margin : margin + columns] = maps

        shape = (images, -(-rows // stride), -(-columns // stride))
        image_step, row_step, column_step, channel_step = padded.strides
        between_patches = (image_step, stride * row_step, stride * column_step)
        within_patch = (dilation * row_step, dilation * column_step, channel_step)
        patches = as_strided(padded, (*shape, side, side, channels), (*between_patches, *within_patch))
        flat_weight = weight.reshape(-1, weight.shape[-1])
        result = patches.reshape(-1, len(flat_weight)) @ flat_weight
        result += self._arrays[f"{name}.bias"]
        return result.reshape(*shape, -1)

    def pool(self, name: str, maps: np.ndarray) -> np.ndarray:
        means = np.einsum("irck->ik", maps) / (maps.shape[1] * maps.shape[2])
        return (means @ self._arrays[f"{name}.weight"] + self._arrays[f"{name}.bias"])[:, None, None]

    def relu(self, maps: np.ndarray) -> np.ndarray:
        return np.maximum(maps, 0)

    def upsample(self, maps: np.ndarray) -> np.ndarray:
        return maps.repeat(2, 1).repeat(2, 2)
