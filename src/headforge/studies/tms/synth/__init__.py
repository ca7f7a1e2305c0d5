"""Procedural heads, or the user's own, as a dataset of solved windows."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"export_dataset": "export", "plan_dataset": "plan"})
