"""What each kind of model is given to train on."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from headforge.learning.loop import CHECKPOINT_FILE, History, Loss, Samples, fit, load_weights
from headforge.learning.stored import StoredModel
from headforge.studies.pose.fields import Clip, sample_pieces
from headforge.studies.pose.train.recipe import Training

_PIECE_FRAMES = 25
_VALIDATION_PART = 4


@dataclass(frozen=True, kw_only=True)
class Job:
    training: list[Clip]
    validation: list[Clip]
    recipe: Training
    parent: StoredModel | None
    folder: Path
    device: torch.device

    def pieces(self, *, overlap: bool = False) -> tuple[list[Clip], list[Clip]]:
        """Short clips to train and to validate on, as many as the recipe allows."""
        sample = partial(sample_pieces, frames=_PIECE_FRAMES, seed=self.recipe.seed, overlap=overlap)
        pairs = self.recipe.pairs
        return sample(self.training, pairs=pairs), sample(
            self.validation, pairs=pairs // _VALIDATION_PART + 1
        )

    def fit(self, network: torch.nn.Module, loss: Loss, training: Samples, validation: Samples) -> History:
        if self.parent:
            load_weights(network, self.parent.arrays())
        checkpoint = self.folder / CHECKPOINT_FILE
        return fit(
            network, loss, training, validation, self.recipe, checkpoint=checkpoint, device=self.device
        )
