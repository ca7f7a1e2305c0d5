"""`headforge pose`: a lab's own footage in, and motion files out."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from headforge.cli.options import Json, Output, show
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
    poses: Annotated[Path | None, _file(text="Reference poses, with the columns of poses.csv.")] = None,
    calibration: Calibration = None,
    rate: Rate = None,
    timestamps: Timestamps = None,
    poses_rate: Annotated[
        float | None, Option(metavar="HZ", help="The poses' rate, if they have no time column.")
    ] = None,
    clock_offset: Annotated[
        float, Option(metavar="S", help="The poses' clock when the cameras' reads zero.")
    ] = 0,
    to_rig: Annotated[Path | None, _file(text="The 4×4 from the poses' frame to the rig's.")] = None,
    as_json: Json = False,
) -> None:
    """Make a dataset from footage and reference poses."""
    result = pose.import_footage(
        sources,
        output,
        poses=poses,
        calibration=calibration,
        rate_hz=rate,
        timestamps=timestamps,
        poses_rate_hz=poses_rate,
        clock_offset_s=clock_offset,
        to_rig=to_rig,
    )
    show(result, as_json)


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
        bool, Option("--overwrite", help="Replace an existing file that is not a tracking result.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Track a head through footage of any length."""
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
