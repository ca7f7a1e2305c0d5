"""Scenes, or a lab's own footage, to a dataset, and back to plain files."""

from headforge.studies.pose.synth.export import export_dataset
from headforge.studies.pose.synth.plan import plan_dataset

__all__ = ["export_dataset", "plan_dataset"]
