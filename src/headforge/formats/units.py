"""Units as they are written in headings."""

import math
import re

from headforge.measures.criteria import GRAVITY_M_S2

_SIZES: dict[str, dict[str, float]] = {
    "length": {"m": 1, "cm": 1e-2, "mm": 1e-3, "um": 1e-6},
    "time": {"min": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    "angle": {"rad": 1, "mrad": 1e-3, "krad": 1e3, "deg": math.pi / 180, "turn": math.tau},
}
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
# The G of `C.G.` is a centre of gravity's.
ACCELERATION_UNIT = re.compile(
    r"(?<![a-z])(?:(?<!(?<![a-z])c[. _])(?<!c\.o\.)(?P<gravity>g(?:n|s|'s)?)|"
    r"(?P<length>mm|m)[ _]?(?:/|per|p)?[ _(]?(?P<time>m?s)(?:ec)?[ _]?"
    r"(?:(?:\^|\*\*)?-?2|²|/m?s|\*m?s))(?![a-z0-9])",
    re.IGNORECASE,
)
_MULTIPLIER = re.compile(r"[(\[][^)\]]*[^\s(\[)\]]\s*$|(milli|kilo)\W*$")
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
    return unit_named(text) is not None or bool(ACCELERATION_UNIT.fullmatch(text.strip("()[] ")))


def acceleration_unit(text: str) -> str | None:
    """One in brackets comes first, and a lone g last. One with a multiplier, like `1000 g`, is none."""
    text = text.lower()
    found = [
        ("g" if one["gravity"] else f"{one['length']}/{one['time']}^2", text[: one.start()])
        for one in ACCELERATION_UNIT.finditer(text)
    ]
    unit, _ = max(
        found, key=lambda one: (bool(re.search(r"[(\[][^)\]]*$", one[1])), one[0] != "g"), default=("", "")
    )
    return next((unit for own, before in found if own == unit and not _MULTIPLIER.search(before)), None)


def conversion(written: str, wanted: str) -> float | None:
    """The factor between two units as this module spells them; None if they measure different things."""
    (kind, size), (wanted_kind, wanted_size) = _measure(written), _measure(wanted)
    return size / wanted_size if kind == wanted_kind else None


def _measure(unit: str) -> tuple[tuple[str, int], float]:
    """What it measures, with the power of time that divides it, and its size in SI units."""
    if unit == "g":
        return ("length", 2), GRAVITY_M_S2
    top, _, under = unit.partition("/")
    kind, power = next(kind for kind in _SIZES if top in _SIZES[kind]), bool(under) + under.endswith("^2")
    return (kind, power), _SIZES[kind][top] / _SIZES["time"][under.removesuffix("^2") or "s"] ** power
