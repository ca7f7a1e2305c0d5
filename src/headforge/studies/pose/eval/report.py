"""The pose study's HTML report."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.learning.loop import has_converged
from headforge.learning.stored import StoredModel
from headforge.measures.frames import POSE_COLUMNS
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import grouped_bars, learning_curves, picture_png, pose_traces
from headforge.studies.pose.eval.metrics import TRAITS, Trace, trait_of

_SHOWN_FRAMES = 200
_MEANINGS = {
    "keyframe": "alignment to a keyframe, weighted by a CNN",
    "zero": "predicts no motion",
    "flow_ridge": "optical flow and ridge regression",
    "lenet": "the paper's network",
    "before": "the model before fine-tuning",
    "from_scratch": "trained on this dataset alone",
}


def write_report(
    path: Path,
    model: StoredModel,
    baselines: dict[str, StoredModel],
    split: str,
    traces: list[Trace],
    scores: dict[str, Any],
) -> None:
    own = f"{model.kind} (this model)"
    models, results = {own: model, **baselines}, {own: scores["metrics"], **scores["baselines"]}
    by_axis = {name: list(result["rmse_by_axis"].values()) for name, result in results.items()}
    typical = sorted(traces, key=lambda trace: float(np.square(trace.errors).mean()))[len(traces) // 2]
    shown = slice(_SHOWN_FRAMES)
    histories = {name: one.history for name, one in models.items() if one.history and name != "before"}
    sections = [
        Section("Results", _caveats(model, split, traces), tables=[_summary(models, results)]),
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
            tables=[_traits(traces, results[own])],
        ),
    ]
    if histories:
        sections.append(
            Section("Loss curves", ["Each model has its own loss."], [learning_curves(histories)])
        )
    write_page(path, "Head pose in MRI", sections)


def _caveats(model: StoredModel, split: str, traces: list[Trace]) -> list[str]:
    description = traces[0].clip.dataset.description
    subjects = {trace.clip.group.subject for trace in traces}
    seen = len(subjects & set(model.data["subjects"]))
    lines = [
        f"Scored on {'all' if split == 'all' else f'the {split} split'}: "
        f"{sum(len(trace.truth) for trace in traces):,} frames of {len(subjects)} subjects, "
        f"of whom {seen} also appear in training. The dataset is split by {description.splits.by}.",
        "MSE scores the step from frame to frame, as the paper does, in mm² and degrees². "
        "RMSE scores the pose since the first frame, in mm and degrees.",
    ]
    if description.splits.leaky:
        lines.append(
            "This split is leaky: test pairs share frames with training pairs, so errors look too small."
        )
    if split != "test" and description.key == model.data["dataset"]:
        lines.append("These scores include frames that the model was trained or tuned on.")
    if "renderer" in description.recipe:
        lines.append(
            "The frames are synthetic, so these figures do not compare with any paper's, "
            "or with real footage."
        )
    return lines


def _summary(models: dict[str, StoredModel], results: dict[str, Any]) -> Table:
    rows = []
    for (name, model), result in zip(models.items(), results.values(), strict=True):
        training = "" if not model.history else f"{len(model.history)} epochs"
        training += ", not converged" if model.history and not has_converged(model.history) else ""
        shares = [
            f"{result[key]:.1%}" for key in ("interval_coverage", "out_of_range_share", "flagged_share")
        ]
        rows.append(
            [
                name,
                _MEANINGS.get(name, _MEANINGS[model.kind]),
                result["mse"],
                result["rmse"],
                *shares,
                training,
            ]
        )
    return Table(["model", "", "MSE", "RMSE", "in 95% interval", "out of range", "flagged", "training"], rows)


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
