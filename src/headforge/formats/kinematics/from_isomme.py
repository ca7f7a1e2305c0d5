"""The impacts in an ISO-MME test: one for each dummy's head."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from headforge.errors import InputError
from headforge.formats.isomme import Channel, read_channels
from headforge.formats.kinematics.axes import SAE_AXES
from headforge.formats.kinematics.names import WANTED, find_rotations, the_rotation
from headforge.formats.kinematics.recording import Series, Signal, Signals


def from_isomme(path: Path, wanted: str | None) -> Signals:
    test, heads = read_channels(path), defaultdict(list)
    for channel in test:
        if find_rotations([channel.code], wanted):
            heads[channel.code[:12]].append(channel)
    if not heads:
        raise InputError(f"{path}: its test has no channels of a head's {WANTED}, like 11HEAD0000H3AVXP.")
    return [partial(_signal, f"{path}, {head}", head, own, test) for head, own in heads.items()]


def _signal(place: str, head: str, own: list[Channel], test: list[Channel]) -> Signal:
    def series(channel: Channel) -> tuple[Series, Series]:
        unit = channel.header.get("unit", "").replace("1/s", "rad/s")
        return Series("time [s]", channel.times_s(test)), Series(
            f"{channel.code} [{unit}]", channel.samples()
        )

    # A test may hold the same channels in several filter classes. The first is taken.
    own = [own[index] for index in find_rotations([channel.code for channel in own], None)[0]]
    chosen = the_rotation([channel.code for channel in own], None, place)
    return Signal(place, head, [series(own[index]) for index in chosen], axes=SAE_AXES)
