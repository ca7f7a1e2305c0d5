"""The surrogates, their inputs, and their training."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"resolve_training": "recipe", "train_model": "trainer"})
