"""One table of means and intervals over seeds, as CSV, Markdown and HTML with plots."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from headforge.ablation.grid import Grid
from headforge.files import write_atomically
from headforge.formats.tables import write_table
from headforge.progress import log
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import interval_plot

Record = dict[str, Any]
_SHOWN_METRICS = 3


def summarise(grid: Grid, cells: Sequence[Record]) -> list[Record]:
    """A row for each variant. `cells` are in the grid's order, with the seeds last."""
    rows = []
    for index, variant in enumerate(grid.variants):
        own = cells[index * len(grid.seeds) :][: len(grid.seeds)]
        done = [cell for cell in own if cell["status"] == "done"]
        baselines = done[0]["baselines"] if done else {}
        rows.append(
            {
                "variant": variant.labels,
                "seeds": len(done),
                "converged": sum(cell["converged"] for cell in done),
                "metrics": _intervals([cell["metrics"] for cell in done]),
                "baselines": {
                    name: _intervals([cell["baselines"][name] for cell in done]) for name in baselines
                },
            }
        )
    return rows


def _intervals(scores: Sequence[Record]) -> dict[str, Record]:
    """Each metric's mean, and the half-width of its 95% interval by Student's t. One seed gives none."""
    names = [name for name in next(iter(scores), {}) if all(isinstance(one[name], float) for one in scores)]
    columns = {name: [score[name] for score in scores] for name in names}
    factor = stats.t.ppf(0.975, len(scores) - 1) if len(scores) > 1 else None
    return {
        name: {"mean": float(np.mean(values)), "half_width": factor and float(factor * stats.sem(values))}
        for name, values in columns.items()
    }


def write_results(folder: Path, grid: Grid, result: Record) -> None:
    rows, axes = result["table"], list(grid.variants[0].labels)
    known = list(dict.fromkeys(name for row in rows for name in row["metrics"]))
    if known and (unknown := set(grid.metrics) - set(known)):
        log.warning("There is no metric %s. There are %s.", min(unknown), ", ".join(known))
    shown = [name for name in grid.metrics if name in known] or known[:_SHOWN_METRICS]
    _write_csv(folder / "results.csv", rows, axes, known)
    table = _readable_table(rows, shown)
    lines = [table.headings, ["---"] * len(table.headings), *table.rows]
    markdown = "".join(f"| {' | '.join(map(_plain_markdown, line))} |\n" for line in lines)
    if lacking := sum(cell["status"] != "done" for cell in result["cells"]):
        markdown += f"\n{lacking} of {len(result['cells'])} cells have no result: see report.html.\n"
    if result["leaky"]:
        markdown += "\nThese scores are leaky: the test split shares its subjects with training.\n"
    write_atomically(folder / "results.md", markdown.encode())
    about = [
        f"Means over the training seeds {grid.seeds}, ± the half-width of a 95% interval. "
        "The intervals leave out the chance in the choice of data. "
        "Every variant is scored on the test split of the base recipe"
        + (", which is leaky." if result["leaky"] else ", and none has trained on it."),
        "A model has converged if the last third of ten or more epochs gained under 10% in validation loss.",
    ]
    sections = [
        Section("Results", about, tables=[table]),
        Section("Plots", pngs=[_plot(rows, axes, name) for name in shown]),
    ]
    if failed := [cell for cell in result["cells"] if cell["status"] != "done"]:
        reasons = [
            [*cell["variant"].values(), cell["seed"], cell.get("error", "Not run yet.")] for cell in failed
        ]
        sections.insert(0, Section("Cells with no result", tables=[Table([*axes, "seed", "why"], reasons)]))
    write_page(folder / "report.html", f"Ablation: {grid.path.stem}", sections)


def _readable_table(rows: Sequence[Record], metrics: Sequence[str]) -> Table:
    """Baselines get a column each, of the first metric."""
    baselines = list(dict.fromkeys(name for row in rows for name in row["baselines"])) if metrics else []
    headings = [*rows[0]["variant"], *metrics, *(f"{name}: {metrics[0]}" for name in baselines), "converged"]
    return Table(
        headings,
        [
            [
                *map(str, row["variant"].values()),
                *(_with_interval(row["metrics"].get(name)) for name in metrics),
                *(_with_interval(row["baselines"].get(name, {}).get(metrics[0])) for name in baselines),
                f"{row['converged']} of {row['seeds']}",
            ]
            for row in rows
        ],
    )


def _with_interval(figure: Record | None) -> str:
    if figure is None:
        return "none"
    mean, half_width = (
        np.format_float_positional(figure[key] or 0, digits, fractional=False, trim="-")
        for key, digits in (("mean", 3), ("half_width", 2))
    )
    return f"{mean} ± {half_width}" if (figure["half_width"] or 0) > 1e-9 * abs(figure["mean"]) else mean


def _plain_markdown(text: object) -> str:
    return re.sub(r"[\\`*<>|\[\]]", r"\\\g<0>", " ".join(str(text).split()))


def _write_csv(path: Path, rows: Sequence[Record], axes: list[str], metrics: list[str]) -> None:
    # An axis keeps all its digits, which a float's fixed places would not.
    columns = {axis: [_in_full(row["variant"][axis]) for row in rows] for axis in axes}
    columns |= {f"{name}_count": [row[name] for row in rows] for name in ("seeds", "converged")}
    for name in metrics:
        for part in ("mean", "half_width"):
            columns[f"{name}_{part}"] = [row["metrics"].get(name, {}).get(part) for row in rows]
    for baseline in dict.fromkeys(name for row in rows for name in row["baselines"]):
        for name in metrics:
            columns[f"{baseline}_{name}_mean"] = [
                row["baselines"].get(baseline, {}).get(name, {}).get("mean") for row in rows
            ]
    write_table(path, list(columns.values()), headings=list(columns), missing="")


def _in_full(label: Any) -> Any:
    return Decimal(str(label)) if isinstance(label, float) else label


def _plot(rows: Sequence[Record], axes: list[str], metric: str) -> bytes:
    """Along the first axis, with a series for each setting of the others."""
    series: dict[str, dict[str, tuple[float, float]]] = {}
    for row in rows:
        if figure := row["metrics"].get(metric):
            name = ", ".join(f"{axis}={row['variant'][axis]}" for axis in axes[1:])
            series.setdefault(name, {})[str(row["variant"][axes[0]])] = (
                figure["mean"],
                figure["half_width"] or 0,
            )
    return interval_plot(series, axes[0], metric)
