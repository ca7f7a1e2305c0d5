"""A trained model, ready to predict."""

from collections.abc import Mapping

import numpy as np
import torch

from headforge.jobs.recipes import validate
from headforge.learning.networks import NetworkPlacement, in_batches, load_weights
from headforge.learning.stored import StoredModel
from headforge.studies.hood.fields import NUMBER_NAMES
from headforge.studies.hood.scenes.recipe import Voxels
from headforge.studies.hood.train.networks import BATCH, FLOPS_PER_VOXEL, Ensemble, as_rows, input_fields
from headforge.studies.hood.train.recipe import Training

_RANGE_MARGIN = 0.1  # of the training range, on either side


class Surrogate:
    def __init__(self, model: StoredModel) -> None:
        self.model, self.fields = model, input_fields(model.kind)
        self.voxels = validate(Voxels, model.fitted["voxels"], str(model.folder))
        self.network = Ensemble(validate(Training, model.recipe, str(model.folder)))
        load_weights(self.network, model.arrays())
        self._placement = NetworkPlacement(self.network)

    def predict(self, fields: Mapping[str, np.ndarray]) -> np.ndarray:
        """(impact, 3): HIC15, and the ends of its 95% interval."""
        return self._run(self.network, len(self.network), fields)

    def predict_by_fold(self, fold: int, fields: Mapping[str, np.ndarray]) -> np.ndarray:
        return 1000 * np.exp(self._run(self.network[fold], 1, fields)[:, 0])

    def _run(self, network: torch.nn.Module, members: int, fields: Mapping[str, np.ndarray]) -> np.ndarray:
        rows = as_rows(self.model.kind, fields)
        # The networks that take no voxels are too small to gain from a GPU.
        flops_per_impact = members * FLOPS_PER_VOXEL.get(self.model.kind, 0) * self.voxels.side**3
        device = self._placement.device_for(len(rows) * flops_per_impact)
        return in_batches(network, rows, BATCH, device).astype(float)

    def out_of_range(self, fields: Mapping[str, np.ndarray]) -> list[str]:
        """For each impact, the first of its numbers that training never came near, or nothing."""
        lowest, highest = np.array(self.model.fitted["training_range"])
        margin = _RANGE_MARGIN * (highest - lowest) + 0.01 * np.abs(highest)
        outside = (fields["numbers"] < lowest - margin) | (fields["numbers"] > highest + margin)
        outside = np.column_stack([outside, fields.get("draft_hic15", np.ones(len(outside))) == 0])
        return [(*NUMBER_NAMES, "failed draft")[row.argmax()] * bool(row.any()) for row in outside]
