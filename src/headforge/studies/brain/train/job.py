"""What each kind of model is given to train on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from headforge.learning.networks import load_weights, weights_of
from headforge.learning.trainer import Job
from headforge.studies.brain.basis import Basis
from headforge.studies.brain.train.recipe import Training


class Impacts(NamedTuple):
    spin_rad_s: np.ndarray  # (impact, frame, 3)
    coefficients: np.ndarray  # (impact, frame, mode)

    def strain_norms(self) -> np.ndarray:
        """(impact, frame): the root mean square of the displacement's gradient."""
        return np.array([np.linalg.norm(np.float32(impact), axis=1) for impact in self.coefficients])


@dataclass(frozen=True, kw_only=True)
class BrainJob(Job[Training]):
    training: Impacts
    validation: Impacts
    basis: Basis
    symmetric: bool

    def inherit(self, network: torch.nn.Module) -> bool:
        """Start from the parent. Returns whether its `exit` layers were left out, being for other modes."""
        if self.parent is None:
            return False
        arrays = self.parent.arrays()
        other_modes = not np.array_equal(arrays["modes"], self.basis.modes)
        own = {name: array for name, array in weights_of(network).items() if other_modes and "exit" in name}
        load_weights(network, arrays | own)
        return other_modes
