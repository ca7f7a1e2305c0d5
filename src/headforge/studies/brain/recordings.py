"""From a sensor's recording to the frames that are simulated."""

import numpy as np
from scipy.interpolate import CubicSpline

from headforge.formats.kinematics import Recording
from headforge.measures.filters import can_filter, cfc_filter
from headforge.measures.timing import resampled
from headforge.studies.brain.kinematics import FRAME_S, spin_up

# Strain peaks well after the acceleration that causes it.
_SETTLING_FRAMES, _ACTIVE_SHARE = 30, 0.2


def to_frames(recording: Recording, cfc: float) -> tuple[np.ndarray, list[str]]:
    """The rotation at each millisecond, and what was done to it."""
    times_s, spin, done = recording.times_s - recording.times_s[0], recording.spin_rad_s, []
    if cfc and can_filter(cfc, recording.rate_hz):
        even_s = np.linspace(0, times_s[-1], round(times_s[-1] * recording.rate_hz) + 1)
        times_s, spin = even_s, cfc_filter(resampled(even_s, times_s, spin), cfc, recording.rate_hz)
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
