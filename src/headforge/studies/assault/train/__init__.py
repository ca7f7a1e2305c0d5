"""The first layer, from a blow to tissue loads, and the second, from cases to injuries."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"resolve_training": "recipe", "train_model": "trainer"})
