"""From a cell's sums to its plain statistical weight, and to what the network sees."""

import math

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.studies.pose.tracking.matching import (
    CELL_PX,
    COUNT,
    ENERGY,
    GX_R,
    GXX,
    GXY,
    GY_R,
    GYY,
    RESIDUAL,
)

FEATURES = (
    "seen share", "weight", "contrast", "stretch", "skew", "miss x", "miss y", "miss along flow",
    "residual", "correlation", "correlation unmoved", "flow", "shading", "noise",
)  # fmt: skip
_PIXELS_PER_SAMPLE = 5.0  # blurring makes neighbours share their noise
_MODEL_ERROR_PX = 0.08  # a cell does not quite move as a point
_OUTLIER_CHI_SQUARED = 6.0


def noise_variance(sums: np.ndarray) -> float:
    """Of a pixel's residual, where the fit is ordinary."""
    each = _mean_residuals(sums)
    if not len(each):
        return 0.01
    each.partition(middle := len(each) // 2)  # np.median is slow to call, and slower to compile
    return 0.01 + (each[middle] + each[: middle + len(each) % 2].max()) / 2


@kernel
def _mean_residuals(sums: np.ndarray) -> np.ndarray:
    """Of the cells that are seen."""
    each, count = np.empty(len(sums)), 0
    for cell in range(len(sums)):
        if sums[cell, COUNT] > 0:
            each[count], count = sums[cell, RESIDUAL] / sums[cell, COUNT], count + 1
    return each[:count]


@kernel
def mean_correlation(sums: np.ndarray, cells: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Over each camera's cells, weighted by their `contrasts`. One that is out of sight counts as zero.

    Unweighted, smooth skin would decide it, where there is only noise to correlate.
    """
    totals, counts = np.zeros(cells[-1, 0] + 1), np.zeros(cells[-1, 0] + 1)
    for cell in range(len(sums)):
        correlation = (sums[cell, ENERGY] - sums[cell, RESIDUAL]) / (sums[cell, ENERGY] + 1e-9)
        totals[cells[cell, 0]] += contrasts[cell] * correlation
        counts[cells[cell, 0]] += contrasts[cell]
    return totals / counts


@inlined
def _miss_px(sums: np.ndarray, cell: int, noise: float) -> tuple[float, float]:
    """The flow that remains, H⁻¹b, held towards zero where there is no texture."""
    damping = _PIXELS_PER_SAMPLE * noise
    xx, xy, yy = sums[cell, GXX] + damping, sums[cell, GXY], sums[cell, GYY] + damping
    bx, by, determinant = sums[cell, GX_R], sums[cell, GY_R], xx * yy - xy * xy
    return (yy * bx - xy * by) / determinant, (xx * by - xy * bx) / determinant


@kernel
def measured_flow_px(sums: np.ndarray, noise: float, flow_px: np.ndarray) -> np.ndarray:
    """Each cell's own flow; NaN unless it is wholly seen and matches well."""
    measured = np.full_like(flow_px, np.nan)
    for cell in range(len(sums)):
        if sums[cell, COUNT] == CELL_PX**2 and sums[cell, RESIDUAL] < 0.4 * sums[cell, ENERGY]:
            x, y = _miss_px(sums, cell, noise)
            measured[cell, 0], measured[cell, 1] = flow_px[cell, 0] + x, flow_px[cell, 1] + y
    return measured


@kernel
def plain_weights(sums: np.ndarray, noise: float) -> np.ndarray:
    """What scales a cell's H into the inverse covariance of its flow, with Cauchy's cure for outliers."""
    weights = np.empty(len(sums))
    for cell in range(len(sums)):
        variance = (noise + sums[cell, RESIDUAL] / max(sums[cell, COUNT], 1)) / 2
        weight = 1 / (
            _PIXELS_PER_SAMPLE * variance + _MODEL_ERROR_PX**2 * (sums[cell, GXX] + sums[cell, GYY])
        )
        x, y = _miss_px(sums, cell, noise)
        chi_squared = weight * (x * sums[cell, GX_R] + y * sums[cell, GY_R])
        weights[cell] = weight / (1 + chi_squared / _OUTLIER_CHI_SQUARED)
    return weights


@kernel
def cell_features(
    sums: np.ndarray,
    unmoved: np.ndarray,
    noise: float,
    weights: np.ndarray,
    flow_px: np.ndarray,
    shading: np.ndarray,
) -> np.ndarray:
    """(cell, feature), each of about unit size."""
    features = np.empty((len(sums), len(FEATURES)), np.float32)
    for cell in range(len(sums)):
        count, energy = max(sums[cell, COUNT], 1), sums[cell, ENERGY] + noise
        contrast = sums[cell, GXX] + sums[cell, GYY] + noise
        x, y = _miss_px(sums, cell, noise)
        flow = math.sqrt(flow_px[cell, 0] ** 2 + flow_px[cell, 1] ** 2)
        values = (
            sums[cell, COUNT] / CELL_PX**2,
            math.log1p(weights[cell] * contrast) / 2 - 1,
            math.log1p(contrast / (count * noise)),
            (sums[cell, GXX] - sums[cell, GYY]) / contrast,
            2 * sums[cell, GXY] / contrast,
            _squash(6 * x),
            _squash(6 * y),
            _squash(6 * (x * flow_px[cell, 0] + y * flow_px[cell, 1]) / (flow + 0.05)),
            math.log(0.2 + sums[cell, RESIDUAL] / (count * noise)),
            1 - 2 * sums[cell, RESIDUAL] / energy,
            max(1 - unmoved[cell, RESIDUAL] / (unmoved[cell, ENERGY] + noise), -1.0),
            math.log(0.1 + flow) / 2,
            3 * (shading[cell] - 1),
            math.log(noise) / 2,
        )
        for place, value in enumerate(values):
            features[cell, place] = value
    return features


@inlined
def _squash(value: float) -> float:
    return value / (1 + abs(value) / 4)
