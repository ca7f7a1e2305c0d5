"""The training loop, stored models and intervals."""

from headforge.lazy import lazy_exports

# Generating needs no torch.
__getattr__ = lazy_exports(__name__, {"Job": "trainer", "choose_device": "devices", "find_device": "devices"})
