"""Finding a rotation among the names that sensor makers give their channels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from headforge.errors import InputError
from headforge.formats.units import heading_words

_VELOCITY = re.compile(r"(ang|rot).*(vel|rate|speed)|gyr(?!.*acc)|omega|^(w|ω|av|rv|pav|prv|arv|ars)$")
_ACCELERATION = re.compile(r"(ang|rot|gyr).*acc|alpha|^(α|alp|aa|ra|paa|pra|aar)$")
_TIME = re.compile(r"^t$|time")
_ISO_CODE = re.compile(r"(\w\w)head\w{6}(av|aa)([xyz])\w?")


class Channel(NamedTuple):
    family: str  # the name without its axis
    is_velocity: bool
    axis: str | None
    unit: str | None


def angular_channel(name: str) -> Channel | None:
    """What a name says, if it is that of an angular velocity or acceleration."""
    words, unit = heading_words(name)
    if len(words) == 1 and (code := _ISO_CODE.fullmatch(words[0])):
        return Channel(words[0][:14] + words[0][15:], code[2] == "av", code[3], unit)
    axis = next((word for word in words if word in ("x", "y", "z")), None)
    family = "".join(word for word in words if word != axis)
    if axis is None and family.endswith(("x", "y", "z")) and not family.endswith(("velocity", "max")):
        family, axis = family[:-1], family[-1]
    if _VELOCITY.search(family) or _ACCELERATION.search(family):
        return Channel(family, not _ACCELERATION.search(family), axis, unit)
    return Channel(family, "^" not in unit, axis, unit) if unit and "/" in unit else None


def is_time(name: str) -> bool:
    return any(_TIME.search(word) for word in heading_words(name)[0])


def find_triples(names: Sequence[str], wanted: str | None, place: str) -> list[list[int]]:
    """The x, y and z of each rotation among the names that hold `wanted`. Velocities go first."""
    families: dict[tuple[bool, str], list[tuple[str, int]]] = defaultdict(list)
    for index, name in enumerate(names):
        if (wanted or "").lower() in name.lower() and (channel := angular_channel(name)) and channel.axis:
            families[channel.is_velocity, channel.family].append((channel.axis, index))
    whole = {
        key: sorted(found) for key, found in families.items() if {axis for axis, _ in found} == set("xyz")
    }
    for found in whole.values():
        if len(found) > 3:
            raise InputError(f"{place} has `{names[found[0][1]]}` or its like more than once. Keep one.")
    best = max((is_velocity for is_velocity, _ in whole), default=None)
    return [[index for _, index in found] for (is_velocity, _), found in whole.items() if is_velocity == best]


def only_one(candidates: Sequence[str], place: str) -> None:
    if len(candidates) > 1:
        listed = ", ".join(f"`{name}`" for name in candidates)
        raise InputError(
            f"{place} holds several rotations: {listed}. Choose with --channel and a part of the name."
        )
