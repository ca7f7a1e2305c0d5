"""`headforge brain`: strain from a sensor's file, and datasets from your own simulations."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from headforge.cli.options import Json, Output, Overrides, show
from headforge.errors import InputError
from headforge.studies import brain

app = typer.Typer(help="Brain strain, from the head's rotation.", no_args_is_help=True)
_SHOWN_ERRORS = 10

Axes = Annotated[
    str | None,
    Option(
        metavar="FRAME",
        help='"x forward, y left, z up" by default; `sae` is SAE J211. A file\'s own goes first.',
    ),
]
Units = Annotated[str | None, Option(metavar="s,rad/s", help="For columns whose headings have none.")]
Rate = Annotated[float | None, Option(metavar="HZ", help="The sample rate, if there is no time column.")]


@app.command()
def predict(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="CSV, TSV, xlsx, MATLAB or ISO-MME; or folders.")
    ],
    output: Output,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Use it in the solver's place.")
    ] = None,
    axes: Axes = None,
    units: Units = None,
    rate: Rate = None,
    channel: Annotated[
        str | None, Option(metavar="TEXT", help="Read only channels whose names hold this.")
    ] = None,
    cfc: Annotated[float, Option(metavar="CLASS", help="The SAE J211 filter; 0 is none.")] = 180,
    maps: Annotated[
        bool, Option("--maps", help="Write maps and a report for each of several impacts.")
    ] = False,
    displacement: Annotated[bool, Option("--displacement", help="Write the displacements too.")] = False,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Compute the strain of each recorded impact."""
    rows = brain.predict_files(
        files,
        output,
        model=model,
        axes=axes,
        units=units,
        rate_hz=rate,
        channel=channel,
        cfc=cfc,
        maps=maps,
        displacement=displacement,
        overrides=overrides or (),
    )
    errors = [row["error"] for row in rows if row["error"]]
    if as_json:
        print(json.dumps(rows, allow_nan=False))
    elif len(rows) == 1 and not errors:
        show(
            {
                key: f"{value:.3g}" if isinstance(value, float) else value
                for key, value in rows[0].items()
                if value not in (None, "", [])
            },
            False,
        )
    else:
        print(" MPS95   rad/s  source  impact")
        for row in (row for row in rows if not row["error"]):
            print("{mps95:6.3f} {peak_rad_s:7.1f}  {source:6}  {file} {event}".format(**row).rstrip())
        assumed = dict.fromkeys(note for row in rows for note in row["notes"] or () if "(assumed)" in note)
        print(
            *assumed, f"{output / 'summary.csv'} has the rest, with what was read from each file.", sep="\n"
        )
    if errors:
        heading = [f"{len(errors)} of {len(rows)} impacts failed."] if len(rows) > 1 else []
        raise InputError("\n".join(heading + errors[:_SHOWN_ERRORS]))


@app.command("import")
def import_displacements(
    source: Annotated[Path, Argument(help="It holds a folder for each impact, as `export` writes them.")],
    output: Output,
    voxel: Annotated[float, Option(metavar="MM", help="The size of the voxels to resample onto.")] = 4,
    axes: Axes = None,
    units: Units = None,
    rate: Rate = None,
    as_json: Json = False,
) -> None:
    """Make a dataset from your own finite-element displacements."""
    show(
        brain.import_displacements(source, output, voxel_mm=voxel, axes=axes, units=units, rate_hz=rate),
        as_json,
    )
