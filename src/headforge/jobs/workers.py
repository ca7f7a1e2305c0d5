"""Running calls on this machine's cores, in processes that may die without taking the others along."""

import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from numbers import Integral
from typing import Self

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from headforge.errors import InputError
from headforge.jobs.threads import available_threads, thread_budget
from headforge.progress import progress
from headforge.startup import collect_garbage_rarely

Call = Callable[[], object]  # it leaves its result in files, and is safe to repeat
MAX_WORKERS = 4096
_TRIES = 3
# loky replaces a worker whose memory has grown. Nothing is lost by that.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)


class Workers:
    """This process alone. `Cores` and `Slurm` share the calls out, for as long as they are entered."""

    is_here = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        pass

    def run(self, calls: Sequence[Call], label: str, *, threads: int | None = None) -> str | None:
        """Returns why some calls did not end, if so. `threads` fixes each call's, and so its rounding."""
        for call in progress(calls, label, len(calls)) if calls else ():
            _call_within(threads or available_threads(), call)
        return None


class Cores(Workers):
    def __init__(self, count: int | None = None) -> None:
        if count is not None and not (isinstance(count, Integral) and 1 <= count <= MAX_WORKERS):
            raise InputError(
                f"workers={count}: give a number of cores from 1 to {MAX_WORKERS:,}, or leave it out."
            )
        self.count = count or available_threads()
        self._processes: dict[tuple[int, int], ProcessPoolExecutor] = {}

    def __exit__(self, *failure: object) -> None:
        while self._processes:
            self._processes.popitem()[1].shutdown(kill_workers=True)

    def run(self, calls: Sequence[Call], label: str, *, threads: int | None = None) -> str | None:
        """An exception in a call is raised here at once. A call whose process dies is tried again."""
        processes = min(max(self.count // (threads or 1), 1), len(calls))
        if not calls or (processes == 1 and threads is None):
            return super().run(calls, label, threads=self.count)
        endings = self._run_apart(calls, processes, threads or self.count // processes)
        lost = sum(not ended for ended in progress(endings, label, len(calls)))
        return f"A worker died {_TRIES} times over, perhaps for lack of memory." if lost else None

    def _run_apart(self, calls: Sequence[Call], processes: int, threads: int) -> Iterator[bool]:
        waiting, idle = deque((call, 1) for call in calls), [(slot, threads) for slot in range(processes)]
        running: dict[Future, tuple[tuple[int, int], Call, int]] = {}
        while waiting or running:
            while waiting and idle:
                place, (call, attempt) = idle.pop(), waiting.popleft()
                running[self._submit(place, call)] = place, call, attempt
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                place, call, attempt = running.pop(future)
                idle.append(place)
                if not isinstance(future.exception(), BrokenProcessPool):
                    future.result()
                    yield True
                elif attempt < _TRIES:
                    waiting.appendleft((call, attempt + 1))
                else:
                    yield False

    def _submit(self, place: tuple[int, int], call: Call) -> Future:
        threads = place[1]
        try:
            return self._processes[place].submit(_call_within, threads, call)
        except KeyError, BrokenProcessPool:
            # Libraries read their thread counts when they load, and only the parent may draw progress bars.
            limits = dict.fromkeys(
                ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)
            )
            self._processes[place] = ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=limits | {"TTY_COMPATIBLE": "0"}
            )
            return self._processes[place].submit(_call_within, threads, call)


def _call_within(threads: int, call: Call) -> None:
    with thread_budget(threads):
        call()


def _start_worker(parent: int) -> None:
    """It ends when its parent does."""
    collect_garbage_rarely()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.05)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
