"""The surrogates, their inputs, and their training."""

from headforge.learning.loop import choose_device
from headforge.studies.brain.train.recipe import resolve_training
from headforge.studies.brain.train.trainer import train_model

__all__ = ["choose_device", "resolve_training", "train_model"]
