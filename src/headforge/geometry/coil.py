"""A stimulating coil, in its own frame: y along the handle's prolongation, and z into the head."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from headforge.files import content_key


def _none() -> np.ndarray:
    return np.zeros((0, 6))


@dataclass(frozen=True, eq=False, kw_only=True)
class Coil:
    """Each row is a place in mm, and then a strength for each ampere."""

    dipoles: np.ndarray = field(default_factory=_none)  # the moment, in m²
    segments: np.ndarray = field(
        default_factory=_none
    )  # of wire: its run in mm, times its share of the current

    @property
    def points_mm(self) -> np.ndarray:
        return np.concatenate([self.dipoles, self.segments])[:, :3]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Coil) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def key(self) -> str:
        """Equal on any machine, whatever its sines' last digits."""
        return content_key([(self.dipoles * 1e6).round(2).tolist(), (self.segments.round(4) + 0.0).tolist()])
