"""The models, their inputs and their augmentation."""

from headforge.learning.loop import choose_device
from headforge.studies.pose.train.recipe import resolve_training
from headforge.studies.pose.train.trainer import train_model

__all__ = ["choose_device", "resolve_training", "train_model"]
