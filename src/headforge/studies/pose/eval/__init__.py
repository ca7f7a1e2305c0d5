"""Metrics, baselines and figures."""

from pathlib import Path
from typing import Any

from headforge.datasets.dataset import Dataset
from headforge.learning.scores import Scores, with_baselines
from headforge.learning.stored import StoredModel
from headforge.studies.pose.clips import clips_of
from headforge.studies.pose.eval.metrics import score, track_clips


def evaluate_model(model: StoredModel, dataset: Dataset, split: str, report: Path | None) -> dict[str, Any]:
    clips, models = clips_of(dataset, split), with_baselines(model)
    traces = track_clips(model, clips)
    results = {name: score(track_clips(one, clips) if name else traces) for name, one in models.items()}
    scores = Scores(dataset, split, models, results)
    if report:
        from headforge.studies.pose.eval.report import write_report  # matplotlib is slow to import

        write_report(report, scores, traces)
    return scores.as_json()
