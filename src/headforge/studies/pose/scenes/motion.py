"""How heads and faces move: seeded samplers of one row a frame."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from headforge.assets.heads import ACTIONS
from headforge.errors import InputError
from headforge.formats.poses import read_poses
from headforge.formats.realignment import from_parameters, read_parameters, tool_frame, tool_of
from headforge.measures.frames import relative_pose
from headforge.studies.pose.scenes.recipe import Face, Motion

_FRAMES_PER_FREQUENCY = 40
_NECK_BELOW_CENTRE_MM = 50.0
_LARGEST_REPLAY = 30.0  # mm or degrees: beyond this the head is inside the coil's wall


def sample_motion(motion: Motion, frames: int, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """(frame, 6) poses, about the seated position."""
    if motion.kind == "still":
        return np.zeros((frames, 6))
    if motion.kind == "replay":
        return replay(motion, frames)
    limit = np.repeat([motion.amplitude_mm, motion.amplitude_deg], 3)
    if motion.kind == "drift":
        return _drift_and_nods(motion, frames, rate_hz, rng).clip(-limit, limit)
    return limit * _noisy_sinusoids(motion, frames, rng).clip(-1, 1)


def _noisy_sinusoids(motion: Motion, frames: int, rng: np.random.Generator) -> np.ndarray:
    slowest, fastest = sorted(motion.cycles_per_frame)
    knots = rng.uniform(slowest, fastest, (frames // _FRAMES_PER_FREQUENCY + 2, 6))
    frequency = PchipInterpolator(range(len(knots)), knots)(np.arange(frames) / _FRAMES_PER_FREQUENCY)
    cycles = rng.uniform(size=6) + frequency.cumsum(0)
    return np.sin(2 * np.pi * cycles) + rng.normal(0, motion.jitter, (frames, 6))


def _drift_and_nods(motion: Motion, frames: int, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    step = motion.drift_per_min / np.sqrt(60 * rate_hz)
    poses = gaussian_filter1d(rng.normal(0, step, (frames, 6)).cumsum(0), rate_hz / 2, axis=0)
    time_s = np.arange(frames) / rate_hz
    for onset_s in _onsets_s(motion.nods_per_min, time_s, rng):
        # A quick turn about the neck, and a slower return that falls short.
        back = rng.uniform(0.6, 1) * expit((time_s - onset_s - rng.uniform(0.3, 1)) / 0.12)
        angle_deg = motion.nod_deg * rng.uniform(0.4, 1) * rng.choice([-1, 1])
        pitch_deg = angle_deg * (expit((time_s - onset_s) / 0.03) - back)
        poses[:, 3] += pitch_deg
        poses[:, 1] -= _NECK_BELOW_CENTRE_MM * np.radians(pitch_deg)
    return poses - poses[0]


def replay(motion: Motion, frames: int) -> np.ndarray:
    """A realignment file's motion from its first row, with the tool's centre at the rig's."""
    assert motion.file is not None
    tool = motion.format or tool_of(motion.file, "motion.format")
    if tool == "csv":
        rows = read_poses(motion.file).poses
    else:
        rows = from_parameters(read_parameters(motion.file, tool), tool, tool_frame(tool, None))
    rows = relative_pose(rows, rows[0])
    if not np.abs(rows).max() <= _LARGEST_REPLAY:
        raise InputError(f"{motion.file} has gaps, or moves by over {_LARGEST_REPLAY:g} mm or degrees.")
    if frames > (available := len(rows) * motion.frames_per_row):
        raise InputError(f"{motion.file} lasts {available} frames. Set frames={available} or fewer.")
    return rows[np.arange(frames) // motion.frames_per_row]


def sample_actions(face: Face, frames: int, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """(frame, action) weights of `ACTIONS`."""
    time_s = np.arange(frames) / rate_hz
    weights = np.zeros((frames, len(ACTIONS)))
    events = [  # rate, the actions to choose from, their peaks, how long they last in seconds
        (face.blinks_per_min, ["blink"], (1, 1), (0.2, 0.4)),
        (face.brows_per_min, ["brow_raise", "frown"], (0.3 * face.strength, face.strength), (0.6, 2)),
        (face.mouth_per_min, ["smile"], (0.1 * face.strength, 0.5 * face.strength), (0.6, 2)),
        (face.mouth_per_min / 2, ["jaw_open"], (0, 0.25 * face.strength), (0.6, 2)),
        (face.glances_per_min, ["gaze_side", "gaze_up"], (-1, 1), (0.5, 2)),
    ]
    for (per_min, names, peaks, lasting_s), own in zip(events, rng.spawn(len(events)), strict=True):
        for middle_s in _onsets_s(per_min, time_s, own):
            phase = (time_s - middle_s) / own.uniform(*lasting_s)
            pulse = np.minimum(1.3 * np.cos(np.pi * phase.clip(-0.5, 0.5)) ** 2, 1).round(6)
            weights[:, ACTIONS.index(own.choice(names))] += own.uniform(*peaks) * pulse
    return weights.clip(-1, 1)


def _onsets_s(per_min: float, time_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A Poisson process that also runs for a second before and after."""
    return rng.uniform(-1, time_s[-1] + 1, rng.poisson(per_min * (time_s[-1] + 2) / 60))


def sample_prop_weights(frames: int, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """(frame, 4) weights of the surroundings' morphs: breathing, then the hands' wandering."""
    frequencies_hz = np.array([rng.uniform(0.2, 0.35), *rng.uniform(0.1, 0.8, 3)])
    cycles = rng.uniform(size=4) + np.outer(np.arange(frames) / rate_hz, frequencies_hz)
    return np.sin(2 * np.pi * cycles) * [0.5, 1, 1, 1]


def sample_vibration(frames: int, cameras: int, size_deg: float, rng: np.random.Generator) -> np.ndarray:
    """(frame, camera, 3) rotation vectors in radians, zero in the first frame.

    A scanner's gradients shake a camera far faster than it films, so the frames are independent.
    """
    rotations = rng.normal(0, np.radians(size_deg), (frames, cameras, 3))
    rotations[0] = 0
    return rotations
