"""What an `anyrig` model holds, ready to run."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from headforge.errors import InputError
from headforge.formats.calibration import Calibration, guess_calibration
from headforge.geometry.camera import Camera
from headforge.studies.pose.tracking.aligner import Trust
from headforge.studies.pose.tracking.finder import HeadFinder
from headforge.studies.pose.tracking.networks import CellTrust


@dataclass(frozen=True)
class AdaptedRig:
    """The calibration that a model was given when it was adapted, and what it made of it."""

    stated: Calibration
    refined: Calibration

    def to_stored(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_stored(cls, values: dict[str, Any]) -> Self:
        def calibration(stored: dict[str, Any]) -> Calibration:
            cameras = list(map(Camera.from_dict, stored["cameras"]))
            return Calibration(cameras, stored["known"], stored["is_metric"])

        return cls(calibration(values["stated"]), calibration(values["refined"]))


@dataclass(frozen=True, eq=False)
class FoundModel:
    finder: HeadFinder
    trust: Trust | None
    interval_factors: np.ndarray  # on an estimate's cues: their sum is the square of a 95% half-width
    rig: AdaptedRig | None = None

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], fitted: dict[str, Any]) -> Self:
        rig = AdaptedRig.from_stored(fitted["rig"]) if "rig" in fitted else None
        return cls(HeadFinder(arrays), CellTrust(arrays), np.array(fitted["intervals"]), rig)

    def calibration_for(self, given: Calibration | None, sizes_px: list[tuple[int, int]]) -> Calibration:
        """The `given` one, unless the model was adapted to it, or there is none. Sizes are as filmed."""
        if self.rig is None:
            return given or guess_calibration(sizes_px)
        stated = self.rig.stated
        if given is None and len(sizes_px) != len(stated.cameras):
            raise InputError(
                f"The model was adapted to {len(stated.cameras)} cameras, not {len(sizes_px)}. "
                "Give these cameras' --calibration, or use the shipped model."
            )
        if given is None or given.is_close_to(stated):
            return self.rig.refined.resized(sizes_px)
        return given
