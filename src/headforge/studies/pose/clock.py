"""When each frame was filmed."""

from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.poses import read_times_s


class FrameClock:
    """From a file of `timestamps`, else from a rate, else unknown."""

    def __init__(self, rate_hz: float | None, timestamps: Path | None) -> None:
        if rate_hz is not None and not 0 < rate_hz < np.inf:
            raise InputError(f"--rate {rate_hz}: give the frames per second, above zero.")
        self._rate_hz, self._file = rate_hz, timestamps
        self._times_s = read_times_s(timestamps) if timestamps else None
        self.known = bool(rate_hz or timestamps)

    def require(self, purpose: str) -> None:
        if not self.known:
            raise InputError(f"{purpose} needs the frames' times. Give --rate or --timestamps.")

    def all_times_s(self, frames: int) -> np.ndarray:
        """The file's times, or else those of this many `frames`."""
        return np.arange(frames) / (self._rate_hz or np.nan) if self._times_s is None else self._times_s

    def require_count(self, frames: int) -> None:
        if self._times_s is not None and len(self._times_s) != frames:
            raise InputError(
                f"{self._file} has {len(self._times_s)} times for {frames} frames. "
                "Give one for each frame, dropped ones included."
            )
