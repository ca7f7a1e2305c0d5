"""The parts that all studies' reports on a model share."""

from collections.abc import Mapping

import numpy as np

from headforge.learning.history import split_by_task
from headforge.learning.scores import Scores
from headforge.learning.stored import StoredModel
from headforge.reports.page import Section, Table
from headforge.reports.plots import learning_curves

Columns = Mapping[str, tuple[str, str]]  # by a result's key: its heading, and its number's format
TRUST: Columns = {
    "interval_coverage": ("in its 95% interval", ".1%"),
    "out_of_range_share": ("out of range", ".1%"),
}
_FINE_TUNING = {"before": "before fine-tuning", "from_scratch": "trained on this dataset alone"}


def results_table(scores: Scores, meanings: Mapping[str, str], columns: Columns) -> Table:
    """`meanings` says what each kind of model is."""
    rows = [
        [
            scores.titles[name],
            _FINE_TUNING.get(name) or meanings[scores.models[name].kind],
            *(spelled(result[key], spec) for key, (_, spec) in columns.items()),
            _training(scores.models[name]),
        ]
        for name, result in scores.results.items()
    ]
    return Table(["model", "what it is", *(heading for heading, _ in columns.values()), "training"], rows)


def spelled(value: float | list[float] | None, spec: str) -> str:
    """A list is a range."""
    return "" if value is None else "–".join(format(one, spec) for one in np.ravel(value))


def _training(model: StoredModel) -> str:
    return "" if not model.history else "converged" if model.has_converged() else "not converged"


def cross_validation_sections(scores: Scores, columns: Columns, about: str) -> list[Section]:
    folded = {
        scores.titles[name]: one
        for name, result in scores.results.items()
        if (one := result.get("cross_validation"))
    }
    if not folded:
        return []
    shown = {key: columns[key] for key in next(iter(folded.values()))}
    rows = [
        [
            title,
            *(
                f"{np.mean(one[key]):{spec}} ± {np.std(one[key], ddof=1):{spec}}"
                for key, (_, spec) in shown.items()
            ),
        ]
        for title, one in folded.items()
    ]
    table = Table(["model", *(heading for heading, _ in shown.values())], rows)
    return [Section("Cross-validation", [f"{about} The mean ± deviation over the folds."], tables=[table])]


def learning_sections(scores: Scores, *about: str, tasks: Mapping[int, str] | None = None) -> list[Section]:
    """With `tasks`, each of them has a panel of its own."""
    histories = {}
    for name, title in scores.titles.items():
        if name != "before" and (history := scores.models[name].history):
            for task, epochs in split_by_task(history).items() if tasks else [(None, history)]:
                histories[f"{title}: {tasks[task]}" if tasks and task else title] = epochs
    return [Section("Learning curves", about, [learning_curves(histories)])] if histories else []
