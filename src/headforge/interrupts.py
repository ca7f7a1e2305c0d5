"""Letting Ctrl-C stop a solver that runs on another thread.

Python interrupts only the main thread. So a pool of threads has a flag, which it raises when its caller
stops waiting, and each solver looks at the flag between two calls of its kernel.
"""

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Event, Timer

_ELEMENT_STEPS_PER_RUN = 10_000_000  # about 0.1 to 0.3 s
_GRACE_S = 1.2
_flags: ContextVar[tuple[Event, ...]] = ContextVar("stop_flags", default=())


def stop_if_interrupted() -> None:
    """Raise CancelledError if nobody waits for this thread's result any more."""
    if any(flag.is_set() for flag in _flags.get()):
        raise CancelledError


def interruptible_runs(steps: int, elements: int) -> Iterator[tuple[int, int]]:
    """Cut `steps` time steps of so many `elements` into short (first, stop) runs for a kernel."""
    length = max(_ELEMENT_STEPS_PER_RUN // max(elements, 1), 1)
    for first in range(0, steps, length):
        stop_if_interrupted()
        yield first, min(first + length, steps)


@contextmanager
def interrupting_at_exit() -> Iterator[Callable[[], object]]:
    """Yields an initialiser for a pool's threads. Their work is interrupted when the block ends."""
    flag = Event()
    try:
        yield partial(_flags.set, (*_flags.get(), flag))
    finally:
        flag.set()


def limit_wait_after_ctrl_c() -> None:
    """For a process of our own: after Ctrl-C, exit even if a thread is busy compiling or inside a library.

    That loses nothing, since files are replaced atomically and the system releases the locks.
    """

    def interrupt(*_: object) -> None:
        deadline = Timer(_GRACE_S, os._exit, [128 + signal.SIGINT])
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores Ctrl-C
        signal.signal(signal.SIGINT, interrupt)
