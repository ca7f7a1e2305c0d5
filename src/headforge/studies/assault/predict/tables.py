"""How reports name and round an impact's loads."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from headforge.reports.page import Table
from headforge.studies.assault.fields import KINEMATICS, QUANTITIES, REGIONS

_TITLES = (
    "von Mises stress, kPa", "strain rate, 1/s", "pressure, kPa", "shear energy rate, kW/m³",
    "axonal shear energy rate, kW/m³", "force, N", "contact area, mm²", "contact, ms",
    "linear acceleration, g", "rotational acceleration, rad/s²", "rotational velocity, rad/s", "HIC15",
    "BrIC",
)  # fmt: skip
TITLES = dict(zip((*QUANTITIES, *KINEMATICS), _TITLES, strict=True))
LOADS_NOTE = (
    "A load is the peak over time, as a mean over the region's most loaded millilitre. "
    "Pressure is of either sign."
)


def rough(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):,.10g}"


def loads_table(
    loads: Mapping[str, Mapping[str, Any]], marked: Collection[str], spell: Callable[[Any], str]
) -> Table:
    def cell(region: str, quantity: str) -> str:
        return (
            spell(loads[region][quantity]) + "†" * (f"{region}.{quantity}" in marked)
            if quantity in loads[region]
            else ""
        )

    rows = [
        [region.replace("_", " "), *(cell(region, quantity) for quantity in QUANTITIES)] for region in REGIONS
    ]
    return Table(["region", *map(TITLES.__getitem__, QUANTITIES)], rows)
