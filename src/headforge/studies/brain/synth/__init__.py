"""Simulated impacts, or the user's own displacements, as a dataset."""

from headforge.studies.brain.synth.export import export_dataset
from headforge.studies.brain.synth.plan import plan_dataset

__all__ = ["export_dataset", "plan_dataset"]
