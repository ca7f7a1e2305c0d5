"""The files that tracking writes, and which existing ones it may replace.

The plot carries the checksums of the results beside it. A file that is not among them is the user's.
"""

import json
from pathlib import Path

from PIL import Image

from headforge.errors import InputError
from headforge.files import file_sha256
from headforge.formats.bids import bids_files

_NOTE_KEY = "headforge results"


def output_files(output: Path, file_format: str, *, frames: bool, transform: bool) -> dict[str, Path]:
    if file_format == "csv" and output.suffix.lower() in (".par", ".1d", ".tsv"):
        raise InputError(f"{output} would hold our own CSV. Name it .csv, or give its --format.")
    files = {"output": output, "plot": output.with_name(f"{output.stem}.png")}
    if frames:
        files["frames"] = output.with_name(f"{output.stem}_frames.csv")
    if transform:
        files["to_scanner"] = output.with_name(f"{output.stem}_to_scanner.txt")
    if file_format == "bids":
        files |= zip(("sidecar", "channels", "channels_sidecar"), bids_files(output)[1:], strict=True)
    if len(set(files.values())) < len(files):
        raise InputError(
            f"{output} is the name of a file that goes beside the output. Choose another suffix."
        )
    return files


def overlay_file(path: Path, others: list[Path]) -> Path:
    """`path`, if it can take the overlay. It is never one of the `others`, which include the footage."""
    if path.suffix.lower() != ".mp4":
        raise InputError(f"--overlay {path}: name it .mp4.")
    if path.resolve() in [other.resolve() for other in others]:
        raise InputError(f"--overlay {path} is one of the cameras or the outputs. Choose another name.")
    return path


def earlier_results(plot: Path) -> dict[str, str]:
    try:
        with Image.open(plot) as picture:
            return json.loads(picture.info.get(_NOTE_KEY, "{}"))
    except OSError:  # there is none, or it is no picture
        return {}


def require_replaceable(files: dict[str, Path], earlier: dict[str, str]) -> None:
    for role, file in files.items():
        if file.exists() and not (earlier if role == "plot" else earlier.get(file.name) == file_sha256(file)):
            raise InputError(f"{file} exists. Choose another output, or give --overwrite.")


def describe_results(files: dict[str, Path], earlier: dict[str, str]) -> dict[str, str]:
    written = {file.name: file_sha256(file) for role, file in files.items() if role != "plot"}
    return {_NOTE_KEY: json.dumps(earlier | written)}
