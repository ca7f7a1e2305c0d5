"""Random grey patterns with the statistics of ordinary photographs, for clutter and clothes."""

import cv2
import numpy as np


def random_pattern(side_px: int, rng: np.random.Generator) -> np.ndarray:
    """A square of reflectances from 0 to 1: overlapping shapes of all sizes, under smooth mottling."""
    pattern = np.full((side_px, side_px), rng.integers(256), np.uint8)
    slant = rng.choice([0.0, rng.uniform(0, 90)])
    # Sizes follow a power law, as in the "dead leaves" model of natural images.
    sizes_px = side_px * 0.03 / rng.uniform(0.001, 1, rng.choice([4, 20, 120])) ** 0.6
    for size_px in np.sort(sizes_px)[::-1]:
        centre_px = rng.uniform(0, side_px, 2).tolist()
        sides_px = (size_px * np.exp(rng.normal(0.5, 0.9, 2))).tolist()
        level = int(rng.integers(256))
        if rng.uniform() < 0.3:
            cv2.ellipse(pattern, (centre_px, sides_px, rng.uniform(0, 180)), level, -1, cv2.LINE_AA)
        else:
            corners_px = cv2.boxPoints((centre_px, sides_px, slant + rng.normal(0, 4)))
            cv2.fillConvexPoly(pattern, corners_px.astype(np.int32), level, cv2.LINE_AA)
    mottling = rng.uniform(0, 0.4) * smooth_noise(side_px, 4, rng)
    mottling += rng.uniform(0, 0.5) ** 2 * smooth_noise(side_px, int(rng.integers(8, side_px // 2)), rng)
    return (np.square(pattern / np.float32(255)) * np.exp(mottling)).clip(0.004, 1)


def smooth_noise(side_px: int, knots: int, rng: np.random.Generator) -> np.ndarray:
    """A square of noise of about unit variance, interpolated between so many `knots` a side."""
    coarse = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(coarse, (side_px, side_px), interpolation=cv2.INTER_CUBIC)
