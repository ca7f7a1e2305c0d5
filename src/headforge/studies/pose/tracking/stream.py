"""Tracking recorded frames, where looking ahead is allowed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Frame = TypeVar("Frame")
Result = TypeVar("Result")
REHEARSED_FRAMES = 16


def rehearsed(
    track: Callable[[Frame], Result], rewind: Callable[[], None], frames: Iterable[Frame]
) -> Iterator[Result]:
    """Track the opening twice, so that its frames too gain from the face's shape that they teach."""
    frames = iter(frames)
    opening = list(islice(frames, REHEARSED_FRAMES))
    for frame in opening:
        track(frame)
    rewind()
    return map(track, chain(opening, frames))
