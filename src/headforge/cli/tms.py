"""`headforge tms`: fields and coil placements on your heads, and datasets from your own scans."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from headforge.cli.options import Json, Output, Overrides, Workers, show, show_rounded
from headforge.studies import tms

app = typer.Typer(
    help="The electric field of TMS. For research, not for planning treatment.", no_args_is_help=True
)

Head = Annotated[
    Path, Argument(metavar="HEAD", help="NIfTI labels, a SimNIBS mesh or m2m folder; or a T1, with --model.")
]
Model = Annotated[Path | None, Option("--model", metavar="MODEL", help="It reads HEAD as a T1.")]
Coil = Annotated[str, Option(metavar="NAME|FILE", help="A name in scenes/, a .ccd or a .tcd.")]
Didt = Annotated[float, Option(metavar="A/µS", help="The current's rate of change.")]
_COIL = "magstim_70mm"


@app.command()
def field(
    head: Head,
    output: Output,
    placement: Annotated[
        Path | None, Option(metavar="FILE", help="A matsimnibs matrix, or a Brainsight or Localite export.")
    ] = None,
    marker: Annotated[str | None, Option(metavar="NAME|N", help="Which of the file's placements.")] = None,
    at: Annotated[str | None, Option(metavar="SITE", help="A 10–20 site, such as C3.")] = None,
    yaw: Annotated[
        float | None, Option(metavar="DEGREES", help="With --at: clockwise, from a handle that points back.")
    ] = None,
    distance: Annotated[float | None, Option(metavar="MM", help="With --at: from the scalp; 4.")] = None,
    didt: Didt = 1,
    coil: Coil = _COIL,
    model: Model = None,
    voxel_mm: Annotated[
        float | None, Option(metavar="MM", help="The solver's; by default the input's, down to 1.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write the field under one placement, in V/m, with a picture."""
    result = tms.solve_field(
        tms.load_head(head, model),
        output,
        placement=placement,
        marker=marker,
        at=at,
        yaw_deg=yaw,
        distance_mm=distance,
        coil=coil,
        didt_a_us=didt,
        voxel_mm=voxel_mm,
    )
    del result["field"]
    show_rounded(result, as_json)


@app.command()
def optimize(
    head: Head,
    target: Annotated[str, Option(metavar="X,Y,Z|FILE", help="A point in mm, a NIfTI mask, or an atlas.")],
    output: Output,
    space: Annotated[str, Option(metavar="world|mni", help="The target's.")] = "world",
    label: Annotated[str | None, Option(metavar="NAME|N", help="The atlas's region.")] = None,
    radius: Annotated[float, Option(metavar="MM", help="Of the target around a point.")] = 5,
    objective: Annotated[str, Option(metavar="magnitude|direction")] = "magnitude",
    direction: Annotated[
        str | None, Option(metavar="X,Y,Z", help="In world axes; by default into the cortex.")
    ] = None,
    positions: Annotated[
        int | None, Option(min=1, help="On the scalp; 2790, or 60 for anares and rawres.")
    ] = None,
    reach: Annotated[
        float | None,
        Option(metavar="MM", help="How far to search from above the target: 40, or 80 if needed."),
    ] = None,
    distance: Annotated[float, Option(metavar="MM", help="From the scalp.")] = 4,
    didt: Didt = 1,
    coil: Coil = _COIL,
    model: Model = None,
    voxel_mm: Annotated[float, Option(metavar="MM", help="The solver's.")] = 2,
    as_json: Json = False,
) -> None:
    """Find the placement that gives a target the strongest field."""
    result = tms.optimize_placement(
        tms.load_head(head, model),
        target,
        output,
        space=space,
        label=label,
        radius_mm=radius,
        objective=objective,
        direction=direction,
        positions=positions,
        reach_mm=reach,
        distance_mm=distance,
        coil=coil,
        didt_a_us=didt,
        voxel_mm=voxel_mm,
    )
    show_rounded(result | {"report": str(output / "report.html")}, as_json)


@app.command("import")
def import_scans(
    source: Annotated[
        Path, Argument(metavar="TABLE|FOLDER", help="Columns t1 and labels; or a folder of m2m folders.")
    ],
    output: Output,
    overrides: Overrides = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Make a dataset from your own T1 and label pairs."""
    show(tms.import_scans(source, output, overrides=overrides or (), workers=workers), as_json)
