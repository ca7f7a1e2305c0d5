"""The frame that a sensor's axes form."""

import re
from collections.abc import Iterable

import numpy as np

from headforge.errors import InputError

DEFAULT_AXES, SAE_AXES = "x forward, y left, z up", "x forward, y right, z down"
_WAYS = {
    "forward": (1, 0, 0),
    "back": (-1, 0, 0),
    "left": (0, 1, 0),
    "right": (0, -1, 0),
    "up": (0, 0, 1),
    "down": (0, 0, -1),
}
_SYNONYMS = {
    "front": "forward",
    "anterior": "forward",
    "posterior": "back",
    "superior": "up",
    "inferior": "down",
}
_WAY = rf"(?:{'|'.join([*_WAYS, *_SYNONYMS])})"
# `x anterior-posterior` names an axis, but not its sign.
_ONE_AXIS = re.compile(
    rf"\b([xyz])\b(?:\W*(?:axis|is|points|positive|to|the))*\W*({_WAY})(?!\w*\s*(?:[-–/]|to)\s*{_WAY})"
)
_SAE, _INITIALS = r"(?:sae\W*)?j\W?211(?:\W1)?|sae", r"[fblrud]{3}"
_FRAME = (
    r"(?:ax[ie]s|frame|co-?ordinates?|convention|orientation|polarity)(?: (?:system|definition|convention))?"
)
_DECLARED = re.compile(rf"(?<!all ){_FRAME}[\s:=(#]+({_SAE}|{_INITIALS})\b|\b({_SAE}) (?:sign )?{_FRAME}")


def parse_axes(text: str) -> str:
    """`sae`, initials like `frd`, or words, as words like DEFAULT_AXES."""
    words, ways = text.lower().strip().replace("_", " "), {way[0]: way for way in _WAYS}
    if re.fullmatch(_INITIALS, words):
        words = ", ".join(f"{axis} {ways[letter]}" for axis, letter in zip("xyz", words, strict=True))
    if axes := SAE_AXES if re.fullmatch(_SAE, words) else _in_words(words):
        return axes
    raise InputError(f'--axes {text}: write it like "{DEFAULT_AXES}", or as `sae` for SAE J211.')


def declared_axes(notes: Iterable[str]) -> str | None:
    """J211 is also a filter standard, so it counts only right beside a word for a frame."""
    text = "\n".join(notes).lower().replace("_", " ")
    named = _DECLARED.search(text)
    return _in_words(text) or (named and parse_axes(named[1] or named[2]))


def to_head_frame(axes: str, place: str) -> np.ndarray:
    """The rotation whose rows are the sensor's axes in the default frame."""
    rows = np.array([_WAYS[way] for _, way in _ONE_AXIS.findall(axes)], float)
    if np.linalg.det(rows) < 0.5:
        raise InputError(f"{place}: {axes} is no right-handed frame. Check the sensor's manual.")
    return rows


def _in_words(text: str) -> str | None:
    ways = {axis: _SYNONYMS.get(way, way) for axis, way in _ONE_AXIS.findall(text)}
    return ", ".join(f"{axis} {ways[axis]}" for axis in "xyz") if len(ways) == 3 else None
