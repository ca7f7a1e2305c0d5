"""What an instrumented head would record."""

from dataclasses import dataclass, field, fields

import numpy as np

from headforge.measures.criteria import GRAVITY_M_S2, bric, hic
from headforge.physics.solid.collision import Collision
from headforge.physics.solid.frame import PLACE, SPIN

FRAME_S = 2e-4
_CONTACT_SHARE = 0.05  # of the peak force: contact lasts while it is above this
_RELEASE_SHARE, _LONGEST_CONTACT_S = 0.02, 0.04


@dataclass(frozen=True, kw_only=True)
class Recording:
    """Means over each FRAME_S, at the centre of mass and in the head's axes."""

    force_n: np.ndarray
    area_m2: np.ndarray
    contact_m: np.ndarray  # the centre of pressure
    acceleration_m_s2: np.ndarray
    spin_up_rad_s2: np.ndarray
    spin_rad_s: np.ndarray

    def followed_by(self, longer: Recording) -> Recording:
        pairs = {one.name: (getattr(self, one.name), getattr(longer, one.name)) for one in fields(self)}
        return Recording(**{name: np.r_[own, other[len(own) :]] for name, (own, other) in pairs.items()})

    def measures(self) -> np.ndarray:
        """In the order of KINEMATICS."""
        frames = len(self.force_n)
        # The frames at either end count in part, so that the duration varies smoothly.
        forces = np.interp(np.arange(0, frames + 1, 0.02), range(frames + 2), np.pad(self.force_n, 1))
        return np.array(
            [
                self.force_n.max(),
                1e6 * self.area_m2.max(),
                1000 * 0.02 * FRAME_S * np.sum(forces > _CONTACT_SHARE * forces.max()),
                _peak(self.acceleration_m_s2) / GRAVITY_M_S2,
                _peak(self.spin_up_rad_s2),
                _peak(self.spin_rad_s),
                hic(np.pad(self.acceleration_m_s2, ((1, 1), (0, 0))), FRAME_S),
                bric(self.spin_rad_s),
            ]
        )


@dataclass
class Recorder:
    """Steps a collision. Once its contact has ended the impactor is taken away: there is no second blow."""

    collision: Collision
    in_contact: bool = True
    forces_n: list[float] = field(default_factory=list)
    areas_m2: list[float] = field(default_factory=list)
    contacts_m: list[np.ndarray] = field(default_factory=list)
    poses: list[np.ndarray] = field(default_factory=list)  # of the frame, 3 × 4: at the start, and after each
    spins: list[np.ndarray] = field(default_factory=lambda: [np.zeros(3)])  # likewise

    def __post_init__(self) -> None:
        self.poses.append(np.c_[self.collision.frame.rotation, np.zeros(3)])

    def advance(self) -> None:
        force_n, area_m2 = self.collision.advance(FRAME_S)
        self.forces_n.append(force_n)
        self.areas_m2.append(area_m2)
        self.contacts_m.append(self.collision.centre_of_pressure_m() if area_m2 else np.zeros(3))
        self.spins.append(self.collision.frame.motion[SPIN].copy())
        self.poses.append(
            np.column_stack([self.collision.frame.rotation, self.collision.frame.motion[PLACE]])
        )
        if self.in_contact and (
            force_n < _RELEASE_SHARE * max(self.forces_n) or self.collision.time_s >= _LONGEST_CONTACT_S
        ):
            self.in_contact = False
            self.collision.withdraw()

    def recording(self, poses: list[np.ndarray] | None = None) -> Recording:
        """Of the frame, or of something with these poses in the world."""
        rotations, places = np.split(np.array(poses or self.poses), [3], 2)
        turns = rotations[:-1].swapaxes(1, 2) @ rotations[1:]
        spins = (turns - turns.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]] / (2 * FRAME_S)
        speed_ups = np.diff(places, 2, axis=0, prepend=places[:1]) / FRAME_S**2
        return Recording(
            force_n=np.array(self.forces_n[: len(spins)]),
            area_m2=np.array(self.areas_m2[: len(spins)]),
            contact_m=np.array(self.contacts_m[: len(spins)]),
            acceleration_m_s2=(rotations[:-1].swapaxes(1, 2) @ speed_ups)[..., 0],
            spin_up_rad_s2=np.diff(spins, axis=0, prepend=0) / FRAME_S,
            spin_rad_s=spins,
        )


def _peak(vectors: np.ndarray) -> float:
    return np.linalg.norm(vectors, axis=1).max()
