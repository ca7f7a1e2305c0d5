"""The commands that all studies share."""

import io
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import headforge
from headforge.cli import assault, brain, clusters, hood, pose, tms
from headforge.cli.options import (
    Device,
    Json,
    OptionalOutput,
    Output,
    Overrides,
    Recipe,
    Workers,
    show,
    show_estimate,
    show_scores,
)
from headforge.errors import InputError
from headforge.interrupts import limit_wait_after_ctrl_c
from headforge.startup import collect_garbage_rarely
from headforge.torchrun import RANK

app = typer.Typer(
    help=headforge.__doc__,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # rich would double the time that --help takes
    pretty_exceptions_enable=False,
)
app.add_typer(pose.app, name="pose")
app.add_typer(brain.app, name="brain")
app.add_typer(hood.app, name="hood")
app.add_typer(tms.app, name="tms")
app.add_typer(assault.app, name="assault")
Stored = Annotated[Path, Argument(metavar="DATASET|MODEL")]
Reuse = Annotated[list[Path] | None, Option(metavar="DATASET", help="Take unchanged stages from it.")]


@app.command()
def run(
    recipe: Recipe,
    output: OptionalOutput = None,
    overrides: Overrides = None,
    workers: Workers = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Generate, train and report, by default into runs/RECIPE."""
    show_scores(
        headforge.run(recipe, output, overrides=overrides or (), workers=workers, device=device), as_json
    )


@app.command()
def synth(
    recipe: Recipe,
    output: Output,
    overrides: Overrides = None,
    workers: Workers = None,
    shard: clusters.Shard = "0/1",
    reuse: Reuse = None,
    slurm: clusters.Slurm = False,
    profile: clusters.Profile = None,
    partition: clusters.Partition = None,
    time: clusters.Time = None,
    mem: clusters.Memory = None,
    gpus: clusters.Gpus = None,
    tasks: clusters.Tasks = None,
    as_json: Json = False,
) -> None:
    """Generate a dataset, or the rest of one."""
    cluster = clusters.slurm_settings(
        slurm, profile=profile, partition=partition, time=time, mem=mem, gpus=gpus, tasks=tasks
    )
    made = headforge.synth(
        recipe,
        output,
        overrides=overrides or (),
        workers=workers,
        shard=clusters.part_of(shard),
        reuse=reuse or (),
        slurm=cluster,
    )
    show(made, as_json)


@app.command()
def train(
    dataset: Path,
    output: Output,
    model: Annotated[
        str | None, Option(metavar="NAME", help="A kind of model, or a training recipe.")
    ] = None,
    start_from: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")
    ] = None,
    overrides: Overrides = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Train a model and its baselines, or go on with one."""
    show(
        headforge.train(
            dataset, output, model=model, start_from=start_from, device=device, overrides=overrides or ()
        ),
        as_json,
    )


@app.command("eval")
def evaluate(
    model: Path,
    dataset: Path,
    split: Annotated[str, Option(metavar="test|validation|all")] = "test",
    output: OptionalOutput = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Score a model beside its baselines. With -o, write the report."""
    show_scores(headforge.evaluate(model, dataset, split=split, output=output, device=device), as_json)


@app.command()
def ablate(
    grid: Annotated[str, Argument(help="A grid's name in eval/, or a file.")],
    output: Output,
    overrides: Overrides = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the cells, with their time and disk.")] = False,
    workers: Workers = None,
    device: Device = "auto",
    shard: clusters.Shard = "0/1",
    reuse: Reuse = None,
    slurm: clusters.Slurm = False,
    profile: clusters.Profile = None,
    partition: clusters.Partition = None,
    time: clusters.Time = None,
    mem: clusters.Memory = None,
    gpus: clusters.Gpus = None,
    tasks: clusters.Tasks = None,
    as_json: Json = False,
) -> None:
    """Generate, train and score a grid of variants. Exits 1 if a cell failed."""
    cluster = clusters.slurm_settings(
        slurm, profile=profile, partition=partition, time=time, mem=mem, gpus=gpus, tasks=tasks
    )
    result = headforge.ablate(
        grid,
        output,
        overrides=overrides or (),
        dry_run=dry_run,
        workers=workers,
        device=device,
        shard=clusters.part_of(shard),
        reuse=reuse or (),
        slurm=cluster,
    )
    if as_json:
        show(result, as_json)
    elif dry_run:
        show_estimate(result)
    else:
        print((output / "results.md").read_text("utf-8"), end="")
    raise typer.Exit(1 if result.get("failed") else 0)


@app.command()
def inspect(path: Stored, as_json: Json = False) -> None:
    """Say what a dataset or model holds, and test its checksums."""
    summary = headforge.inspect(path)
    show(summary, as_json)
    if faults := summary["faults"]:
        raise InputError(f"{faults[0]}. Delete what is damaged, and rerun the command that made it.")


@app.command()
def export(path: Stored, output: Output, as_json: Json = False) -> None:
    """Write a dataset as plain files, or a model as ONNX."""
    show(headforge.export(path, output), as_json)


@app.command()
def doctor(as_json: Json = False) -> None:
    """Say what is installed, and how to mend what is not."""
    report = headforge.doctor()
    if as_json:
        show(report, as_json)
    else:
        for name, part in report["parts"].items():
            state = "ok" if part["ok"] else "MISSING" if part["required"] else "absent"
            print(f"{name:15} {state:8} {part['found']} {part.get('cure', '')}".rstrip())
    raise typer.Exit(0 if report["healthy"] else 1)


def main() -> None:
    collect_garbage_rarely()
    limit_wait_after_ctrl_c()
    log = logging.getLogger("headforge")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be valid UTF-8
    if RANK:  # under torchrun, the first speaks
        log.setLevel(logging.WARNING)
        sys.stdout = io.StringIO()
    try:
        app(prog_name="headforge")
    except InputError as error:
        log.error("headforge: %s", error)
        sys.exit(2)
    except OSError as error:  # a missing file, a full disk, no permission
        log.error("headforge: %s: %s.", error.filename or "A file", error.strerror or error)
        sys.exit(2)
