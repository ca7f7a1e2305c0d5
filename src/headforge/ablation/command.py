"""`headforge ablate`, as a Python function."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from headforge.ablation.cells import Cell, Data, Experiment, Planned, Planner, explain
from headforge.ablation.grid import read_grid
from headforge.ablation.probe import estimate_grid
from headforge.ablation.results import Record, summarise, write_results
from headforge.datasets.description import FILE_NAME
from headforge.errors import InputError
from headforge.files import PathLike, as_path, as_paths, remove_partials, write_json
from headforge.jobs.recipes import Overrides
from headforge.jobs.runner import generate, require_part
from headforge.jobs.slurm import choose_workers
from headforge.jobs.threads import available_threads
from headforge.jobs.workers import Workers
from headforge.learning.devices import choose_device
from headforge.outputs import claim_shared_folder, exclusive_use, require_free_or_own, require_same_job
from headforge.progress import log

_MARKER = "ablation.json"


def ablate(
    grid: PathLike,
    output: PathLike,
    *,
    overrides: Overrides = (),
    dry_run: bool = False,
    workers: int | None = None,
    device: str = "auto",
    shard: tuple[int, int] = (0, 1),
    reuse: PathLike | Sequence[PathLike] = (),
    slurm: Mapping[str, Any] | None = None,
) -> Record:
    """Generate, train and score whatever `output` lacks of a grid, and write its table.

    `reuse` takes datasets, or other ablations' folders. `dry_run` writes nothing, and estimates the cost.
    """
    require_part(shard)
    home = as_path(output).absolute()
    planner = Planner(read_grid(grid, overrides), home)
    # Cells are stored by their content, so the same grid may come back with other axes or settings.
    job = {"grid": planner.grid.path.stem, "study": planner.study}
    require_free_or_own(home, job, record_name=_MARKER)
    others = [folder for one in as_paths(reuse) for folder in _datasets_in(one, required=True)]
    where = choose_workers(home, workers, slurm)
    # A cluster's nodes may have a GPU where this machine has none.
    asked = "auto" if device == "cuda" and not where.is_here else device
    on_gpu = choose_device(asked).type == "cuda"
    planned, cores = _plan(planner), workers or available_threads()
    if dry_run:
        return estimate_grid(planner, planned, [*_datasets_in(home), *others], device, cores)

    require_same_job(home, claim_shared_folder(home, _MARKER, job), job)
    # Only processes that were each given a part may share the folder.
    with exclusive_use(home, f"{shard[0]}-of-{shard[1]}"):
        # A cell's threads decide its rounding, so they must not depend on how many cells are left.
        threads = cores if on_gpu else max(cores // (len(planned) * len(planner.grid.seeds)), 1)
        return _run(planner, planned, home, others, where, shard, device, threads)


def _run(
    planner: Planner,
    planned: Planned,
    home: Path,
    others: list[Path],
    where: Workers,
    shard: tuple[int, int],
    device: str,
    threads: int,
) -> Record:
    experiments = [one for one in planned if isinstance(one, Experiment)]
    with where:
        failures = _generate(experiments, home, others, where, shard)
        cells = {cell.outcome: cell for one in experiments for cell in one.cells.values()}
        waiting = [
            cell
            for cell in list(cells.values())[shard[0] :: shard[1]]
            if not cell.is_done() and not failures.keys() & {cell.dataset, cell.test_set}
        ]
        for cell in waiting:
            cell.outcome.unlink(missing_ok=True)
        calls = [partial(cell.run, device) for cell in waiting]
        if reason := where.run(calls, "Training and scoring cells", threads=threads):
            failures |= {cell.outcome: reason for cell in waiting}
    if shard[1] == 1:
        for folder in (home, home / "scores"):
            remove_partials(folder)
    records = [
        {"variant": variant.labels, "seed": seed} | _outcome(one, seed, failures)
        for variant, one in zip(planner.grid.variants, planned, strict=True)
        for seed in planner.grid.seeds
    ]
    for record in records:
        if record["status"] == "failed":
            log.warning("Failed: %s, seed %d. %s", record["variant"], record["seed"], record["error"])
    result = {
        "table": summarise(planner.grid, records),
        "cells": records,
        "failed": sum(record["status"] == "failed" for record in records),
        "leaky": experiments[0].test.plan.description.splits.leaky,
    }
    write_json(home / "results.json", result)
    write_results(home, planner.grid, result)
    log.info("Report: %s", home / "report.html")
    return result | {"cells_run": len(waiting)}


def _plan(planner: Planner) -> Planned:
    planned: Planned = []
    for variant in planner.grid.variants:
        try:
            planned.append(planner.plan(variant))
        except (InputError, OSError) as error:
            planned.append(f"{variant.name}: {explain(error)}")
    if all(isinstance(one, str) for one in planned):
        raise InputError(f"No cell of {planner.grid.path} can run. {planned[0]}")
    return planned


def _datasets_in(folder: Path, *, required: bool = False) -> list[Path]:
    found = [
        path.parent for pattern in ("", "datasets/*/") for path in sorted(folder.glob(pattern + FILE_NAME))
    ]
    if required and not found:
        raise InputError(f"--reuse {folder} is neither a dataset nor an ablation's folder.")
    return found


def _generate(
    experiments: list[Experiment], home: Path, others: list[Path], where: Workers, shard: tuple[int, int]
) -> dict[Path, str]:
    """Each dataset takes the stages that it shares from those before. Returns why some are unfinished."""
    needed: dict[Path, Data] = {
        data.folder(home): data
        for one in experiments
        if not all(map(Cell.is_done, one.cells.values()))
        for data in (one.test, one.data)
    }
    failures: dict[Path, str] = {}
    # A process with only a part makes that of every dataset first, and then what the others have not yet.
    for part in dict.fromkeys([shard, (0, 1)]):
        for number, (folder, data) in enumerate(needed.items(), 1):
            log.info("Dataset %d of %d: %s", number, len(needed), folder)
            failures.pop(folder, None)
            try:
                reuse = [*_datasets_in(home), *others]
                generate(data.plan, folder, where, shard=part, reuse=reuse, begin=shard[0] / shard[1])
            except Exception as error:  # whatever it is, the other variants go on
                failures[folder] = explain(error)
                log.warning("%s", failures[folder])
    return failures


def _outcome(experiment: Experiment | str, seed: int, failures: dict[Path, str]) -> Record:
    if isinstance(experiment, str):
        return {"status": "failed", "error": experiment}
    cell = experiment.cells[seed]
    places = {"dataset": f"datasets/{cell.dataset.name}", "model": f"models/{cell.model.name}"}
    result = cell.result() or {}
    if "metrics" in result:
        return {"status": "done"} | places | result
    causes = (result.get("error"), *map(failures.get, (cell.dataset, cell.test_set, cell.outcome)))
    error = next(filter(None, causes), None)
    return {"status": "failed", "error": error} | places if error else {"status": "missing"}
