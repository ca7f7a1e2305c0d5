"""A trained second layer, ready to predict."""

from functools import cached_property
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.learning import stored
from headforge.learning.stored import StoredModel
from headforge.studies.assault.train.boosting import Trees
from headforge.studies.assault.train.first_layer import CLASSIFIER_KIND, FirstLayer

FIRST_LAYER_FOLDER = "first_layer"


class Classifier:
    def __init__(self, model: StoredModel) -> None:
        if model.kind != CLASSIFIER_KIND:
            raise InputError(
                f"{model.folder} is no injury classifier. `headforge train CASES --from MODEL` makes one."
            )
        self.model, self.first = model, FirstLayer(stored.read_model(model.folder / FIRST_LAYER_FOLDER))

    @cached_property
    def _forests(self) -> dict[str, list[Trees]]:
        arrays = self.model.arrays()
        return {
            name: [
                Trees.from_bytes(arrays[f"{name}.{index}"], platt)
                for index, platt in enumerate(about["platt"])
            ]
            for name, about in self.model.fitted["injuries"].items()
        }

    def record(self) -> dict[str, dict[str, Any]]:
        """The gist of its nested cross-validation."""
        return {
            injury: {key: about[key] for key in ("cases", "injured")}
            | {key: value for key, value in about["records"]["full"].items() if key != "roc"}
            | {"majority_accuracy": about["records"]["majority"]["accuracy"][0]}
            for injury, about in self.model.fitted["injuries"].items()
        }

    def probabilities(self, features: np.ndarray) -> dict[str, np.ndarray]:
        """For each injury, (1 + resample, case): from all the cases, and then from each resample of them."""
        return {
            name: np.array([trees.probabilities(features) for trees in forest])
            for name, forest in self._forests.items()
        }
