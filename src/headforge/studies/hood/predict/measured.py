"""`headforge hood hic`: HIC15 of a recorded or simulated acceleration."""

from typing import Any

from headforge.errors import InputError
from headforge.files import PathLike, as_path
from headforge.formats.accelerations import read_acceleration
from headforge.studies.hood.pulse import Pulse


def hic_of_file(
    file: PathLike, *, units: str | None = None, node: int | None = None, channel: str | None = None
) -> dict[str, Any]:
    """From CSV, xlsx, `nodout`, `binout` or ISO-MME."""
    read = read_acceleration(as_path(file), units=units, node=node, channel=channel)
    pulse = Pulse.of(read.values_m_s2, read.step_s, read.start_s)
    if not 1 < (peak_g := pulse.resultant_g.max()) < 5000:
        raise InputError(
            f"{file}: a peak of {peak_g:.3g} g is no head impact's. Check the units, and the node or channel."
        )
    filtering = "CFC 1000" if pulse.filtered else "none: the samples hold nothing above CFC 1000"
    return pulse.summary() | {
        "samples": len(read.values_m_s2),
        "rate_hz": round(1 / read.step_s, 3),
        "filter": filtering,
        "read": read.reading,
    }
