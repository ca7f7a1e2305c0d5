"""Progress bars, on standard error."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

log = logging.getLogger("headforge")
Item = TypeVar("Item")
_LOG_EVERY_S = 20


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` behind a bar on a terminal, or with a log line now and then elsewhere."""
    console = Console(stderr=True)
    if console.is_terminal:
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
