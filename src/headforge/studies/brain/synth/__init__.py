"""Simulated impacts, or the user's own displacements, as a dataset."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"export_dataset": "export", "plan_dataset": "plan"})
