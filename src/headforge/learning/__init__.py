"""The training loop, stored models and intervals."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"Job": "trainer", "choose_device": "loop"})  # generating needs no torch
