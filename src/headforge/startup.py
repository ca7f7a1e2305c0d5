"""What a process of our own does first. A program that imports headforge is left as it is."""

import atexit
import gc
import sys


def collect_garbage_rarely() -> None:
    """Libraries make millions of lasting objects as they load. Sweeping them takes a fifth of the start."""
    gc.set_threshold(50_000)
    atexit.register(_skip_last_sweep)


def _skip_last_sweep() -> None:
    # torch's optimisers load Triton, which prints pages of warnings if its objects are not collected.
    if "triton" not in sys.modules:
        gc.freeze()
