"""`headforge pose`: a lab's own footage in, and motion files out."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Exit, Option

from headforge.cli.options import Json, Output, rounded, show
from headforge.studies import pose

app = typer.Typer(help="Head motion in MRI, from your own cameras.", no_args_is_help=True)


def _file(*names: str, text: str, metavar: str = "FILE") -> typer.models.OptionInfo:
    return Option(*names, metavar=metavar, help=text)


Calibration = Annotated[Path | None, _file(text="The cameras' calibration, in OpenCV's YAML or XML.")]
Rate = Annotated[float | None, Option(metavar="HZ", help="Frames per second; a video states its own.")]
Timestamps = Annotated[Path | None, _file(text="The time of each frame, in place of --rate.")]


@app.command("import")
def import_footage(
    sources: Annotated[
        list[Path], Argument(help="A video or folder for each camera, or what `export` wrote.")
    ],
    output: Output,
    poses: Annotated[
        Path | None, _file(text="Reference poses, if you have any: a table, or a realignment file.")
    ] = None,
    calibration: Calibration = None,
    rate: Rate = None,
    timestamps: Timestamps = None,
    poses_format: Annotated[
        str | None, Option(metavar="csv|fsl|spm|afni|fmriprep", help="If the file does not show it.")
    ] = None,
    poses_rate: Annotated[
        float | None, Option(metavar="HZ", help="The poses' rate, if they have no time column.")
    ] = None,
    tr: Annotated[
        float | None, Option(metavar="S", help="The repetition time, if each pose is a volume's.")
    ] = None,
    reference: Annotated[
        Path | None, _file(text="A volume of the realigned run, for the rotation centre.", metavar="IMAGE")
    ] = None,
    clock_offset: Annotated[
        float | None,
        Option(metavar="S", help="The poses' clock when the cameras' reads zero; estimated by default."),
    ] = None,
    to_rig: Annotated[
        Path | None, _file(text="The 4×4 from the poses' frame to the rig's; estimated by default.")
    ] = None,
    trust_poses: Annotated[
        bool, Option("--trust-poses", help="Take the poses as they are, without tracking the footage.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Make a dataset from footage, with or without reference poses."""
    result = pose.import_footage(
        sources,
        output,
        poses=poses,
        calibration=calibration,
        rate_hz=rate,
        timestamps=timestamps,
        poses_format=poses_format,
        poses_rate_hz=poses_rate,
        tr_s=tr,
        reference=reference,
        clock_offset_s=clock_offset,
        to_rig=to_rig,
        trust_poses=trust_poses,
    )
    show(result if as_json else _for_reading(result), as_json)


def _for_reading(result: dict[str, Any]) -> dict[str, Any]:
    """An import's result with a line for each axis, and for each row of a transform."""
    references = {}
    for name, report in result.get("references", {}).items():
        shown = rounded(report)
        if report["clock_offset_s"] is not None:  # four digits are too few for a time of day
            shown["clock_offset_s"] = round(report["clock_offset_s"], 4)
        rows = (" ".join(f"{value:10.4f}" for value in row) for row in report["to_rig"][:3])
        shown["to_rig"] = dict(zip("xyz", rows, strict=True))
        for axis, figures in shown.get("agreement", {}).items():
            shown["agreement"][axis] = ", ".join(f"{key} {value:.3f}" for key, value in figures.items())
        references[name] = shown
    return result | ({"references": references} if references else {})


@app.command()
def track(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="[MODEL] CAMERA...",
            help="A video or folder for each camera, in the calibration's order. "
            "A model's folder may come first, in place of the shipped model.",
        ),
    ],
    output: Output,
    file_format: Annotated[
        str, Option("--format", metavar="csv|fsl|spm|afni|fmriprep|bids", help="What to write.")
    ] = "csv",
    calibration: Calibration = None,
    mask: Annotated[
        list[Path] | None, _file(text="White where to track; give one for each camera.", metavar="IMAGE")
    ] = None,
    overlay: Annotated[
        Path | None,
        _file(text="Write a video of what was trusted, and the tracked axes.", metavar="FILE.mp4"),
    ] = None,
    any_rig: Annotated[
        bool, Option("--any-rig", help="If MODEL is for another rig, use the shipped model instead.")
    ] = False,
    rate: Rate = None,
    timestamps: Timestamps = None,
    tr: Annotated[
        float | None, Option(metavar="S", help="The repetition time: write one row a volume.")
    ] = None,
    first_volume: Annotated[
        float | None,
        Option(metavar="S", help="When it starts, on the frames' clock; by default the first frame."),
    ] = None,
    volumes: Annotated[
        int | None, Option(min=1, help="How many; by default all that the footage covers.")
    ] = None,
    to_scanner: Annotated[
        Path | None, _file(text="The 4×4 from the rig's frame to the scanner's RAS mm.")
    ] = None,
    reference: Annotated[
        Path | None, _file(text="A volume of the run, for the rotation centre.", metavar="IMAGE")
    ] = None,
    realignment: Annotated[
        Path | None, _file(text="This run's realignment file: estimate --to-scanner from it.")
    ] = None,
    realignment_format: Annotated[
        str | None, Option(metavar="fsl|spm|afni|fmriprep", help="If its name does not say.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an existing file that has other inputs or is yours.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Track a head through footage of any length. Exits 1 for an untrusted volume or a truncated video."""
    from headforge.learning.stored import SHIPPED_MODEL, is_model  # --help must not wait for numpy

    model, *cameras = sources if is_model(sources[0]) else [Path(SHIPPED_MODEL), *sources]
    result = pose.track_footage(
        model,
        cameras,
        output,
        file_format=file_format.lower(),
        calibration=calibration,
        masks=mask or (),
        overlay=overlay,
        any_rig=any_rig,
        rate_hz=rate,
        timestamps=timestamps,
        tr_s=tr,
        first_volume_s=first_volume,
        volumes=volumes,
        to_scanner=to_scanner,
        reference=reference,
        realignment=realignment,
        realignment_format=realignment_format,
        overwrite=overwrite,
    )
    show(result, as_json)
    raise Exit(0 if result["trusted"] else 1)
