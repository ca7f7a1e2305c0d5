"""Where each cell of the keyframe is now: by search to about a pixel, then by gradients."""

import numpy as np

from headforge.compiled import inlined, kernel

CELL_PX = 8
PATCH_PX = 16  # at half size
# The columns that `compare` returns. g is the keyframe's gradient, r the keyframe less the frame.
GXX, GXY, GYY, GX_R, GY_R, RESIDUAL, ENERGY, COUNT = range(8)
f32 = np.float32
unsigned = np.uint64
_MIDDLE = f32((CELL_PX - 1) / 2)


@kernel
def search(
    key: np.ndarray, frame: np.ndarray, cells: np.ndarray, flow_px: np.ndarray, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best-correlated flow of each (camera, row, column) cell, and that correlation.

    The pictures are half-size. The search covers `reach` of their pixels around `flow_px`.
    """
    side = 2 * reach + 1
    found_px, correlation = flow_px.copy(), np.zeros(len(cells))
    # Rows are laid end to end, so that one long loop, which vectorises, tries every shift.
    stride = side + PATCH_PX
    window, scores = np.zeros((stride + 1) * stride, f32), np.empty(side * stride, f32)
    patch = np.empty(PATCH_PX**2, f32)
    for index in range(len(cells)):
        camera = cells[index, 0]
        top = cells[index, 1] * CELL_PX // 2 + CELL_PX // 4 - PATCH_PX // 2
        left = cells[index, 2] * CELL_PX // 2 + CELL_PX // 4 - PATCH_PX // 2
        across, down = round(flow_px[index, 0] / 2) - reach, round(flow_px[index, 1] / 2) - reach
        _copy_square(key, camera, top, left, PATCH_PX, patch, f32(0))
        _copy_square(frame, camera, top + down, left + across, stride, window, f32(0))
        scores[:] = 0
        for first in range(0, PATCH_PX**2, 8):
            offset = unsigned(first // PATCH_PX * stride + first % PATCH_PX)
            for shift in range(unsigned(len(scores))):
                score = scores[shift]
                for tap in range(8):
                    score += patch[unsigned(first + tap)] * window[offset + shift + unsigned(tap)]
                scores[shift] = score
        best = 0
        for row, column in np.ndindex(side, side):
            if scores[row * stride + column] > scores[best]:
                best = row * stride + column
        row, column = divmod(best, stride)
        if 0 < row < side - 1 and 0 < column < side - 1:
            found_px[index, 0] = 2 * (across + column + _peak_offset(scores, best, 1))
            found_px[index, 1] = 2 * (down + row + _peak_offset(scores, best, stride))
            correlation[index] = scores[best] / (np.dot(patch, patch) + 1e-6)
    return found_px, correlation


@inlined
def _peak_offset(scores: np.ndarray, best: int, step: int) -> float:
    """The top of the parabola through a peak and its two neighbours."""
    before, after = scores[best - step], scores[best + step]
    return (after - before) / (4 * scores[best] - 2 * before - 2 * after + 1e-9)


@kernel
def warp(frame: np.ndarray, cells: np.ndarray, neighbours: np.ndarray, flow_px: np.ndarray) -> np.ndarray:
    """(cell, pixel): the frame where each pixel of the keyframe has gone. NaN marks what is not seen.

    Skin slopes away from the camera, so a cell also stretches, as its `neighbours`' flows tell.
    """
    side = CELL_PX + 2
    window, shifted = np.zeros(side * (side + 1), f32), np.empty(CELL_PX * side, f32)
    places = np.arange(CELL_PX * side)
    across, down = (places % side).astype(f32) - _MIDDLE, (places // side).astype(f32) - _MIDDLE
    warped = np.empty((len(cells), CELL_PX**2), f32)
    for cell in range(len(cells)):
        u_by_x, v_by_x = _flow_slope(flow_px, cell, neighbours[cell, 0], neighbours[cell, 1])
        u_by_y, v_by_y = _flow_slope(flow_px, cell, neighbours[cell, 2], neighbours[cell, 3])
        # The whole pixels are a copy. What remains is under a pixel, so it needs no gathering.
        whole_u, whole_v = round(flow_px[cell, 0]), round(flow_px[cell, 1])
        top, left = cells[cell, 1] * CELL_PX + whole_v - 1, cells[cell, 2] * CELL_PX + whole_u - 1
        _copy_square(frame, cells[cell, 0], top, left, side, window, f32(np.nan))
        rest_u, rest_v = f32(flow_px[cell, 0] - whole_u), f32(flow_px[cell, 1] - whole_v)
        for at in range(len(shifted)):
            u = rest_u + u_by_x * across[at] + u_by_y * down[at]
            v = rest_v + v_by_x * across[at] + v_by_y * down[at]
            middle, lower = at + side, at + 2 * side
            shifted[at] = _spline(
                _spline(window[at], window[at + 1], window[at + 2], u),
                _spline(window[middle], window[middle + 1], window[middle + 2], u),
                _spline(window[lower], window[lower + 1], window[lower + 2], u),
                v,
            )
        for row in range(CELL_PX):
            for column in range(CELL_PX):
                warped[cell, row * CELL_PX + column] = shifted[row * side + column]
    return warped


@inlined
def _spline(before: f32, here: f32, after: f32, offset: f32) -> f32:
    """The quadratic B-spline. It blurs a little, but unlike an interpolant it favours no whole pixel."""
    offset, bend = min(max(offset, f32(-1)), f32(1)), after + before - here - here
    return here + f32(0.125) * bend + f32(0.5) * offset * (after - before + offset * bend)


@inlined
def _copy_square(
    pictures: np.ndarray, camera: int, top: int, left: int, side: int, flat: np.ndarray, outside: f32
) -> None:
    _, height, width = pictures.shape
    if top < 0 or left < 0 or top + side > height or left + side > width:
        flat[: side * side] = outside
    for y in range(max(top, 0), min(top + side, height)):
        for x in range(max(left, 0), min(left + side, width)):
            # Unsigned indices spare numba's check for negative ones.
            flat[unsigned((y - top) * side + x - left)] = pictures[camera, unsigned(y), unsigned(x)]


@inlined
def _flow_slope(flow_px: np.ndarray, cell: int, before: int, after: int) -> tuple[f32, f32]:
    apart_px = CELL_PX * max((before != cell) + (after != cell), 1)
    across, down = flow_px[after, 0] - flow_px[before, 0], flow_px[after, 1] - flow_px[before, 1]
    return f32(across / apart_px), f32(down / apart_px)


@kernel
def compare(key: np.ndarray, gradient: np.ndarray, warped: np.ndarray) -> np.ndarray:
    """Each cell's sums for the Lucas–Kanade normal equations. All three are (..., cell, pixel)."""
    sums = np.empty((len(key), 8))
    for cell in range(len(key)):
        gxx = gxy = gyy = gx_r = gy_r = residual = energy = count = f32(0)
        for pixel in range(CELL_PX**2):
            then, now = key[cell, pixel], warped[cell, pixel]
            gx, gy = gradient[0, cell, pixel], gradient[1, cell, pixel]
            unseen = np.isnan(then + now + gx + gy)
            then, now = f32(0) if unseen else then, f32(0) if unseen else now
            gx, gy, r = f32(0) if unseen else gx, f32(0) if unseen else gy, then - now
            gxx, gxy, gyy = gxx + gx * gx, gxy + gx * gy, gyy + gy * gy
            gx_r, gy_r, count = gx_r + gx * r, gy_r + gy * r, count + f32(not unseen)
            residual, energy = residual + r * r, energy + now * now + then * then
        for place, total in enumerate((gxx, gxy, gyy, gx_r, gy_r, residual, energy, count)):
            sums[cell, place] = total
    return sums
