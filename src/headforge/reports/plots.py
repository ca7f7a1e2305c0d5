"""Figures, as PNG bytes."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def grouped_bars(groups: Sequence[str], series: Mapping[str, Sequence[float]], quantity: str) -> bytes:
    figure = Figure((12, 3.6), layout="constrained")
    axis, width = figure.subplots(), 0.8 / len(series)
    for index, (name, values) in enumerate(series.items()):
        axis.bar(np.arange(len(groups)) - 0.4 + (index + 0.5) * width, values, width, label=name, log=True)
    axis.set_xticks(range(len(groups)), groups)
    axis.set_ylabel(quantity)
    figure.legend(loc="outside upper center", ncols=len(series))
    return as_png(figure)


def learning_curves(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> bytes:
    figure = Figure((min(5 * len(histories), 12), 3.4), layout="constrained")
    axes = figure.subplots(1, len(histories), squeeze=False)[0]
    for axis, (name, history) in zip(axes, histories.items(), strict=True):
        for split in ("train", "validation"):
            axis.semilogy(range(1, len(history) + 1), [epoch[split] for epoch in history], ".-", label=split)
        axis.set(title=name, xlabel="epoch", ylabel="loss")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
        axis.legend()
    return as_png(figure)


def line_panels(
    panels: Mapping[str, Mapping[str, np.ndarray]], step_name: str, *, log: bool = False
) -> bytes:
    """A panel for each quantity, with its named lines over the same steps."""
    figure = Figure((12, 3.6), layout="constrained")
    for axis, (quantity, lines) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for name, values in lines.items():
            axis.plot(values, label=name)
        axis.set(xlabel=step_name, ylabel=quantity, yscale="log" if log else "linear")
        axis.legend()
    return as_png(figure)


def agreement(
    pairs: Mapping[str, Sequence[tuple[float, float]]], quantity: str, *, log: bool = False
) -> bytes:
    """Predicted against true values, for each model."""
    figure = Figure((min(4 * len(pairs), 12), 3.8), layout="constrained")
    axes = figure.subplots(1, len(pairs), sharex=True, sharey=True, squeeze=False)[0]
    scale = "log" if log else "linear"
    for axis, (name, values) in zip(axes, pairs.items(), strict=True):
        axis.plot(*[[np.min(values), np.max(values)]] * 2, color="0.75")
        axis.plot(*np.transpose(values), ".")
        axis.set(title=name, xlabel=f"true {quantity}", xscale=scale, yscale=scale)
        axis.tick_params("x", which="minor", labelrotation=90)  # within one decade they would overlap
    axes[0].set_ylabel("predicted")
    return as_png(figure)


def heat_rows(maps: Mapping[str, np.ndarray], row_names: Sequence[str], step_name: str) -> bytes:
    figure = Figure((12, 1.3 * len(maps)), layout="constrained")
    axes = figure.subplots(len(maps), sharex=True)
    for axis, (name, values) in zip(axes, maps.items(), strict=True):
        shown = axis.imshow(values, aspect="auto", vmin=0, vmax=1, interpolation="nearest")
        axis.set(ylabel=name, yticks=range(len(row_names)), yticklabels=row_names)
    axes[-1].set_xlabel(step_name)
    figure.colorbar(shown, ax=axes)
    return as_png(figure)


def interval_plot(
    series: Mapping[str, Mapping[str, tuple[float, float]]], across: str, quantity: str
) -> bytes:
    """Each series has a mean and a half-width at some labels."""
    figure = Figure((9, 3.6), layout="constrained")
    axis, labels = figure.subplots(), list(dict.fromkeys(label for own in series.values() for label in own))
    for index, (name, own) in enumerate(series.items()):
        places = [labels.index(label) + 0.4 * ((index + 0.5) / len(series) - 0.5) for label in own]
        means, half_widths = np.transpose(list(own.values()))
        axis.errorbar(places, means, half_widths, fmt="o", capsize=3, label=name.replace("$", r"\$"))
    axis.set_xticks(range(len(labels)), labels, parse_math=False)
    axis.set_xlabel(across, parse_math=False)
    axis.set(ylabel=quantity, xlim=(-0.5, len(labels) - 0.5))
    if len(series) > 1:
        figure.legend(loc="outside right upper")
    return as_png(figure)


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None})
    return buffer.getvalue()
