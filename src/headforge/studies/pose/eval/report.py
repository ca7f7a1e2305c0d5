"""The pose study's HTML report."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.learning.report import (
    TRUST,
    learning_sections,
    results_table,
)
from headforge.learning.scores import OWN, Scores
from headforge.measures.frames import POSE_COLUMNS
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import grouped_bars
from headforge.studies.pose.eval.metrics import TRAITS, Trace, trait_of
from headforge.studies.pose.predict.pictures import picture_png, pose_traces

_SHOWN_FRAMES = 200
_MEANINGS = {
    "keyframe": "alignment to a keyframe, weighted by a CNN",
    "anyrig": "the same, through a view that another CNN finds in the footage",
    "zero": "predicts no motion",
    "flow_ridge": "optical flow and ridge regression",
    "lenet": "the paper's network",
}
_COLUMNS = {"mse": ("MSE", ".3g"), "rmse": ("RMSE", ".3g"), **TRUST, "flagged_share": ("flagged", ".1%")}


def write_report(path: Path, scores: Scores, traces: list[Trace]) -> None:
    by_axis = {
        title: list(scores.results[name]["rmse_by_axis"].values()) for name, title in scores.titles.items()
    }
    typical = sorted(traces, key=lambda trace: float(np.square(trace.errors).mean()))[len(traces) // 2]
    shown = slice(_SHOWN_FRAMES)
    sections = [
        Section("Results", _caveats(scores, traces), tables=[results_table(scores, _MEANINGS, _COLUMNS)]),
        Section(
            "Sample frames", ["The first frame of each camera, for a few sequences."], [_samples(traces)]
        ),
        Section(
            "True and predicted motion",
            [f"{typical.clip.group.name}, the sequence with the median error. The band is the 95% interval."],
            [pose_traces(typical.poses[shown], typical.half_widths[shown], truth=typical.truth[shown])],
        ),
        Section(
            "Errors by degree of freedom",
            ["RMSE of the pose since the first frame, in mm or degrees."],
            [grouped_bars(POSE_COLUMNS, by_axis, "RMSE")],
            [Table(["model", *POSE_COLUMNS], [[name, *values] for name, values in by_axis.items()])],
        ),
        Section(
            "Errors by subject",
            ["A row that rests on a few heads says little."],
            tables=[_traits(traces, scores.results[OWN])],
        ),
        *learning_sections(scores, "Each model has its own loss."),
    ]
    write_page(path, "Head pose in MRI", sections)


def _caveats(scores: Scores, traces: list[Trace]) -> list[str]:
    description, split = scores.dataset.description, scores.split
    frames, subjects = sum(len(trace.truth) for trace in traces), len(description.subjects(split))
    lines = [
        f"Scored on {'all' if split == 'all' else f'the {split} split'} "
        f"(frames: {frames:,}; subjects: {subjects}). "
        f"The dataset is split by {description.splits.by}.",
        "MSE scores the step from frame to frame, as the paper does, in mm² and degrees². "
        "RMSE scores the pose since the first frame, in mm and degrees.",
    ]
    if description.splits.leaky:
        lines.append(
            "This split is leaky: test pairs share frames with training pairs, so errors look too small."
        )
    lines += scores.leaks("subjects")
    if "renderer" in description.recipe:
        lines.append(
            "The frames are synthetic, so these figures do not compare with any paper's, "
            "or with real footage."
        )
    return lines


def _samples(traces: list[Trace]) -> bytes:
    pictures = [np.hstack(list(trace.clip.images(0))) for trace in traces[:4]]
    return picture_png(
        np.block([pictures[:2], pictures[2:]]) if len(pictures) == 4 else np.hstack(pictures[:2])
    )


def _traits(traces: list[Trace], result: dict[str, Any]) -> Table:
    rows = [
        [
            trait.replace("_", " "),
            value,
            len({t.clip.group.subject for t in traces if trait_of(t, trait) == value}),
            rmse,
        ]
        for trait in TRAITS
        for value, rmse in result[f"rmse_by_{trait}"].items()
    ]
    return Table(["", "", "heads", "RMSE"], rows)
