"""Progress bars, on standard error, and where the time went."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

log = logging.getLogger("headforge")
_LOG_EVERY_S = 20
_stopwatches: list[dict[str, list[float]]] = []


@contextmanager
def stopwatch() -> Iterator[dict[str, list[float]]]:
    """Collects, by name, the core-seconds of each `timed` block and `progress` loop inside it."""
    _stopwatches.append(defaultdict(list))
    try:
        yield _stopwatches[-1]
    finally:
        _stopwatches.pop()


@contextmanager
def timed(name: str) -> Iterator[None]:
    started_s = _core_seconds()
    try:
        yield
    finally:
        for spent_s in _stopwatches:
            spent_s[name].append(_core_seconds() - started_s)


@contextmanager
def quiet() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)


def _core_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def progress[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` behind a bar on a terminal, or with a log line now and then elsewhere."""
    with timed(description):
        yield from _shown(items, description, total)


def _shown[Item](items: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    console = Console(stderr=True)
    if console.is_terminal and log.level <= logging.INFO:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=console, redirect_stdout=False) as bar:
            yield from bar.track(items, total=total, description=description)
        return
    log.info("%s", description)
    logged_at = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - logged_at > _LOG_EVERY_S:
            log.info("%s: %d%s", description, done, f" of {total}" if total else "")
            logged_at = time.monotonic()
