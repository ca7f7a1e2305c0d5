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
_ONE_AXIS = re.compile(
    rf"\b([xyz])\b(?:\W*(?:axis|is|points|positive|to|the))*\W*({'|'.join([*_WAYS, *_SYNONYMS])})"
)
_SAE = re.compile(r"j[\W_]?211|\bsae\b")
_ABOUT_FRAMES = re.compile(r"ax[ie]s|frame|co-?ordinate|convention|orientation|polarity")


def parse_axes(text: str) -> str:
    """`sae`, initials like `frd`, or words, as words like DEFAULT_AXES."""
    initials = {way[0]: way for way in _WAYS}
    if len(text) == 3 and set(text.lower()) <= set(initials):
        text = ", ".join(
            f"{axis} {initials[letter]}" for axis, letter in zip("xyz", text.lower(), strict=True)
        )
    if axes := _in_words(text.lower()) or (_SAE.search(text.lower()) and SAE_AXES):
        return axes
    raise InputError(f'--axes {text}: write it like "{DEFAULT_AXES}", or as `sae` for SAE J211.')


def declared_axes(notes: Iterable[str]) -> str | None:
    """J211 is also a filter standard, so it counts only beside a word for a frame."""
    lines = [note.lower().replace("_", " ") for note in notes]
    is_sae = any(_SAE.search(line) and _ABOUT_FRAMES.search(line) for line in lines)
    return _in_words(" ".join(lines)) or (SAE_AXES if is_sae else None)


def to_head_frame(axes: str, place: str) -> np.ndarray:
    """The rotation whose rows are the sensor's axes in the default frame."""
    rows = np.array([_WAYS[way] for _, way in _ONE_AXIS.findall(axes)], float)
    if np.linalg.det(rows) < 0.5:
        raise InputError(f"{place}: {axes} is no right-handed frame. Check the sensor's manual.")
    return rows


def _in_words(text: str) -> str | None:
    ways = {axis: _SYNONYMS.get(way, way) for axis, way in _ONE_AXIS.findall(text)}
    return ", ".join(f"{axis} {ways[axis]}" for axis in "xyz") if len(ways) == 3 else None
