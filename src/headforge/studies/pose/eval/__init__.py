"""Metrics, baselines and figures."""

from pathlib import Path
from typing import Any

from headforge.datasets.dataset import Dataset
from headforge.learning.stored import StoredModel
from headforge.studies.pose.eval.metrics import score, track_clips
from headforge.studies.pose.fields import clips_of


def evaluate_model(model: StoredModel, dataset: Dataset, split: str, report: Path | None) -> dict[str, Any]:
    clips, baselines = clips_of(dataset, split), model.read_baselines()
    traces = track_clips(model, clips)
    scores = {
        "metrics": score(traces),
        "baselines": {name: score(track_clips(baseline, clips)) for name, baseline in baselines.items()},
    }
    if report:
        from headforge.studies.pose.eval.report import write_report  # matplotlib is slow to import

        write_report(report, model, baselines, split, traces, scores)
    return scores
