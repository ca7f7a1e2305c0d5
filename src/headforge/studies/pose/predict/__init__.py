"""From images to head motion."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"export_model": "onnx"})  # tracking needs no torch
