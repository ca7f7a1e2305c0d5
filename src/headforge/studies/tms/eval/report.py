"""The tms study's HTML report."""

from collections.abc import Mapping
from pathlib import Path

from headforge.learning.report import (
    TRUST,
    learning_sections,
    results_table,
    spelled,
)
from headforge.learning.scores import OWN, Scores
from headforge.reports.page import Section, Table, write_page
from headforge.studies.tms.eval.metrics import PLACED_HEADS, POSITIONS, REACH_MM, Exam
from headforge.studies.tms.limits import LIMITS
from headforge.studies.tms.predict.pictures import windows_png

_MEANINGS = {
    "segment": "segment the T1, then solve",
    "anares": "the paper's: T1 to tissues to field",
    "rawres": "T1 straight to field",
    "uniform": "solve a head of one tissue",
    "mean": "the training set's mean window",
}
_COLUMNS = {
    **{f"mre_{name.lower()}": (name, ".1%") for name in ("grey", "white", "CSF", "bone", "scalp")},
    "placement_share": ("placement", ".1%"),
    "out_of_range_share": TRUST["out_of_range_share"],
}


def write_report(path: Path, scores: Scores, first: Mapping[str, Exam]) -> None:
    """`first` has each route's exam on the first head."""
    dataset, split, titles = scores.dataset, scores.split, scores.titles
    heads = list(scores.results[OWN]["mre_grey_by_head"])
    by_head = [
        [head, *(spelled(one["mre_grey_by_head"][head], ".1%") for one in scores.results.values())]
        for head in heads
    ]
    about = [
        "The mean relative error of the field's strength, "
        f"in the windows of the {split} split (heads: {len(heads)}). "
        f"The truth is the solver on their labels, at {dataset.description.recipe['solver_mm']:g} mm.",
        f"For placement, each route picks among {POSITIONS} positions within {REACH_MM} mm, at every yaw, "
        f"on up to {PLACED_HEADS} heads. It is the true field of its pick, against the best one's.",
        *scores.leaks("heads"),
        f"Nothing here is compared with the paper's results. {LIMITS}",
    ]
    sample = dataset[dataset.samples(split)[0]]
    example = {"solver": sample["strength"].astype(float)} | {
        titles[name]: first[name].example for name in titles
    }
    sections = [
        Section("Results", about, tables=[results_table(scores, _MEANINGS, _COLUMNS)]),
        Section(
            "One window",
            ["A slice along the handle, with the coil above it."],
            [windows_png(sample["t1"], example)],
        ),
        Section("Grey matter, by head", tables=[Table(["head", *titles.values()], by_head)]),
        *learning_sections(scores, tasks={1: "tissues", 2: "field"}),
    ]
    write_page(path, "TMS fields", sections)
