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
        """What `eval` prints. A leaky score also has `leaky`, and the reason in `leaks`."""
        baselines = {name: result for name, result in self.results.items() if name != OWN}
        scores = {"metrics": self.results[OWN], "baselines": baselines}
        leaks = self.leaks("subjects")
        return scores | {"leaky": True, "leaks": leaks} if leaks else scores

    def leaks(self, subjects: str) -> list[str]:
        """Why the scores may flatter the model. `subjects` is the study's word for them."""
        description = self.dataset.description
        # The baseline `before` is the parent, which a model of version 0.1 records nowhere else.
        trainings = [
            data for name in (OWN, "before") if name in self.models for data in self.models[name].lineage()
        ]
        scored = description.subjects(self.split)
        for role, verb in (
            ("subjects", "training saw"),
            ("validation_subjects", "the model was trained or tuned on"),
        ):
            if seen := {
                name for data in trainings for name in _seen_in(data, role, scored, description.provenance)
            }:
                return [f"This score is leaky: {verb} {len(seen)} of these {len(scored)} {subjects}."]
        if self.split != "test" and any(data["dataset"] == description.key for data in trainings):
            return ["This score is leaky: the model was trained or tuned on these samples."]
        return []


def _seen_in(training: dict[str, Any], role: str, names: list[str], provenance: dict[str, Any]) -> list[str]:
    """Those of a dataset's subjects who stand under `role` in the record of a training."""
    if "subject_keys" not in provenance or "subject_keys" not in training["provenance"]:
        return sorted(set(names) & set(training[role]))  # an export keeps only the names
    trained = identities(training[role], training["provenance"])
    return [name for name in names if identities([name], provenance) <= trained]
