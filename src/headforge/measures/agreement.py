"""How well two measurements of one motion agree, and whether that could be chance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_TINY = 1e-12
_STILL = 1e-6  # mm or degrees: an axis that moves less has no correlation
# Squared z-scores. They are high because an offset and a frame were fitted to these same samples.
_RELATED_Z2 = 60.0
_BETTER_Z2 = 25.0
_PLAINLY_RELATED = 0.8  # a correlation that needs no test
_PLAINLY_WORSE = 0.7  # a ratio of two correlations that needs none
_NEGLIGIBLE_SHARE = 0.03  # of the motion's size


@dataclass(frozen=True, eq=False)
class Agreement:
    """Two measurements at the same times and in the same frame.

    Attributes
    ----------
    tracked, reference
        (n, 6) poses in mm and degrees, each about its own mean.
    """

    tracked: np.ndarray
    reference: np.ndarray

    @property
    def correlations(self) -> np.ndarray:
        """Pearson's r for each axis. It is NaN where either measurement is constant."""
        spreads = np.array([self.tracked.std(0), self.reference.std(0)])
        scales = np.where(spreads.min(0) > _STILL, spreads.prod(0), np.nan)
        return (self.tracked * self.reference).mean(0) / scales

    @property
    def rms_differences(self) -> np.ndarray:
        """For each axis, in mm and degrees."""
        return np.sqrt(np.square(self.reference - self.tracked).mean(0))

    @cached_property
    def correlation(self) -> float:
        """Of all six axes together. A millimetre counts as a degree."""
        scale = np.linalg.norm(self.tracked) * np.linalg.norm(self.reference)
        return float(np.vdot(self.tracked, self.reference) / (scale + _TINY))

    @property
    def evidence(self) -> float:
        """Grows with the correlation and with the number of samples, as a log likelihood ratio does."""
        return float(-len(self.tracked) * np.log1p(-(np.clip(self.correlation, 0, 1 - _TINY) ** 2)))

    @property
    def is_related(self) -> bool:
        """Whether the correlation is more than two unrelated motions would show."""
        explained = self.correlation**2 * np.square(self.reference).sum()
        is_significant = self.correlation > 0 and explained > _RELATED_Z2 * self._chance_variance
        return bool(is_significant or self.correlation >= _PLAINLY_RELATED)

    def is_clearly_better(self, other: Agreement, tolerance: float = 0.0) -> bool:
        """Whether this leaves less unexplained than `other`, by more than chance and `tolerance`.

        Parameters
        ----------
        other
            The same measurements, at another offset or in another frame.
        tolerance
            The RMS improvement, in mm and degrees, that errors of the tracker alone could bring about.
        """
        if other.correlation < _PLAINLY_WORSE * self.correlation:
            return True
        gain = np.square(other.rms_differences).mean() - np.square(self.rms_differences).mean()
        least_rms = max(tolerance, _NEGLIGIBLE_SHARE * self.tracked.std())
        is_significant = gain * self.tracked.size > _BETTER_Z2 * self._chance_variance
        return bool(is_significant and gain > least_rms**2)

    def reference_noise(self, tracked_sd: np.ndarray) -> np.ndarray:
        """The standard deviation of the reference's white noise on each axis, in mm and degrees.

        Second differences remove slow errors, which could be either instrument's. What is left is the noise
        of both, and the reference's part is that which covaries with the reference itself.

        Parameters
        ----------
        tracked_sd
            (6,) standard deviations of the tracker's own error, which limit its part.
        """
        # Second differences have six times the variance of the white noise in them.
        reference = np.diff(self.reference, 2, axis=0) / np.sqrt(6)
        differences = reference - np.diff(self.tracked, 2, axis=0) / np.sqrt(6)
        of_both = np.square(differences).mean(0)
        least = (of_both - np.square(tracked_sd)).clip(0)
        return np.sqrt((reference * differences).mean(0).clip(least, of_both))

    @cached_property
    def _chance_variance(self) -> float:
        """The sum of squares that the tracked motion would explain by chance (Bartlett's formula).

        It is the residual's variance if that is white, and more if it is as smooth as the motion.
        """
        size = np.square(self.tracked).sum() + _TINY
        residuals = self.reference - self.tracked * np.vdot(self.tracked, self.reference) / size
        count = len(residuals)
        spectra = np.abs(np.fft.fft([self.tracked, residuals], 2 * count, axis=1)) ** 2
        return float(spectra.prod(0).mean(0).sum() / (count * size))
