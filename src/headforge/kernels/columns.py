"""Vectors that hold one problem, as a flat float32 array, or WIDTH of them side by side as lanes."""

import numpy as np

from headforge.compiled import inlined
from headforge.kernels.blocks import zero_blocks
from headforge.kernels.lanes import WIDTH, Real, load, store


def zero_columns(rows: int, problems: int) -> np.ndarray:
    return np.zeros(rows, np.float32) if problems == 1 else zero_blocks(rows, WIDTH)


@inlined
def take(vector: np.ndarray, index: int) -> Real:
    if vector.ndim == 1:
        return vector[index]
    return load(vector, index * WIDTH)


@inlined
def place(vector: np.ndarray, index: int, value: Real) -> None:
    if vector.ndim == 1:
        vector[index] = value
    else:
        store(vector, index * WIDTH, value)
