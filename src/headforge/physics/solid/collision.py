"""A free body on its tethers, and a striker, through time."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headforge.compiled import kernel
from headforge.interrupts import interruptible_runs
from headforge.kernels.denormals import flush_denormals, restore_mode
from headforge.kernels.vectors import add, add_to, cross, rotate, row
from headforge.physics.solid import frame as moving
from headforge.physics.solid import striker as striking
from headforge.physics.solid.anchors import Anchors, on_a_rigid_body
from headforge.physics.solid.body import Body
from headforge.physics.solid.frame import Frame
from headforge.physics.solid.layout import at_rest, lay_out
from headforge.physics.solid.nodes import Nodes
from headforge.physics.solid.solver import require_intact
from headforge.physics.solid.step import DRIVE, Layout, State, set_times, step
from headforge.physics.solid.striker import Striker, Touches, least_gap
from headforge.physics.solid.tethers import Stretches, Tethers, pull, unstretched

_RIGID_STEP_S = 5e-5
# Rows of impulses. The twist is the angular one, about the world's origin.
_CONTACT, _TETHERS, _TWIST, _TOTALS = range(4)


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """The body's mesh has its origin at the centre of mass. If any node is held, the frame stays still."""

    body: Body
    skin: Anchors
    areas_m2: np.ndarray
    tethers: Tethers

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.body, balanced=False)

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.body, self.layout)


@dataclass(frozen=True, kw_only=True, eq=False)
class Launch:
    striker: Striker
    rotation: np.ndarray  # from the body's axes to the striker's
    aim_m: np.ndarray  # in the body's axes, as are the next two
    outward: np.ndarray  # the striker starts along this from `aim_m`, just touching
    velocity_m_s: np.ndarray


class Collision:
    """Vectors are in the world's axes, which are the striker's. A `courant` of None keeps the body rigid."""

    def __init__(self, target: Target, launch: Launch, courant: float | None) -> None:
        self.target, self.striker, self._courant = target, launch.striker, courant
        self.state, self.time_s = at_rest(target.layout), 0.0
        nodes, free = target.nodes, float(target.body.free.all())
        rotation, velocity = launch.rotation.copy(), launch.rotation @ launch.velocity_m_s
        self.frame = Frame(
            rotation.copy(),
            np.zeros((3, 3)),
            free / nodes.mass_kg,
            nodes.inertia,
            free * np.linalg.inv(nodes.inertia),
        )
        self.motion = np.array([_touching(target, launch), velocity, np.zeros(3), velocity])
        count, closing_m_s = len(target.areas_m2), 10 + 2 * float(np.linalg.norm(velocity))
        places = target.skin.places_m @ rotation.T - self.motion[striking.PLACE]
        self._touches = Touches(target.areas_m2, places, np.zeros((count, 3)), np.zeros(count), closing_m_s)
        self._stretches = unstretched(target.tethers, rotation)
        self._skin, self._tethers = target.skin, target.tethers
        self._speed2, self._step_s = target.body.wave_speed2, 0.0
        self.impulses, self.absorbed_j = np.zeros((_TOTALS, 3)), 0.0
        if courant is None:
            self._skin = on_a_rigid_body(target.skin)
            self._tethers = target.tethers._replace(bracket=on_a_rigid_body(target.tethers.bracket))

    def advance(self, frame_s: float) -> tuple[float, float]:
        """Returns the mean contact force in N, and the largest area in m²."""
        body, before = self.target.body, self.impulses[_CONTACT].copy()
        longest_s = self._courant * body.stable_step_s(self._speed2) if self._courant else _RIGID_STEP_S
        steps = math.ceil(frame_s / longest_s - 1e-9)
        step_s = frame_s / steps
        area_m2 = 0.0
        for run in interruptible_runs(steps, len(body.mesh.elements)):
            run_area_m2, work_j, self._speed2 = _advance(
                self.target.layout,
                self.state,
                self.frame,
                (self.striker, self.motion, self._skin, self._touches),
                (self._tethers, self._stretches),
                self.impulses,
                (self.time_s, self._step_s, step_s),
                run,
                self._courant is not None,
            )
            area_m2 = max(area_m2, run_area_m2)
            self.absorbed_j += work_j
            self._step_s = step_s
        self.time_s += frame_s
        require_intact(body, self._speed2)
        return float(np.linalg.norm(self.impulses[_CONTACT] - before)) / frame_s, area_m2

    def centre_of_pressure_m(self) -> np.ndarray:
        """On the body at rest."""
        awake = np.flatnonzero(self._touches.wake_s < self.time_s)
        loads = np.linalg.norm(self._touches.forces[awake], axis=1)
        return loads @ self._skin.places_m[awake] / (loads.sum() + 1e-30)

    def freeze(self) -> None:
        """From now on the body keeps its shape, and moves as its frame does."""
        self._courant = None

    def withdraw(self) -> None:
        self._touches = self._touches._replace(wake_s=np.zeros(0))

    def balance(self) -> tuple[float, float]:
        """The kinetic energy of body and striker in J, and the share of momentum that is unaccounted for.

        Momenta are summed over the nodes. The share is the worse of the linear and the angular one,
        against the contact's impulse, and that at the radius of gyration.
        """
        nodes, (place, velocity, spin) = self.target.nodes, self.frame.motion
        levers, own = nodes.places_m(self.state), nodes.velocities_m_s(self.state)
        places = place + levers @ self.frame.rotation.T
        velocities = velocity + (own + np.cross(spin, levers)) @ self.frame.rotation.T
        masses = np.array([self.striker.mass_kg, self.striker.follower_kg])
        strikers = self.motion[[striking.VELOCITY, striking.FOLLOWER_VELOCITY]]
        kinetic_j = (nodes.masses_kg @ np.square(velocities).sum(1) + masses @ np.square(strikers).sum(1)) / 2
        linear = nodes.masses_kg @ velocities - self.impulses[_CONTACT] - self.impulses[_TETHERS]
        angular = nodes.masses_kg @ np.cross(places, velocities) - self.impulses[_TWIST]
        gyration_m = math.sqrt(np.trace(nodes.inertia) / 3 / nodes.mass_kg)
        missing = max(np.linalg.norm(linear), np.linalg.norm(angular) / gyration_m)
        return float(kinetic_j), float(missing / np.linalg.norm(self.impulses[_CONTACT]))


