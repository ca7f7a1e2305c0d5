"""Estimating a grid's time and disk, from the same work on a few samples."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from headforge import workflow
from headforge.ablation.cells import Cell, Data, Experiment, Planned, Planner
from headforge.ablation.grid import Changes, under
from headforge.ablation.results import Record
from headforge.datasets.description import Description, Stage
from headforge.datasets.shards import shard_fault
from headforge.errors import InputError
from headforge.jobs.runner import generate
from headforge.jobs.threads import one_library_thread
from headforge.jobs.workers import Workers
from headforge.progress import progress, quiet, stopwatch, timed


@dataclass(frozen=True)
class Cost:
    core_seconds: float = 0
    stored_bytes: float = 0

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.core_seconds + other.core_seconds, self.stored_bytes + other.stored_bytes)


class Probe:
    def __init__(self, planner: Planner, scratch: Path, existing: Sequence[Path], device: str) -> None:
        self._planner, self._scratch, self._existing, self._device = planner, scratch, existing, device
        self._counted: set[tuple[str, str]] = set()
        self._sample_s: dict[str, float] = {}  # by the small stage's key; of the whole, if it is common
        self._made: list[Path] = []

    def data_cost(self, data: Data, changes: Changes) -> Cost:
        """Of the shards that no dataset has, and that no earlier call has counted."""
        description, cost = data.plan.description, Cost()
        for place, stage in enumerate(description.all_stages):
            common = place < len(description.common)
            if not (missing := self._missing_samples(stage, description)):
                continue
            small, folder = self._small(data, changes)
            twin = small.plan.description.all_stages[place]
            stored = sum(path.stat().st_size for path in twin.shard_path(folder, 0).parent.iterdir())
            if common:
                size = self._planner.hints.common_sizes.get(stage.name, lambda _: 1)
                cost += Cost(self._sample_s[twin.key] * size(data.recipe) / size(small.recipe), stored)
            else:
                each_bytes = stored / sum(small.plan.description.shard_sizes)
                cost += Cost(missing * self._sample_s[twin.key], missing * each_bytes)
        return cost

    def cell_cost(self, experiment: Experiment) -> Cost:
        """Loops grow with the data, epochs with their number too, and the rest stays as it is."""
        hints, changes = self._planner.hints, experiment.variant.changes
        small, folder = self._small(experiment.data, changes)
        shrunk = {f"train.{key}": value for key, value in hints.shrink_training.items()}
        training, overrides = self._planner.training_of(
            small, under(changes, "train") | shrunk | {"train.epochs": 1}
        )
        for attempt in ("cold", "warm"):
            model = self._scratch / f"{next(iter(experiment.cells.values())).model.name}-{attempt}"
            with one_library_thread(), stopwatch() as training_s, timed("all"):
                workflow.train(
                    folder, model, model=self._planner.grid.model, device=self._device, overrides=overrides
                )
            with one_library_thread(), stopwatch() as scoring_s, timed("all"):
                workflow.evaluate(model, folder)
        growth = hints.epoch_size(experiment.training, _count(experiment.data, "train"))
        growth /= hints.epoch_size(training, _count(small, "train"))
        saving_s = sum(training_s["checkpoints"])
        steps_s = (
            sum(sum(each) for name, each in training_s.items() if name.startswith("Training")) - saving_s
        )
        seconds = (
            _scaled(training_s, growth)
            + (experiment.training.epochs - 1) * growth * steps_s
            + (experiment.training.epochs - growth) * saving_s
            + _scaled(scoring_s, _count(experiment.test, "test") / _count(small, "test"))
        )
        return Cost(seconds, sum(path.stat().st_size for path in model.rglob("*.*")))

    def _missing_samples(self, stage: Stage, description: Description) -> int:
        is_common = stage in description.common
        sizes = [1] if is_common else description.shard_sizes
        keys = [""] if is_common else description.shard_keys()
        new = {
            index: size for index, size in enumerate(sizes) if (stage.key, keys[index]) not in self._counted
        }
        self._counted |= {(stage.key, key) for key in keys}
        holders = [folder for folder in self._existing if stage.shard_path(folder, 0).parent.is_dir()]
        return sum(
            size
            for index, size in new.items()
            if all(shard_fault(stage.shard_path(folder, index), keys[index]) for folder in holders)
        )

    def _small(self, data: Data, changes: Changes) -> tuple[Data, Path]:
        small = self._planner.data_of(changes | self._planner.hints.shrink(data.recipe))
        plan, folder = small.plan, small.folder(self._scratch)
        if not self._made and plan.description.common:  # kernels compile on first use
            generate(plan, self._scratch / "cold", Workers(), shard=(0, len(plan.tasks)))
        if folder not in self._made:
            with stopwatch() as spent_s:
                generate(plan, folder, Workers(), reuse=self._made)
            self._made.append(folder)
            for stage in plan.description.all_stages:
                sizes = [1] if stage in plan.description.common else plan.description.shard_sizes
                if each_s := [s / size for s, size in zip(spent_s[stage.name], sizes, strict=False)]:
                    self._sample_s[stage.key] = min(each_s)
        return small, folder


def estimate_grid(
    planner: Planner, planned: Planned, existing: list[Path], device: str, cores: int
) -> Record:
    """The cost of a dataset is put down to the first cell that needs it."""
    grid, records, total = planner.grid, [], Cost()
    with tempfile.TemporaryDirectory() as scratch:
        probe = Probe(planner, Path(scratch), existing, device)
        for variant, one in progress(zip(grid.variants, planned, strict=True), "Probing", len(planned)):
            data, each, error = Cost(), Cost(), one if isinstance(one, str) else None
            if isinstance(one, Experiment) and not all(map(Cell.is_done, one.cells.values())):
                try:
                    with quiet():
                        data = probe.data_cost(one.test, planner.test_changes(variant))
                        data += probe.data_cost(one.data, variant.changes)
                        each = probe.cell_cost(one)
                except InputError as failure:
                    error = f"Its probe failed: {failure}"
            for seed in grid.seeds:
                record = {"variant": variant.labels, "seed": seed, "status": "done"}
                if isinstance(one, str) or not one.cells[seed].is_done():
                    cost, data = data + each, Cost()
                    total += cost
                    record |= {"status": "failed", "error": error} if error else {"status": "missing"}
                    record |= {"core_seconds": cost.core_seconds, "gigabytes": cost.stored_bytes / 1e9}
                records.append(record)
    return {
        "cells": records,
        "failed": sum(record["status"] == "failed" for record in records),
        "core_hours": total.core_seconds / 3600,
        "cores": cores,
        "minutes": total.core_seconds / 60 / cores,
        "gigabytes": total.stored_bytes / 1e9,
    }


def _count(data: Data, split: str) -> int:
    return data.plan.description.splits.count(split)


def _scaled(spent_s: dict[str, list[float]], growth: float) -> float:
    """The whole time, if the loops that show progress grow."""
    loops_s = sum(
        sum(each) for name, each in spent_s.items() if name not in ("all", "batches", "checkpoints")
    )
    return sum(spent_s["all"]) + (growth - 1) * loops_s
