"""A direct convolution on SIMD lanes, which spares narrow layers the copying of their patches."""

import numpy as np

from headforge.compiled import kernel
from headforge.kernels.lanes import WIDTH, load, store

PIXELS_AT_ONCE = 8  # enough independent sums to hide the latency of a multiply-add


@kernel
def convolve_patches(
    values: np.ndarray, corners: np.ndarray, offsets: np.ndarray, weights: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """The (patch, output) products of patches of an image with a layer's weights.

    Parameters
    ----------
    values
        The padded images, flat and float32.
    corners
        Each patch's first index in `values`, unsigned. Their number is a multiple of `PIXELS_AT_ONCE`.
    offsets
        Each value of a patch, as an unsigned distance from its corner.
    weights
        (block of outputs, offset, `WIDTH`), float32.
    bias
        (output,), float32.
    """
    outputs = len(bias)
    result = np.empty((len(corners), outputs), np.float32)
    for block in range(len(weights)):
        for first in range(0, len(corners), PIXELS_AT_ONCE):
            at0, at1, at2, at3, at4, at5, at6, at7 = corners[first : first + PIXELS_AT_ONCE]
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = load(bias, block * WIDTH)
            for index in range(len(offsets)):
                weight = load(weights, (block * len(offsets) + index) * WIDTH)
                offset = offsets[index]
                sum0 += weight * values[at0 + offset]
                sum1 += weight * values[at1 + offset]
                sum2 += weight * values[at2 + offset]
                sum3 += weight * values[at3 + offset]
                sum4 += weight * values[at4 + offset]
                sum5 += weight * values[at5 + offset]
                sum6 += weight * values[at6 + offset]
                sum7 += weight * values[at7 + offset]
            for pixel, total in enumerate((sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7)):
                store(result, (first + pixel) * outputs + block * WIDTH, total)
    return result
