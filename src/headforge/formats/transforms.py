"""A rigid transform as a text file: four rows of four numbers, in millimetres."""

from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.tables import read_table, write_table
from headforge.measures.frames import rigid_matrix


def read_transform(path: Path) -> np.ndarray:
    table = read_table(path)
    matrix = np.stack([table.numbers(column) for column in range(4)], 1)
    is_affine = len(matrix) == 3 or (len(matrix) == 4 and np.allclose(matrix[3], [0, 0, 0, 1]))
    if not is_affine or any(table.rows[0][4:]) or np.isnan(matrix).any():
        raise InputError(f"{path} must hold a 4×4 matrix whose last row is 0 0 0 1.")
    left, stretches, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(stretches - 1).max() > 0.01 or np.linalg.det(matrix[:3, :3]) < 0:
        raise InputError(f"{path} scales, shears or mirrors. It must only turn and shift, in millimetres.")
    return rigid_matrix(left @ right, matrix[:3, 3])


def write_transform(path: Path, matrix: np.ndarray) -> None:
    write_table(path, list(matrix.T), separator=" ")
