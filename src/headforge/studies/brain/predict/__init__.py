"""From a user's recordings to strain, by the solver or by a trained model."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"export_model": "onnx"})  # the solver needs no torch
