"""Where each cell of the keyframe is now: by search to about a pixel, then by gradients."""

import numpy as np

from headforge.compiled import kernel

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
    _, height, width = key.shape
    side = 2 * reach + 1
    found_px, correlation = flow_px.copy(), np.zeros(len(cells))
    # Rows are laid end to end, so that one long loop, which vectorises, tries every shift.
    stride = side + PATCH_PX
    window, scores = np.empty((stride + 1) * stride, f32), np.empty(side * stride, f32)
    for index in range(len(cells)):
        camera = cells[index, 0]
        top = cells[index, 1] * CELL_PX // 2 + CELL_PX // 4 - PATCH_PX // 2
        left = cells[index, 2] * CELL_PX // 2 + CELL_PX // 4 - PATCH_PX // 2
        across, down = round(flow_px[index, 0] / 2) - reach, round(flow_px[index, 1] / 2) - reach
        window[:], scores[:], energy = 0, 0, 1e-6
        for y in range(max(top + down, 0), min(top + down + stride, height)):
            for x in range(max(left + across, 0), min(left + across + stride, width)):
                window[(y - top - down) * stride + x - left - across] = frame[camera, y, x]
        for y in range(max(top, 0), min(top + PATCH_PX, height)):
            for x in range(max(left, 0), min(left + PATCH_PX, width)):
                level, offset = key[camera, y, x], unsigned((y - top) * stride + x - left)
                energy += level * level
                for shift in range(unsigned(len(scores))):
                    scores[shift] += level * window[offset + shift]
        best = 0
        for row, column in np.ndindex(side, side):
            if scores[row * stride + column] > scores[best]:
                best = row * stride + column
        row, column = divmod(best, stride)
        if 0 < row < side - 1 and 0 < column < side - 1:
            found_px[index, 0] = 2 * (across + column + _peak_offset(scores, best, 1))
            found_px[index, 1] = 2 * (down + row + _peak_offset(scores, best, stride))
            correlation[index] = scores[best] / energy
    return found_px, correlation


@kernel
def _peak_offset(scores: np.ndarray, best: int, step: int) -> float:
    """The top of the parabola through a peak and its two neighbours."""
    before, after = scores[best - step], scores[best + step]
    return (after - before) / (4 * scores[best] - 2 * before - 2 * after + 1e-9)


@kernel
def warp(
    frame: np.ndarray, cells: np.ndarray, neighbours: np.ndarray, flow_px: np.ndarray
) -> np.ndarray:
    """(cell, pixel): the frame where each pixel of the keyframe has gone. NaN marks what is not seen.

    Skin slopes away from the camera, so a cell also stretches, as its `neighbours`' flows tell.
    """
    _, height, width = frame.shape
    pixels, warped = frame.ravel(), np.full((len(cells), CELL_PX**2), np.nan, f32)
    for cell in range(len(cells)):
        u_by_x, v_by_x = _flow_slope(flow_px, cell, neighbours[cell, 0], neighbours[cell, 1])
        u_by_y, v_by_y = _flow_slope(flow_px, cell, neighbours[cell, 2], neighbours[cell, 3])
        centre_x = f32(cells[cell, 2] * CELL_PX + _MIDDLE + flow_px[cell, 0])
        centre_y = f32(cells[cell, 1] * CELL_PX + _MIDDLE + flow_px[cell, 1])
        first = cells[cell, 0] * height * width
        for pixel in range(CELL_PX**2):
            down, across = f32(pixel // CELL_PX) - _MIDDLE, f32(pixel % CELL_PX) - _MIDDLE
            x = centre_x + across + u_by_x * across + u_by_y * down
            y = centre_y + down + v_by_x * across + v_by_y * down
            if 0 <= x < width - 1 and 0 <= y < height - 1:
                left, top = np.int32(x), np.int32(y)
                # Unsigned indices spare numba's check for negative ones.
                above, one = unsigned(first + top * width + left), unsigned(1)
                below, share = above + unsigned(width), x - f32(left)
                upper = pixels[above] + share * (pixels[above + one] - pixels[above])
                lower = pixels[below] + share * (pixels[below + one] - pixels[below])
                warped[cell, pixel] = upper + (y - f32(top)) * (lower - upper)
    return warped


@kernel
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
