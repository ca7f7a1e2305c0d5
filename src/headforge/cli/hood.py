"""`headforge hood`: HIC from your decks and curves, and datasets from your own simulations."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from headforge.cli.options import Json, Output, Overrides, show, show_rounded
from headforge.errors import InputError
from headforge.studies import hood

app = typer.Typer(help="Pedestrian HIC15, from a hood's structure.", no_args_is_help=True)

Deck = Annotated[Path, Argument(metavar="DECK", help="LS-DYNA, Nastran, Abaqus, STL or OBJ.")]
Roles = Annotated[Path | None, Option("--roles", metavar="FILE", help="As `hood inspect -o` writes it.")]
Units = Annotated[
    str | None, Option(metavar="mm-ms-kg|mm-s-t|m-s-kg", help="If the materials do not settle them.")
]
Gauge = Annotated[float | None, Option(metavar="MM", help="For parts that have no thickness.")]
Material = Annotated[str | None, Option(metavar="steel|aluminium", help="For parts that have none.")]
Speed = Annotated[float, Option(metavar="KM/H")]
Friction = Annotated[float, Option(metavar="MU")]
_SETTINGS = "draft|standard|fine|as-meshed"


@app.command()
def inspect(
    deck: Deck,
    output: Annotated[
        Path | None, Option("-o", "--output", help="Write the proposed roles to this file.")
    ] = None,
    units: Units = None,
    as_json: Json = False,
) -> None:
    """Say what a deck holds, what each part seems to be for, and which cards headforge cannot follow."""
    found = hood.inspect_deck(deck, output, units=units)
    if as_json:
        return show(found, as_json)
    show({key: found[key] for key in ("nodes", "shells", "solids", "lines")}, False)
    print("units:", found["units"] or "unknown")
    print(
        "parts:",
        *("  {id:>8} {role:8} {shells:>8} shells  {name}".format(**part) for part in found["parts"]),
        sep="\n",
    )
    cards = ["  {card} ({count}, first at {place})".format(**card) for card in found["unsupported"]]
    print("unsupported:" + " none" * (not cards), *cards, sep="\n")


@app.command()
def hic(
    file: Annotated[Path, Argument(metavar="FILE", help="CSV, xlsx, nodout, binout or ISO-MME.")],
    units: Annotated[
        str | None, Option(metavar="mm-ms-kg|ms,g|...", help="For a file that states none.")
    ] = None,
    node: Annotated[int | None, Option(metavar="ID", help="The headform's, in nodout or binout.")] = None,
    channel: Annotated[
        str | None, Option(metavar="TEXT", help="Read only channels whose names hold this.")
    ] = None,
    as_json: Json = False,
) -> None:
    """HIC15 of an acceleration, filtered at CFC 1000."""
    _show(hood.hic_of_file(file, units=units, node=node, channel=channel), as_json)


@app.command()
def impact(
    deck: Deck,
    at: Annotated[str, Option(metavar="X,Y,Z", help="First contact, in mm and the deck's axes.")],
    output: Output,
    speed: Speed = 40,
    angle: Annotated[
        float | None, Option(metavar="DEGREES", help="To the ground; 50, or 65 for the adult.")
    ] = None,
    headform: Annotated[str, Option(metavar="child|adult|rigid")] = "child",
    friction: Friction = 0.3,
    setting: Annotated[str, Option(metavar=_SETTINGS)] = "as-meshed",
    roles: Roles = None,
    units: Units = None,
    gauge: Gauge = None,
    material: Material = None,
    as_json: Json = False,
) -> None:
    """Solve one impact. The headform travels towards +x and down."""
    try:
        x, y, z = map(float, at.split(","))
    except ValueError:
        raise InputError(f"--at {at}: write it as X,Y,Z in mm, like 650,-200,880.") from None
    design = hood.load_design(deck, roles=roles, units=units, gauge_mm=gauge, material=material)
    options = {"headform": headform, "speed_km_h": speed, "angle_deg": angle, "friction": friction}
    _show(hood.strike_hood(design, (x, y, z), output, setting=_setting(setting), **options), as_json, output)


@app.command("map")
def map_hood(
    deck: Deck,
    output: Output,
    points: Annotated[
        Path | None, Option(metavar="FILE", help="A table of x and y, in place of the grid.")
    ] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Use it in the solver's place.")
    ] = None,
    compare: Annotated[
        Path | None, Option(metavar="DECK", help="A second design, for the same points.")
    ] = None,
    compare_roles: Annotated[
        Path | None, Option(metavar="FILE", help="Its roles; by default --roles.")
    ] = None,
    setting: Annotated[str, Option(metavar=_SETTINGS)] = "standard",
    headform: Annotated[
        str | None, Option(metavar="child|adult|rigid", help="By default by wrap-around distance.")
    ] = None,
    speed: Speed = 40,
    friction: Friction = 0.3,
    r127: Annotated[bool, Option(help="Strike the points above 1000 again at 35 km/h.")] = True,
    roles: Roles = None,
    units: Units = None,
    gauge: Gauge = None,
    material: Material = None,
    as_json: Json = False,
) -> None:
    """Map HIC15 over the hood's test grid, and rate it."""
    reading = {"units": units, "gauge_mm": gauge, "material": material}
    design = hood.load_design(deck, roles=roles, **reading)
    other = compare and hood.load_design(compare, roles=compare_roles or roles, **reading)
    options = {"headform": headform, "speed_km_h": speed, "friction": friction, "r127": r127}
    result = hood.map_hood(
        design, output, points=points, model=model, compare=other, setting=_setting(setting), **options
    )
    _show(result, as_json, output)
    if points and not as_json:
        print(
            *("{x_mm:9.1f} {y_mm:9.1f} {z_mm:9.1f}  HIC15 {hic15}".format(**row) for row in result["points"]),
            sep="\n",
        )


@app.command("import")
def import_results(
    table: Annotated[
        Path, Argument(help="A row for each impact: deck, x, y, z, and hic15 or a result file.")
    ],
    output: Output,
    units: Units = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Make a dataset from your own decks and results."""
    show(hood.import_results(table, output, units=units, overrides=overrides or ()), as_json)


def _setting(name: str) -> str | None:
    return None if name == "as-meshed" else name


def _show(result: dict[str, Any], as_json: bool, output: Path | None = None) -> None:
    show_rounded(
        result if as_json else _brief(result) | {"report": output and output / "report.html"}, as_json
    )


def _brief(value: Any) -> Any:
    """Without the lists that the report holds."""
    if not isinstance(value, dict):
        return value
    long = {"notes", "points"} if "notes" in value else set()
    return {key: _brief(one) for key, one in value.items() if key not in long}
