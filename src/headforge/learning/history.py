"""A training's losses, epoch by epoch, and whether it has converged."""

from typing import Any

History = list[dict[str, float]]
_FEWEST_EPOCHS = 10  # a shorter run flattens out just because its learning rate is spent


def epochs_since_best(history: History) -> int:
    losses = [epoch["validation"] for epoch in history]
    return len(losses) - 1 - losses.index(min(losses)) if losses else 0


def has_converged(history: History) -> bool:
    """Whether, in each task, the last third of ten or more epochs gained under 10% in validation loss."""
    curves = ([epoch["validation"] for epoch in epochs] for epochs in split_by_task(history).values())
    return all(
        len(own) >= _FEWEST_EPOCHS and min(own) > 0.9 * min(own[: 2 * len(own) // 3]) for own in curves
    )


def split_by_task(history: History) -> dict[Any, History]:
    """A model that is trained in stages numbers them as `task`."""
    tasks = dict.fromkeys(epoch.get("task") for epoch in history)
    return {task: [epoch for epoch in history if epoch.get("task") == task] for task in tasks}
