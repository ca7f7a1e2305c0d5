"""From a sensor's recording to the frames that are simulated, and what looks wrong with it."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import maximum_filter

from headforge.formats.kinematics import Recording
from headforge.measures.filters import can_filter, cfc_filter
from headforge.studies.brain.kinematics import FRAME_S, spin_up

# Strain peaks well after the acceleration that causes it.
_SETTLING_FRAMES, _ACTIVE_SHARE = 30, 0.2
_GYROSCOPE_RANGES_RAD_S = np.radians([500, 1000, 1500, 2000, 4000, 8000])
_LEAST_CLIP_RAD_S, _LEAST_GLITCH_RAD_S = 4.0, 2.0


def to_frames(recording: Recording, cfc: float) -> tuple[np.ndarray, list[str]]:
    """The rotation at each millisecond, and what was done to it."""
    times_s, spin, done = recording.times_s - recording.times_s[0], recording.spin_rad_s, []
    if cfc and can_filter(cfc, recording.rate_hz):
        even_s = np.linspace(0, times_s[-1], round(times_s[-1] * recording.rate_hz) + 1)
        even = np.stack([np.interp(even_s, times_s, axis) for axis in spin.T], 1)
        times_s, spin = even_s, cfc_filter(even, cfc, recording.rate_hz)
        done.append(f"filtered to CFC {cfc:g}")
    else:
        done.append(f"not filtered: CFC {cfc:g} is beyond its rate" if cfc else "not filtered")
    spin = CubicSpline(times_s, spin)(np.arange(int(times_s[-1] / FRAME_S + 1e-3) + 1) * FRAME_S)
    if (speed := np.linalg.norm(spin[0])) > 1:
        done.append(f"the head starts at {speed:.1f} rad/s, and the brain with it")
    size = np.linalg.norm(spin_up(spin), axis=1)
    last_active = np.flatnonzero(size > _ACTIVE_SHARE * size.max()).max(initial=-_SETTLING_FRAMES)
    if (missing := int(last_active) + _SETTLING_FRAMES + 1 - len(spin)) > 0:
        done.append(f"its last speed is held for {missing} ms, so that strain can peak")
    return np.pad(spin, ((0, max(missing, 0)), (0, 0)), "edge"), done


def find_flaws(recording: Recording) -> list[str]:
    flaws = []
    for axis, channel in zip("xyz", recording.spin_rad_s.T, strict=True):
        if _is_clipped(channel, recording.rate_hz):
            flaws.append(f"clipped at {np.abs(channel).max():.1f} rad/s about {axis}")
        if len(spikes := _spikes(channel)):
            flaws.append(f"glitch at {1000 * recording.times_s[spikes[0]]:g} ms about {axis}")
    if len(gaps := np.flatnonzero(np.diff(recording.times_s) * recording.rate_hz > 1.75)):
        flaws.append(f"glitch: samples are missing after {1000 * recording.times_s[gaps[0]]:g} ms")
    return flaws


def _is_clipped(channel: np.ndarray, rate_hz: float) -> bool:
    """A flat top that is met at speed. One that lasts to the end must be at a gyroscope's range."""
    size, millisecond = np.abs(channel), max(round(rate_hz / 1000), 1)
    top = size.max()
    flat = np.flatnonzero(size >= top * (1 - 1e-5))
    if top < _LEAST_CLIP_RAD_S or len(flat) < max(3, millisecond):
        return False
    abrupt = top - size[max(flat[0] - 2 * millisecond, 0)] > 0.002 * top
    return bool(abrupt) and bool(
        flat[-1] < len(size) - 1 or np.isclose(top, _GYROSCOPE_RANGES_RAD_S, 0.03).any()
    )


def _spikes(channel: np.ndarray) -> np.ndarray:
    """Where the signal bends one way and straight back, far harder than anywhere near."""
    bend = np.diff(channel, 2)
    jolt = np.sqrt(np.maximum(-bend[1:] * bend[:-1], 0))
    nearby = maximum_filter(np.abs(bend[1:]), footprint=np.abs(np.arange(-9, 10)) > 4)
    return np.flatnonzero((jolt > _LEAST_GLITCH_RAD_S) & (jolt > 3 * nearby)) + 2
