"""A head rotation: (frame, 3) angular velocities in rad/s, about x forward, y left and z up."""

import numpy as np

FRAME_S = 0.001
MIRRORED_SPIN = np.array([-1.0, 1.0, -1.0])  # as a mirror in the midsagittal plane shows it
_ONSET_SHARE, _LEAD_FRAMES = 0.1, 8


def peak_speed(spin: np.ndarray) -> float:
    return float(np.linalg.norm(spin, axis=-1).max())


def spin_up(spin: np.ndarray) -> np.ndarray:
    """rad/s², by backward differences: no frame knows of a later one."""
    return np.diff(spin, axis=-2, prepend=spin[..., :1, :]) / FRAME_S


def points_backwards(spin: np.ndarray) -> bool:
    """Whether the axis's azimuth, at the peak speed, passes 90°."""
    return bool(spin[np.linalg.norm(spin, axis=1).argmax(), 0] < 0)


def onset_of(spin: np.ndarray) -> int:
    """A few frames before the speed has changed by a tenth of all that it will."""
    change = np.linalg.norm(spin - spin[0], axis=1)
    return max(int(np.argmax(change >= _ONSET_SHARE * change.max())) - _LEAD_FRAMES, 0)


def shifted(spin: np.ndarray, onset: int, frames: int) -> np.ndarray:
    """With the impact starting at frame `onset`, and the edges repeated."""
    return spin[(np.arange(frames) - onset + onset_of(spin)).clip(0, len(spin) - 1)]
