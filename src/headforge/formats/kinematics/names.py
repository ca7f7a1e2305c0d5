"""Finding a rotation, and its clock, among the names that sensor makers give their channels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from headforge.errors import InputError
from headforge.formats.units import heading_words

WANTED = "angular velocity or acceleration about x, y and z"
_VELOCITY = re.compile(r"(ang|rot).*(vel|rate|speed)|gyr|omega|^(w|ω|av|rv|pav|prv|arv|ars)(dot)?$")
_ACCELERATION = re.compile(r"(ang|rot|gyr).*acc|alpha|^(α|alp|aa|ra|paa|pra|aar)$")
_DERIVATIVE, _STATISTICS = re.compile(r"dot|deriv"), {"peak", "max", "min", "mean", "maximum", "minimum"}
_AXES = {"x": "x", "y": "y", "z": "z", "roll": "x", "pitch": "y", "yaw": "z"}
_OWN_SENSOR, _OTHER_SENSOR = re.compile(r"gyr|ang|rot|ars"), re.compile(r"acc|lin|mag|prox")
ISO_CODE = re.compile(r"(\w\w)head\w{6}(av|aa)([xyz])\w?")


class Channel(NamedTuple):
    family: str  # the name without its axis
    is_velocity: bool
    axis: str | None


def angular_channel(name: str) -> Channel | None:
    """What a name says, if it is that of an angular velocity or acceleration over time."""
    words, unit = heading_words(name)
    if len(words) == 1 and (code := ISO_CODE.fullmatch(words[0])):
        return Channel(words[0][:14] + words[0][15:], code[2] == "av", code[3])
    family, axis = split_axis(words)
    if _STATISTICS.intersection(words) or is_time(name):
        return None
    if _ACCELERATION.search(family):
        return Channel(family, False, axis)
    if _VELOCITY.search(family):
        return Channel(family, not _DERIVATIVE.search(family), axis)
    return Channel(family, "^" not in unit, axis) if unit and "/" in unit else None


def split_axis(words: list[str]) -> tuple[str, str | None]:
    if word := next((word for word in words if word in _AXES), None):
        return "".join(other for other in words if other != word), _AXES[word]
    name = "".join(words)
    joined = name.endswith(("x", "y", "z")) and not name.endswith(("ity", "ex"))
    return (name[:-1], name[-1]) if joined else (name, None)


def is_time(name: str) -> bool:
    words = heading_words(name)[0]
    if any("time" in word or word in ("zeit", "temps") for word in words):
        return True
    return [word for word in words if not (_OWN_SENSOR.match(word) or _OTHER_SENSOR.match(word))] == ["t"]


def likeliest_clocks(names: dict[int, str]) -> list[int]:
    """Those named after the gyroscope, or else after no sensor, or else any."""

    def rank(name: str) -> int:
        return 2 if _OWN_SENSOR.search(name.lower()) else 0 if _OTHER_SENSOR.search(name.lower()) else 1

    best = max(map(rank, names.values()), default=0)
    return [index for index, name in names.items() if rank(name) == best]


def find_rotations(names: Sequence[str], wanted: str | None) -> list[list[int]]:
    """The channels of each rotation, whole or not, among the names that hold `wanted`, by axis.

    Only the best kind is kept: whole before partial, and then velocity before acceleration.
    """
    families: dict[tuple[bool, str], list[tuple[str, int]]] = defaultdict(list)
    for index, name in enumerate(names):
        if (wanted or "").lower() in name.lower() and (channel := angular_channel(name)) and channel.axis:
            families[channel.is_velocity, channel.family].append((channel.axis, index))
    kinds = {key: (len({axis for axis, _ in found}), key[0]) for key, found in families.items()}
    best = max(kinds.values(), default=None)
    return [[index for _, index in sorted(found)] for key, found in families.items() if kinds[key] == best]


def the_rotation(names: Sequence[str], wanted: str | None, place: str) -> list[int]:
    """Where its x, y and z are."""
    rotations = find_rotations(names, wanted)
    axes = [getattr(angular_channel(names[index]), "axis", "") for index in rotations[0]] if rotations else []
    if axes != ["x", "y", "z"]:
        raise InputError(f"{place} needs one channel each of {WANTED}, but has {', '.join(axes) or 'none'}.")
    if len(rotations) > 1:
        listed = ", ".join(f"`{names[rotation[0]]}`" for rotation in rotations)
        raise InputError(f"{place} holds several rotations: {listed}. Give part of a name with --channel.")
    return rotations[0]
