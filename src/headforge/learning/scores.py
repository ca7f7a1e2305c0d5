"""A model's results beside its baselines'."""

from dataclasses import dataclass
from typing import Any

from headforge.datasets.dataset import Dataset
from headforge.datasets.description import identities
from headforge.learning.stored import StoredModel

OWN = ""  # the name of the model itself, among its baselines


def with_baselines(model: StoredModel) -> dict[str, StoredModel]:
    return {OWN: model, **model.read_baselines()}


@dataclass(frozen=True)
class Scores:
    dataset: Dataset
    split: str
    models: dict[str, StoredModel]
    results: dict[str, dict[str, Any]]  # of the models that could be scored

    @property
    def titles(self) -> dict[str, str]:
        return {name: name or f"{self.models[OWN].kind} (this model)" for name in self.results}

    def as_json(self) -> dict[str, Any]:
        baselines = {name: result for name, result in self.results.items() if name != OWN}
        return {"metrics": self.results[OWN], "baselines": baselines}

    def leaks(self, subjects: str) -> list[str]:
        """Why the scores may flatter the model. `subjects` is the study's word for them."""
        model, description = self.models[OWN], self.dataset.description
        sides = (
            (description.subjects(self.split), description.provenance),
            (model.data["subjects"], model.data["provenance"]),
        )
        keyed = all("subject_keys" in provenance for _, provenance in sides)  # an export keeps only the names
        scored, taught = (identities(names, provenance if keyed else {}) for names, provenance in sides)
        if seen := scored & taught:
            return [f"This score is leaky: training saw {len(seen)} of these {len(scored)} {subjects}."]
        if self.split != "test" and model.was_trained_on(description):
            return ["This score is leaky: the model was trained or tuned on these samples."]
        return []
