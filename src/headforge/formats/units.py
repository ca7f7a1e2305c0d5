"""Units as they are written in headings."""

import re
from functools import cache
from typing import Any

_WORDS = {
    "mm": "mm", "cm": "cm", "m": "m", "um": "um", "µm": "um", "μm": "um", "deg": "deg", "degree": "deg",
    "degrees": "deg", "°": "deg", "rad": "rad", "radians": "rad", "s": "s", "sec": "s", "secs": "s",
    "seconds": "s", "ms": "ms", "msec": "ms", "milliseconds": "ms", "us": "us", "µs": "us", "μs": "us",
    "ns": "ns",
}  # fmt: skip
# Of a heading's words, joined by spaces: `rad/s^2`, `radsec^2`, `deg_per_s`, `rad s-1`, `°/s/s`, `dps`.
_ANGULAR_RATE = re.compile(
    r"(?:^| )(?:(?P<angle>k?rad|deg|°)(?:ian|ree)?s? ?(?:per |p)?(?P<time>m?s)(?:ec(?:ond)?)?|dps)"
    r"(?: ?1|(?P<twice> ?(?:2|²|s|sec|squared)))?$"
)


def split_heading(heading: str) -> tuple[str, str | None]:
    """`Trans X [mm]` and `trans_x_mm` both give ("transx", "mm")."""
    words, unit = heading_words(heading)
    return "".join(words), unit


def heading_words(heading: str) -> tuple[list[str], str | None]:
    words = re.findall(r"[^\W_]+|°", re.sub(r"(?<=[a-zXYZ])(?=[A-Z][a-z])", " ", heading).lower())
    rate = _ANGULAR_RATE.search(text := " ".join(words))
    if rate and rate[0].strip() not in _WORDS:  # `degrees` is not degree/s
        angle = (rate["angle"] or "deg").replace("°", "deg")
        return text[: rate.start()].split(), f"{angle}/{rate['time'] or 's'}{'^2' * bool(rate['twice'])}"
    if len(words) > 1 and words[-1] in _WORDS:
        return words[:-1], _WORDS[words[-1]]
    return words, None


def unit_named(text: str) -> str | None:
    """The unit that `text` spells, if it holds nothing else."""
    words, unit = heading_words(f"unit {text}")
    return unit if len(words) == 1 else None


def is_unit(text: str) -> bool:
    return unit_named(text) is not None


@cache
def conversion(written: str, wanted: str) -> float | None:
    """The factor from one unit to another; None if they measure different things."""
    if written == wanted:  # spares the second that pint takes to start
        return 1.0
    quantity = _registry()(written)
    return quantity.to(wanted).magnitude if quantity.is_compatible_with(wanted) else None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
