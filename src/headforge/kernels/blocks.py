"""Arrays of blocks: each holds some quantities for WIDTH lanes, one register after another."""

import numpy as np

from headforge.compiled import inlined
from headforge.kernels.lanes import WIDTH, Real, load, store
from headforge.kernels.vectors import Vector

_CACHE_LINE = 16  # in float32


def offsets(*registers: int) -> list[int]:
    """Where quantities of so many registers each start in a block, and then the block's size."""
    return (WIDTH * np.cumsum([0, *registers])).tolist()


def zero_blocks(count: int, size: int) -> np.ndarray:
    """Aligned, so that no register straddles two cache lines."""
    memory = np.zeros(count * size + _CACHE_LINE, np.float32)
    first = -(memory.ctypes.data // memory.itemsize) % _CACHE_LINE
    return memory[first : first + count * size].reshape(count, size)


@inlined
def load_vector(array: np.ndarray, index: int, apart: int = WIDTH) -> Vector:
    return load(array, index), load(array, index + apart), load(array, index + 2 * apart)


@inlined
def store_vector(array: np.ndarray, index: int, value: Vector, apart: int = WIDTH) -> None:
    store(array, index, value[0])
    store(array, index + apart, value[1])
    store(array, index + 2 * apart, value[2])


@inlined
def load_three_vectors(array: np.ndarray, index: int) -> tuple[Vector, Vector, Vector]:
    return (
        load_vector(array, index),
        load_vector(array, index + 3 * WIDTH),
        load_vector(array, index + 6 * WIDTH),
    )


@inlined
def load_four(array: np.ndarray, index: int) -> tuple[Real, Real, Real, Real]:
    return (*load_vector(array, index), load(array, index + 3 * WIDTH))


@inlined
def load_five(array: np.ndarray, index: int) -> tuple[Real, ...]:
    return (*load_four(array, index), load(array, index + 4 * WIDTH))


@inlined
def store_all(array: np.ndarray, index: int, values: tuple[Real, ...]) -> None:
    for place in range(len(values)):
        store(array, index + place * WIDTH, values[place])
