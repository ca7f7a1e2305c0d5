"""A grid's cells. Each dataset, model and score is named by the content of all that it depends on."""

import traceback
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from headforge import workflow
from headforge.ablation.grid import Changes, Grid, Variant, under, without_training
from headforge.datasets.description import Description, identities
from headforge.errors import InputError
from headforge.files import content_key, file_sha256, read_json, write_json
from headforge.jobs.hints import AblationHints
from headforge.jobs.runner import Plan
from headforge.learning.stored import read_model
from headforge.studies import study_part


@dataclass(frozen=True)
class Data:
    recipe: Any
    plan: Plan

    @cached_property
    def key(self) -> str:
        return self.plan.description.key

    def folder(self, home: Path) -> Path:
        return home / "datasets" / self.key


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One variant with one seed. It is small, to be sent to a worker."""

    dataset: Path
    test_set: Path
    model: Path
    outcome: Path
    protocol: str | None
    training: Changes

    def result(self) -> dict[str, Any] | None:
        return read_json(self.outcome) if self.outcome.exists() else None

    def is_done(self) -> bool:
        return "metrics" in (self.result() or {})

    def run(self, device: str) -> None:
        if self.is_done():
            return
        try:
            workflow.train(
                self.dataset, self.model, model=self.protocol, device=device, overrides=self.training
            )
            result = workflow.evaluate(self.model, self.test_set, device=device)
            result["converged"] = read_model(self.model).has_converged()
            write_json(self.outcome, result)
        except Exception as error:  # whatever it is, the other cells go on
            write_json(self.outcome, {"error": explain(error), "traceback": traceback.format_exc()})


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A variant, planned."""

    variant: Variant
    data: Data
    test: Data
    training: Any  # the recipe, but for its seed
    cells: dict[int, Cell]  # by seed


Planned = list[Experiment | str]  # for each variant; text says why it cannot run


class Planner:
    def __init__(self, grid: Grid, home: Path) -> None:
        self.grid, self._home = grid, home
        self._planned: dict[str, Data] = {}
        self.study: str = self.recipe_of(grid.test_changes).study
        self.hints: AblationHints = study_part(self.study, "scenes").ABLATION

    def recipe_of(self, changes: Changes) -> Any:
        return workflow.load_recipe(self.grid.recipe, without_training(changes), self.grid.path.parent)

    def data_of(self, changes: Changes) -> Data:
        recipe = self.recipe_of(changes)
        if (name := recipe.model_dump_json()) not in self._planned:
            self._planned[name] = Data(recipe, study_part(self.study, "synth").plan_dataset(recipe))
        return self._planned[name]

    def test_changes(self, variant: Variant) -> Changes:
        return self.grid.test_changes | under(variant.changes, *self.hints.input_keys)

    def training_of(self, data: Data, changes: Changes) -> tuple[Any, Changes]:
        """The recipe, and the overrides that give it. It has only the baselines that the grid names."""
        resolve, own = study_part(self.study, "train").resolve_training, under(changes, "train")
        named = {key.split(".")[2] for key in own if key.startswith("train.baselines.")}
        usual = resolve(self.grid.model, data.recipe.train, own, None).baselines
        own |= {f"train.baselines.{kind}": None for kind in usual if kind not in named}
        return resolve(self.grid.model, data.recipe.train, own, None), own

    def plan(self, variant: Variant) -> Experiment:
        if "train.seed" in variant.changes:
            raise InputError(f"{self.grid.path}: `seeds` sets train.seed. Give the seeds there.")
        data = self.data_of(variant.changes)
        test = self.data_of(self.test_changes(variant))
        _require_unseen(data.plan.description, test.plan.description)
        training, overrides = self.training_of(data, variant.changes)
        files = [file_sha256(value) for _, value in training if isinstance(value, Path)]
        cells = {}
        for seed in self.grid.seeds:
            key = content_key(
                [
                    data.key,
                    training.model_dump(mode="json") | {"seed": seed},
                    files,
                    self.hints.training_version,
                ]
            )
            cells[seed] = Cell(
                dataset=data.folder(self._home),
                test_set=test.folder(self._home),
                model=self._home / "models" / key,
                outcome=self._home / "scores" / f"{key}-{test.key}.json",
                protocol=self.grid.model,
                training=overrides | {"train.seed": seed},
            )
        return Experiment(variant=variant, data=data, test=test, training=training, cells=cells)


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _require_unseen(variant: Description, test: Description) -> None:
    """A variant may be split otherwise than the test set is, or be larger."""
    if test.splits.leaky:
        return
    by_subject = not _members(test, ["train"], True) & _members(test, ["test"], True)
    if _members(variant, ["train", "validation"], by_subject) & _members(test, ["test"], by_subject):
        raise InputError(
            "It would train on the common test set. Give the largest size under `set` or `test`, "
            "and vary it downwards."
        )


def _members(description: Description, splits: list[str], by_subject: bool) -> set:
    spans = [pair for split in splits for pair in description.spans(split)]
    if by_subject:
        return identities((group.subject for group, _ in spans), description.provenance)
    return {(group.name, index - group.span[0]) for group, span in spans for index in range(*span)}
