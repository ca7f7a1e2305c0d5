"""From the user's head to a field or a placement, by the solver or by a trained model."""

from headforge.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"export_model": "onnx"})
