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
# In a heading's words, joined by spaces: `rad/s^2`, `radsec^2`, `deg_per_s`, `rad s-1`, `°/s/s`, `dps`.
_ANGULAR_RATE = re.compile(
    r"(?<!\S)(?:(?P<angle>[km]?rad|deg|°)(?:ian|ree)?s? ?(?:per |p)?(?P<time>m?s)(?:ec(?:ond)?)?|dps|rpm)"
    r"(?: ?1|(?P<twice> ?(?:2|²|s|sec|squared)))?(?!\S)"
)
_BRACKETED = re.compile(r"[(\[]\s*([^\W\d_]+|°)\s*[)\]]")


def split_heading(heading: str) -> tuple[str, str | None]:
    """`Trans X [mm]` and `trans_x_mm` both give ("transx", "mm")."""
    words, unit = heading_words(heading)
    return "".join(words), unit


def heading_words(heading: str) -> tuple[list[str], str | None]:
    """A rate may stand anywhere. Any other unit comes last, or in brackets."""
    words = _words(heading)
    rate = _ANGULAR_RATE.search(text := " ".join(words))
    if rate and rate[0] not in _WORDS:  # `degrees` is not degree/s
        angle = (rate["angle"] or "deg").replace("°", "deg")
        unit = (
            "turn/min" if rate[0] == "rpm" else f"{angle}/{rate['time'] or 's'}{'^2' * bool(rate['twice'])}"
        )
        return (text[: rate.start()] + text[rate.end() :]).split(), unit
    for bracket in _BRACKETED.finditer(heading):
        if bracket[1].lower() in _WORDS and (rest := _words(heading.replace(bracket[0], " "))):
            return rest, _WORDS[bracket[1].lower()]
    return (words[:-1], _WORDS[words[-1]]) if len(words) > 1 and words[-1] in _WORDS else (words, None)


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-zXYZ])(?=[A-Z][a-z])", " ", heading).replace("º", "°")
    return re.findall(r"[^\W_]+|°", spaced.lower())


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
