"""Metrics, baselines and figures."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.scores import Scores, with_baselines
from headforge.learning.stored import StoredModel
from headforge.studies.pose.clips import clips_of
from headforge.studies.pose.eval.metrics import score, track_clips


def evaluate_model(model: StoredModel, dataset: Dataset, split: str, report: Path | None) -> dict[str, Any]:
    models = with_baselines(model)
    clips = [clip for clip in clips_of(dataset, split) if np.isfinite(clip.poses()[:, 0]).sum() > 1]
    if not clips:
        raise InputError(
            f"{dataset.path} has under two poses in its `{split}` split, so there is nothing to score. "
            "Import it with --poses, or score --split all."
        )
    traces = track_clips(model, clips)
    results = {name: score(track_clips(one, clips) if name else traces) for name, one in models.items()}
    scores = Scores(dataset, split, models, results)
    if report:
        from headforge.studies.pose.eval.report import write_report  # matplotlib is slow to import

        write_report(report, scores, traces)
    return scores.as_json()
