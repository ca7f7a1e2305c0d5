"""What each kind of model is given to train on."""

from dataclasses import dataclass
from functools import partial

import torch

from headforge.learning.networks import load_weights
from headforge.learning.trainer import Job
from headforge.studies.pose.clips import Clip, sample_pieces
from headforge.studies.pose.train.recipe import Training

_PIECE_FRAMES = 25
_VALIDATION_PART = 4


@dataclass(frozen=True, kw_only=True)
class PoseJob(Job[Training]):
    training: list[Clip]
    validation: list[Clip]

    def pieces(self, *, overlap: bool = False) -> tuple[list[Clip], list[Clip]]:
        """Short clips to train and to validate on, as many as the recipe allows."""
        sample = partial(sample_pieces, frames=_PIECE_FRAMES, seed=self.recipe.seed, overlap=overlap)
        pairs = self.recipe.pairs
        return sample(self.training, pairs=pairs), sample(
            self.validation, pairs=pairs // _VALIDATION_PART + 1
        )

    def inherit(self, network: torch.nn.Module) -> None:
        if self.parent:
            load_weights(network, self.parent.arrays())
