"""The names of the files that tracking writes."""

from pathlib import Path

from headforge.errors import InputError
from headforge.formats.bids import bids_files


def output_files(
    output: Path, file_format: str, *, frames: bool, volumes: bool, transform: bool
) -> dict[str, Path]:
    """The output and what goes beside it, by role.

    Parameters
    ----------
    output, file_format
        The motion file, and its format.
    frames
        Whether the output lacks a flag for each frame, so that it needs a table of them and a censor file.
    volumes
        Whether the output has a row for each volume.
    transform
        Whether the transform to the scanner is estimated.
    """
    if output.is_dir() or not output.name:
        raise InputError(f"-o {output} is a folder. Name a file, like {output / 'motion.csv'}.")
    if file_format == "csv" and output.suffix.lower() in (".par", ".1d", ".tsv"):
        raise InputError(f"{output} would hold our own CSV. Name it .csv, or give its --format.")
    files = {"output": output, "plot": output.with_name(f"{output.stem}.png")}
    if frames:
        files["frames"] = output.with_name(f"{output.stem}_frames.csv")
        files["censor"] = output.with_name(f"{output.stem}_censor.1D")
    if volumes:
        files["outliers"] = output.with_name(f"{output.stem}_outliers.txt")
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
