"""What each kind of model is given to train on."""

from dataclasses import dataclass
from functools import partial

import torch

from headforge.learning.networks import load_weights
from headforge.learning.trainer import Job
from headforge.studies.pose.clips import Clip, sample_pieces
from headforge.studies.pose.train.labels import labelled_runs
from headforge.studies.pose.train.recipe import Training

_PIECE_FRAMES = 25
_VALIDATION_PART = 4


@dataclass(frozen=True, kw_only=True)
class PoseJob(Job[Training]):
    """A model of one rig to train, with the clips of its training and validation splits."""

    training: list[Clip]
    validation: list[Clip]

    def pieces(self, *, overlap: bool = False) -> tuple[list[Clip], list[Clip]]:
        """Short, fully labelled clips to train and to validate on, as many as the recipe allows.

        Parameters
        ----------
        overlap
            Whether clips that have too few frames are cut into overlapping pieces.
        """
        sample = partial(sample_pieces, frames=_PIECE_FRAMES, seed=self.recipe.seed, overlap=overlap)
        pairs = self.recipe.pairs
        training = sample(labelled_runs(self.training), pairs=pairs)
        validation = sample(labelled_runs(self.validation), pairs=pairs // _VALIDATION_PART + 1)
        return training, validation

    def inherit(self, network: torch.nn.Module) -> None:
        """Give `network` the weights of the model that training starts from, if there is one."""
        if self.parent:
            load_weights(network, self.parent.arrays())
