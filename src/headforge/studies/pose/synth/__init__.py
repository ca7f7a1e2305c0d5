"""Scenes, or a lab's own footage, to a dataset, and back to plain files."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"export_dataset": "export", "plan_dataset": "plan"})