def _touching(target: Target, launch: Launch) -> np.ndarray:
    """Where the striker's centre starts. It is moved in from afar, by its gap each time."""
    points_m, outward = target.skin.places_m @ launch.rotation.T, launch.rotation @ launch.outward
    reach_m = np.abs(outward) @ launch.striker.half_sizes_m + launch.striker.radius_m
    place = launch.rotation @ launch.aim_m + (reach_m + 0.05) * outward
    for _ in range(6):
        place -= least_gap(launch.striker, points_m - place) * outward
    return place


@kernel
def _advance(
    layout: Layout,
    state: State,
    frame: Frame,
    contact: tuple[Striker, np.ndarray, Anchors, Touches],
    support: tuple[Tethers, Stretches],
    impulses: np.ndarray,
    times_s: tuple[float, float, float],
    run: tuple[int, int],
    deforming: bool,
) -> tuple[float, float, float]:
    """The largest contact area, the work done on contact, link and tethers, and the fastest wave."""
    striker, motion, skin, touches = contact
    tethers, stretches = support
    start_s, last_s, step_s = times_s
    drive, most_area, work, speed2, mode = np.empty(DRIVE, np.float32), 0.0, 0.0, 0.0, flush_denormals()
    for index in range(run[0], run[1]):
        kick_s, back_s = (last_s + step_s) / 2, last_s or step_s
        blow, blow_torque, area, blow_work = striking.press(
            striker, motion, skin, touches, frame, state, start_s + index * step_s, back_s
        )
        hold, hold_torque, hold_work = pull(tethers, stretches, frame, state, back_s)
        force, torque = add(blow, hold), add(blow_torque, hold_torque)
        add_to(impulses, _CONTACT, kick_s, blow)
        add_to(impulses, _TETHERS, kick_s, hold)
        add_to(
            impulses,
            _TWIST,
            kick_s,
            add(rotate(frame.rotation, torque), cross(row(frame.motion, moving.PLACE), force)),
        )
        work += blow_work + hold_work + striking.recoil(striker, motion, blow, kick_s, step_s)
        moving.move(frame, force, torque, kick_s, step_s, drive, skin.edge_m)
        if deforming:
            set_times(drive, kick_s, step_s, layout.relaxation_s)
            _, energy, speed2 = step(layout, state, drive)
            speed2 = speed2 if math.isfinite(energy) else math.inf
        most_area, last_s = max(most_area, area), step_s
    restore_mode(mode)
    return most_area, work, speed2
