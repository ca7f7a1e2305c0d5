"""One blow: the whole head while contact lasts, then the brain in a rigid skull until its peaks pass."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from headforge.measures.timing import resampled
from headforge.physics.solid.collision import Collision, Launch
from headforge.physics.solid.frame import SPIN
from headforge.physics.solid.nodes import Nodes
from headforge.physics.solid.solver import DivergedError, Turning, with_shorter_steps
from headforge.physics.solid.survey import MEASURES, PRESSURE, SHEAR_POWER, VON_MISES, Survey
from headforge.studies.assault.fields import DEFINED
from headforge.studies.assault.scenes.blows import Blow
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.synth.head import WholeHead, build_head
from headforge.studies.assault.synth.kinematics import FRAME_S, Recorder, Recording
from headforge.studies.assault.synth.launch import launch

MOST_ENERGY_ERROR, MOST_MOMENTUM_ERROR = 0.05, 0.01
_LEAST_AUDITED_J = 1.0  # float32 leaves 0.03 J unaccounted for, however gentle the blow
_TO_REPORTED = np.array([1e-3, 1, 1e-3, 1e-3, 1e-3])[:, None]
_LATE_FRAMES, _LOOK_EVERY, _CHECK_EVERY = 2, 2, 10  # in frames, then in late frames
_QUIET_CHECKS, _LATEST_S = 4, 0.12
_RIGID_VOXEL_MM = 12.0  # the mesh gives a rigid head only its inertia
_TAIL_SHARE, _TAIL_DELAY_S = 0.6, 1e-3


@dataclass(frozen=True, kw_only=True)
class Impact:
    outputs: np.ndarray  # in the order of OUTPUT_NAMES
    recording: Recording
    peaks: np.ndarray  # (quantity, element), in SI units
    pressure_pa: np.ndarray  # (element,), when the force peaks
    energy_error: float
    momentum_error: float


def strike(recipe: Recipe, blow: Blow, *, deforming_s: float | None = None) -> Impact:
    """Raises DivergedError if no time step passes the audits.

    The skull deforms while a bare impactor touches it. Under a padded one it turns rigid once the force has
    fallen for good to _TAIL_SHARE of its peak. `deforming_s` sets that time instead.
    """
    head = build_head(recipe.head, recipe.necks[recipe.neck])
    if deforming_s is None and recipe.impactors[blow.impactor].pad:
        force_n = _force_on_a_rigid_head_n(recipe, blow)
        deforming_s = FRAME_S * np.flatnonzero(force_n > _TAIL_SHARE * force_n.max())[-1] + _TAIL_DELAY_S
    return with_shorter_steps(
        partial(_attempt, head, launch(recipe, head, blow), deforming_s), recipe.head.courant
    )


def _force_on_a_rigid_head_n(recipe: Recipe, blow: Blow) -> np.ndarray:
    head = build_head(recipe.with_head(voxel_mm=_RIGID_VOXEL_MM).head, recipe.necks[recipe.neck])
    recorder = Recorder(Collision(head.target, launch(recipe, head, blow), None))
    while recorder.in_contact:
        recorder.advance()
    return np.array(recorder.forces_n)


def _attempt(head: WholeHead, start: Launch, deforming_s: float | None, courant: float) -> Impact:
    collision = Collision(head.target, start, courant)
    survey = Survey(head.target.body, head.target.layout, head.fibres)
    peaks, pressure_pa = np.zeros((MEASURES, len(head.bone)), np.float32), np.zeros(len(head.bone))
    recorder = Recorder(collision)
    skull_poses = recorder.poses[:]
    while collision.time_s < deforming_s if deforming_s else recorder.in_contact:
        recorder.advance()
        skull_poses.append(recorder.poses[-1] @ np.r_[head.skull.pose(collision.state), [[0, 0, 0, 1]]])
        measures = survey.look(collision.state, FRAME_S)
        measures[PRESSURE, head.in_cavity] = head.smoother @ measures[PRESSURE, head.in_cavity]
        if recorder.forces_n[-1] == max(recorder.forces_n):
            pressure_pa = measures[PRESSURE].copy()
        measures[PRESSURE] = np.abs(measures[PRESSURE])
        np.maximum(peaks, measures, out=peaks)

    energy_error, momentum_error = _audit(collision, start, survey)
    if not (energy_error <= MOST_ENERGY_ERROR and momentum_error <= MOST_MOMENTUM_ERROR):
        raise DivergedError
    # A voxel's stress is a mean over its parts, and the bone carries nearly all of it.
    peaks[[VON_MISES, PRESSURE, SHEAR_POWER]] /= np.where(head.bone > 0, head.bone, 1)
    spins = _settle(head, recorder, peaks, courant)
    later = replace(
        recorder.recording(), spin_rad_s=spins, spin_up_rad_s2=np.gradient(spins, FRAME_S, axis=0)
    )
    recording = recorder.recording(skull_poses).followed_by(later)
    return Impact(
        outputs=np.r_[(_TO_REPORTED * head.region_peaks(peaks))[DEFINED[:-1]], recording.measures()],
        recording=recording,
        peaks=peaks,
        pressure_pa=pressure_pa,
        energy_error=energy_error,
        momentum_error=momentum_error,
    )


def _audit(collision: Collision, start: Launch, survey: Survey) -> tuple[float, float]:
    """Energy is weighed against what a collision can turn into deformation, however heavy the impactor."""
    mass_kg = start.striker.mass_kg + start.striker.follower_kg
    speed2 = start.velocity_m_s @ start.velocity_m_s
    kinetic_j, momentum_error = collision.balance()
    missing_j = mass_kg * speed2 / 2 - kinetic_j - survey.stored_j - survey.heat_j - collision.absorbed_j
    available_j = speed2 / 2 / (1 / mass_kg + 1 / collision.target.nodes.mass_kg)
    return float(abs(missing_j) / max(available_j, _LEAST_AUDITED_J)), momentum_error


def _settle(head: WholeHead, recorder: Recorder, peaks: np.ndarray, courant: float) -> np.ndarray:
    """Raises `peaks` to what the brain reaches in a rigid skull, and returns that skull's spin by frame.

    The brain starts from rest again. It and the skull share the whole head's angular momentum, so the
    skull runs ahead for as long as the brain lags.
    """
    solver, collision, step_s = head.contents, recorder.collision, _LATE_FRAMES * FRAME_S
    turning = Turning(solver, step_s, courant)
    survey = Survey(solver.body, solver.layout, head.fibres[head.in_cavity])
    moving, inside = Nodes(solver.body, solver.layout, solver.body.free[0]), peaks[:, head.in_cavity]
    rigid_from_s, spins, given, checks = collision.time_s, [np.zeros(3)] * 2, np.zeros(3), []
    collision.freeze()
    for step in count(1):
        lead = -collision.frame.inverse_inertia @ moving.angular_momentum(turning.state)
        while len(recorder.spins) <= step * _LATE_FRAMES:
            collision.frame.motion[SPIN] += lead - given  # from here on the frame is the skull
            given = lead
            recorder.advance()
        spins.append(recorder.spins[step * _LATE_FRAMES] + lead - given)
        turning.advance(np.array(spins[-3:]))
        if step % _LOOK_EVERY == 0 and (step + _LOOK_EVERY) * step_s > rigid_from_s:
            measures = survey.look(turning.state, _LOOK_EVERY * step_s)
            measures[PRESSURE] = 0  # it is not the true one here, and its peak has passed
            np.maximum(inside, measures * (step * step_s > rigid_from_s), out=inside)
        if step % _CHECK_EVERY == 0 and step * step_s > rigid_from_s:
            peaks[:, head.in_cavity] = inside
            checks.append(head.region_peaks(peaks))
            quiet = len(checks) > _QUIET_CHECKS and np.all(checks[-1] <= 1.005 * checks[-1 - _QUIET_CHECKS])
            if (quiet and not recorder.in_contact) or step * step_s >= _LATEST_S:
                break
    frames = (np.arange(len(recorder.forces_n)) + 0.5) / _LATE_FRAMES + 1
    return resampled(frames, np.arange(len(spins)), np.array(spins))
