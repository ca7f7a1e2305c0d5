"""The options that commands share, and how a result is printed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Recipe = Annotated[
    str, Argument(metavar="STUDY|RECIPE", help="A study, a recipe's name in synth/, or a file.")
]
Output = Annotated[Path, Option("-o", "--output", help="Where to write.")]
OptionalOutput = Annotated[Path | None, Option("-o", "--output", help="The folder to write to.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a recipe key; repeatable.")
]
Workers = Annotated[
    int | None, Option(min=1, help="How many cores to use; all by default. On Slurm, each task's.")
]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where the networks run.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]


def show(result: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else "\n".join(_lines(result)))


def show_rounded(result: dict[str, Any], as_json: bool) -> None:
    show(result if as_json else rounded(result), as_json)


def rounded(value: Any) -> Any:
    """For people: to four digits, and without what is empty."""
    if isinstance(value, dict):
        return {key: rounded(one) for key, one in value.items() if one is not None}
    if isinstance(value, list):
        return list(map(rounded, value))
    return float(f"{value:.4g}") if isinstance(value, float) else value


def show_scores(scores: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return show(scores, as_json)
    keys = [key for key, value in scores["metrics"].items() if isinstance(value, float)]
    if scores["metrics"].get("simulated"):
        print("On a SIMULATED cohort: this says nothing about real injuries.")
    for leak in scores.get("leaks", ()):
        print(leak)
    width = max(12, *map(len, ["", *scores["baselines"]]))
    print(" " * width + "".join(f"{key:>{max(len(key) + 2, 11)}}" for key in keys))
    for name, values in {"model": scores["metrics"], **scores["baselines"]}.items():
        print(f"{name:{width}}" + "".join(f"{values[key]:{max(len(key) + 2, 11)}.3g}" for key in keys))


def show_estimate(estimate: dict[str, Any]) -> None:
    for cell in estimate["cells"]:
        name = ", ".join(f"{axis}={label}" for axis, label in cell["variant"].items())
        cost = f"{cell.get('core_seconds', 0) / 60:8.1f} core-min {cell.get('gigabytes', 0):8.3f} GB"
        print(f"{cell['status']:8}{cost}  {name}, seed {cell['seed']}  {cell.get('error', '')}".rstrip())
    print(
        f"About {estimate['core_hours']:.2g} core-hours, or {estimate['minutes']:.0f} minutes on "
        f"{estimate['cores']} cores, and {estimate['gigabytes']:.2g} GB."
    )


def _lines(result: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in result.items():
        if isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from _lines(value, indent + "  ")
        elif isinstance(value, list):
            yield f"{indent}{key}: {', '.join(map(str, value)) or 'none'}"
        else:
            yield f"{indent}{key}: {value}"
