"""The whole-head segmenter, the paper's networks, and their training."""

from headforge.learning.loop import choose_device
from headforge.studies.tms.train.recipe import resolve_training
from headforge.studies.tms.train.trainer import train_model

__all__ = ["choose_device", "resolve_training", "train_model"]
