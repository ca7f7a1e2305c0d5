"""The tms study's HTML report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from headforge.datasets.dataset import Dataset
from headforge.learning.loop import convergence_of, split_by_task
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import learning_curves
from headforge.studies.tms.eval.metrics import PLACED_HEADS, POSITIONS, REACH_MM, Exam
from headforge.studies.tms.limits import LIMITS
from headforge.studies.tms.predict.pictures import windows_png
from headforge.studies.tms.predict.trained import Trained

_MEANINGS = {
    "segment": "segment the T1, then solve",
    "anares": "the paper's: T1 to tissues to field",
    "rawres": "T1 straight to field",
    "uniform": "solve a head of one tissue",
    "mean": "the training set's mean window",
}
_COLUMNS = {
    "mre_grey": "grey",
    "mre_white": "white",
    "mre_csf": "CSF",
    "mre_bone": "bone",
    "mre_scalp": "scalp",
    "placement_share": "placement",
    "out_of_range_share": "out of range",
}
_STEPS = {None: "", 1: ": tissues", 2: ": field"}


def write_report(
    path: Path,
    dataset: Dataset,
    split: str,
    routes: Mapping[str, Trained],
    first: Mapping[str, Exam],
    scores: dict[str, Any],
) -> None:
    """In `routes` and `first`, the model itself has the empty name."""
    results = {"": scores["metrics"], **scores["baselines"]}
    models = {name: one.model for name, one in routes.items()}
    titles = {name: name or f"{models[''].kind} (this model)" for name in results}
    rows = [
        [
            titles[name],
            _MEANINGS[models[name].kind],
            *(_percent(result[key]) for key in _COLUMNS),
            convergence_of(models[name].history),
        ]
        for name, result in results.items()
    ]
    heads = list(scores["metrics"]["mre_grey_by_head"])
    by_head = [
        [head, *(_percent(one["mre_grey_by_head"][head]) for one in results.values())] for head in heads
    ]
    about = [
        "The mean relative error of the field's strength, "
        f"in the windows of {len(heads)} heads of the `{split}` split. "
        f"The truth is the solver on their labels, at {dataset.description.recipe['solver_mm']:g} mm.",
        f"For `placement`, each route picks among {POSITIONS} positions within {REACH_MM} mm, "
        "at every yaw, on up to "
        f"{PLACED_HEADS} heads. It is the true field of its pick, against the best one's.",
        *["This score is leaky: training saw these heads."]
        * bool(set(heads) & set(models[""].data["subjects"])),
        "Our copy of the paper ends before its results, so nothing here compares with them. " + LIMITS,
    ]
    sample = dataset[dataset.samples(split)[0]]
    example = {"solver": sample["strength"].astype(float)} | {
        titles[name]: first[name].example for name in titles
    }
    histories = {
        titles[name] + _STEPS[task]: epochs
        for name in titles
        if name != "before"
        for task, epochs in split_by_task(models[name].history).items()
    }
    sections = [
        Section(
            "Results", about, tables=[Table(["route", "what it is", *_COLUMNS.values(), "training"], rows)]
        ),
        Section(
            "One window",
            ["A slice along the handle, with the coil above it."],
            [windows_png(sample["t1"], example)],
        ),
        Section("Grey matter, by head", tables=[Table(["head", *titles.values()], by_head)]),
        *([Section("Learning curves", pngs=[learning_curves(histories)])] if histories else []),
    ]
    write_page(path, "TMS fields", sections)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
