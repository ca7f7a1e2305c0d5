"""From pictures to head motion."""

from headforge.studies.pose.predict.onnx import export_model

__all__ = ["export_model"]
