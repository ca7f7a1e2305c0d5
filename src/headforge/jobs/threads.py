"""Running kernels on all cores. They release the interpreter lock, so threads suffice."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from itertools import islice, repeat

import cv2
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from headforge.interrupts import interrupting_at_exit

_budgets: list[int] = []


def available_threads() -> int:
    return _budgets[-1] if _budgets else cpu_count()


@contextmanager
def thread_budget(threads: int) -> Iterator[None]:
    """This process's share of the cores."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(threads)
    _budgets.append(threads)
    try:
        yield
    finally:
        _budgets.pop()
        cv2.setNumThreads(before)


def one_library_thread() -> AbstractContextManager:
    """Keep BLAS and torch to the calling thread.

    Small problems lose more to a library's idle threads than they gain, and round differently on them.
    """
    return _libraries("torch" in sys.modules).limit(limits=1)


@cache
def _libraries(_with_torch: bool) -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own)

    return ThreadpoolController()


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """`map`, in order, working only a little ahead of the reader so that memory stays flat."""
    threads = threads or available_threads()
    pending: deque[Future[Result]] = deque()
    with one_library_thread(), _interruptible_pool(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _interruptible_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """At an error or Ctrl-C, waiting calls are dropped and running solvers stop."""
    with ExitStack() as ending, interrupting_at_exit() as initialiser:
        pool = ThreadPoolExecutor(threads, initializer=initialiser)
        ending.callback(pool.shutdown, cancel_futures=True)
        yield pool


def read_ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """`items`, produced on another thread while the caller works on the ones before."""
    source = iter(items)
    for batch in map_threads(lambda _: list(islice(source, 4)), repeat(None), threads=1):
        if not batch:
            return
        yield from batch
