"""A trained first layer, ready to predict."""

from collections.abc import Mapping

import numpy as np

from headforge.errors import InputError
from headforge.jobs.recipes import validate
from headforge.learning.intervals import half_widths
from headforge.learning.networks import NetworkPlacement, in_batches, load_weights
from headforge.learning.stored import StoredModel
from headforge.studies.assault.fields import OUTPUT_NAMES
from headforge.studies.assault.scenes.blows import Blow, beyond_sampling
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.train.inputs import as_inputs, starting_logs, takes_draft
from headforge.studies.assault.train.networks import GaussianProcess, Mlps, Rows

CLASSIFIER_KIND = "injury"
_BATCH = 4096


class FirstLayer:
    def __init__(self, model: StoredModel) -> None:
        if model.kind == CLASSIFIER_KIND:
            raise InputError(f"{model.folder} is an injury classifier, not a model of tissue loads.")
        self.model, self.recipe = model, validate(Recipe, model.data["recipe"], str(model.folder))
        build = GaussianProcess if model.kind == "gp" else Mlps
        self.network = Rows([build(*shape) for shape in model.fitted["shapes"]])
        self.takes_draft = takes_draft(model.kind)
        load_weights(self.network, model.arrays())
        self._placement = NetworkPlacement(self.network)

    def predict(self, fields: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """(blow, output), and the factor above and below it that its 95% interval reaches."""
        inputs = as_inputs(self.model.kind, self.recipe, fields)
        device = self._placement.device_for(flops=0)  # these networks take milliseconds on the CPU
        logs = starting_logs(self.model.kind, fields) + in_batches(self.network, inputs, _BATCH, device)
        widths = half_widths(np.array(self.model.fitted["interval_factors"]), error_cues(self.recipe, fields))
        return np.exp(logs), np.exp(widths)

    def out_of_range(self, fields: Mapping[str, np.ndarray]) -> np.ndarray:
        names = list(self.recipe.impactors)
        blows = map(
            Blow.from_numbers, (names[index] for index in fields["impactor"]), fields["blow"], strict=True
        )
        beyond = np.array([bool(beyond_sampling(self.recipe, blow)) for blow in blows])
        return beyond | np.isnan(fields["draft"][:, 0]) if self.takes_draft else beyond

    def require_same_inputs(self, recipe: Mapping, source: object) -> None:
        other = validate(Recipe, recipe, str(source))
        if len({(*one.impactors, one.draft_voxel_mm) for one in (other, self.recipe)}) > 1:
            raise InputError(
                f"{source} has other impactors or drafts than {self.model.folder}. Make both alike."
            )


def error_cues(recipe: Recipe, fields: Mapping[str, np.ndarray]) -> np.ndarray:
    """(blow, output, 2): padded and bare impactors have errors of their own."""
    padded = np.array([one.pad is not None for one in recipe.impactors.values()])[fields["impactor"]]
    return np.c_[padded, ~padded][:, None].repeat(len(OUTPUT_NAMES), 1).astype(float)
