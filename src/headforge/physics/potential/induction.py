"""A coil's primary field, −∂A/∂t, in V/m at 1 A/µs. It is tabulated once, in the coil's own frame.

The table's lines crowd near the coil: a place x lies at u = x / (1 + |x| / L).
"""

import math
from functools import cached_property

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.geometry.coil import Coil
from headforge.kernels.lanes import WIDTH, Real, load, store
from headforge.kernels.vectors import Vector, add_scaled, dot, row, scale

_STEP_MM = 2.5  # in u
_ACROSS_L_MM, _DOWN_L_MM = 180.0, 90.0
_ASIDE, _BEHIND, _AHEAD = 50, 22, 30  # steps: to 409, 141 and 450 mm
_BLOCK = 512  # points
_CORE_MM2 = np.float32(0.25)  # keeps the field finite on a wire


def primary_field(coil: Coil, points_mm: np.ndarray) -> np.ndarray:
    """Summed over the coil's elements, at (point, 3) places in its frame."""
    dipoles, segments = (np.ascontiguousarray(rows.T, np.float32) for rows in (coil.dipoles, coil.segments))
    return np.float32(-1e-7 * 1e6) * _sum_elements(dipoles, segments, points_mm.astype(np.float32))


class Inductor:
    def __init__(self, coil: Coil) -> None:
        across = np.arange(-_ASIDE, _ASIDE + 1)
        down = np.arange(-_BEHIND, _AHEAD + 1)
        lines_mm = [
            _STEP_MM * steps / (1 - _STEP_MM * np.abs(steps) / scale_mm)
            for steps, scale_mm in ((across, _ACROSS_L_MM), (across, _ACROSS_L_MM), (down, _DOWN_L_MM))
        ]
        points_mm = np.stack(np.meshgrid(*lines_mm, indexing="ij"), -1)
        self.table = primary_field(coil, points_mm.reshape(-1, 3)).reshape(points_mm.shape)
        # Four numbers a place, and room for the last register.
        self._padded = np.pad(self.table, ((0, 1), (0, 0), (0, 0), (0, 1)))

    def fill(self, to_coils: np.ndarray, points_mm: np.ndarray, fields: np.ndarray) -> None:
        """`fields` is (point, 3, placement), in the axes that `to_coils` map from."""
        _interpolate(
            self._padded, to_coils.astype(np.float32), points_mm.astype(np.float32, copy=False), fields
        )

    @cached_property
    def is_figure_of_eight(self) -> bool:
        """Whether a mirror along x or y changes only the field's signs. Half a turn then reverses it."""
        near = self.table[25:-25, 25:-25, _BEHIND + 4 :]
        mirrored = near[::-1] * [-1, 1, 1], near[:, ::-1] * [-1, 1, -1]
        return all(np.linalg.norm(one - near) < 0.03 * np.linalg.norm(near) for one in mirrored)


@kernel
def _sum_elements(dipoles: np.ndarray, segments: np.ndarray, points: np.ndarray) -> np.ndarray:
    """4πA/μ₀ = Σ m × r / r³ + Σ dl / r."""
    fields = np.empty_like(points)
    for point in range(len(points)):
        x = y = z = along_x = along_y = along_z = np.float32(0)
        for own in range(dipoles.shape[1]):
            rx, ry = points[point, 0] - dipoles[0, own], points[point, 1] - dipoles[1, own]
            rz = points[point, 2] - dipoles[2, own]
            square = rx * rx + ry * ry + rz * rz + _CORE_MM2
            falloff = np.float32(1e6) / (square * math.sqrt(square))
            x += falloff * (dipoles[4, own] * rz - dipoles[5, own] * ry)
            y += falloff * (dipoles[5, own] * rx - dipoles[3, own] * rz)
            z += falloff * (dipoles[3, own] * ry - dipoles[4, own] * rx)
        for own in range(segments.shape[1]):
            rx, ry = points[point, 0] - segments[0, own], points[point, 1] - segments[1, own]
            rz = points[point, 2] - segments[2, own]
            falloff = np.float32(1) / math.sqrt(rx * rx + ry * ry + rz * rz + _CORE_MM2)
            along_x += falloff * segments[3, own]
            along_y += falloff * segments[4, own]
            along_z += falloff * segments[5, own]
        fields[point, 0], fields[point, 1], fields[point, 2] = x + along_x, y + along_y, z + along_z
    return fields


@inlined
def _index(place_mm: float, scale_mm: float, behind: int, ahead: int) -> Real:
    steps = place_mm / (np.float32(_STEP_MM) + abs(place_mm) * np.float32(_STEP_MM / scale_mm))
    return min(max(steps + np.float32(behind), np.float32(0)), np.float32(behind + ahead - 0.001))


@kernel
def _interpolate(table: np.ndarray, to_coils: np.ndarray, points: np.ndarray, fields: np.ndarray) -> None:
    """A register holds two neighbours along z. The places' indices come first, in a loop that vectorises."""
    places, indices = np.empty((3, _BLOCK), np.float32), np.empty((3, _BLOCK), np.float32)
    pairs = np.empty((_BLOCK, WIDTH), np.float32)
    y_stride, x_stride = 4 * table.shape[2], 4 * table.shape[2] * table.shape[1]
    for first in range(0, len(points), _BLOCK):
        count = min(_BLOCK, len(points) - first)
        for own in range(count):
            places[0, own], places[1, own], places[2, own] = row(points, first + own)
        for lane in range(len(to_coils)):
            x_axis, y_axis, z_axis, shift = _rows(to_coils[lane])
            for own in range(count):
                point = places[0, own], places[1, own], places[2, own]
                indices[0, own] = _index(dot(x_axis, point) + shift[0], _ACROSS_L_MM, _ASIDE, _ASIDE)
                indices[1, own] = _index(dot(y_axis, point) + shift[1], _ACROSS_L_MM, _ASIDE, _ASIDE)
                indices[2, own] = _index(dot(z_axis, point) + shift[2], _DOWN_L_MM, _BEHIND, _AHEAD)
            for own in range(count):
                i, j, k = int(indices[0, own]), int(indices[1, own]), int(indices[2, own])
                at = i * x_stride + j * y_stride + 4 * k
                u = indices[0, own] - np.float32(i)
                v = indices[1, own] - np.float32(j)
                low = _between(load(table, at), load(table, at + y_stride), v)
                high = _between(load(table, at + x_stride), load(table, at + x_stride + y_stride), v)
                store(pairs, own * WIDTH, _between(low, high, u))
            for own in range(count):
                w = indices[2, own] - np.float32(int(indices[2, own]))
                field = scale(_between(pairs[own, 0], pairs[own, 4], w), x_axis)
                field = add_scaled(field, _between(pairs[own, 1], pairs[own, 5], w), y_axis)
                field = add_scaled(field, _between(pairs[own, 2], pairs[own, 6], w), z_axis)
                for axis in range(3):
                    fields[first + own, axis, lane] = field[axis]


@inlined
def _between(one: Real, other: Real, share: float) -> Real:
    return one + share * (other - one)


@inlined
def _rows(m: np.ndarray) -> tuple[Vector, Vector, Vector, Vector]:
    """Of a rigid matrix, and then its shift. They stay in float32."""
    return (
        (m[0, 0], m[0, 1], m[0, 2]),
        (m[1, 0], m[1, 1], m[1, 2]),
        (m[2, 0], m[2, 1], m[2, 2]),
        (m[0, 3], m[1, 3], m[2, 3]),
    )
