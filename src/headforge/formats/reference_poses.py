"""Another instrument's poses, from a table with units in its headings or from a realignment file."""

from pathlib import Path

from headforge.errors import InputError
from headforge.formats.poses import PoseTrace, read_poses
from headforge.formats.realignment import (
    FMRIPREP_COLUMNS,
    TOOLS,
    from_parameters,
    read_parameters,
    tool_frame,
    tool_of,
)
from headforge.formats.tables import read_table

FORMATS = ("csv", *TOOLS)
_OPTION = "--poses-format"


def format_of(path: Path, stated: str | None) -> str:
    """Which of `FORMATS` a file has. Numbers whose units and order nothing states are refused.

    Parameters
    ----------
    path
        The file.
    stated
        The format that the user gave, if any.
    """
    if stated is not None:
        if stated.lower() not in FORMATS:
            raise InputError(f"{_OPTION} {stated}: choose one of {', '.join(FORMATS)}.")
        return stated.lower()
    table = read_table(path)
    if set(FMRIPREP_COLUMNS) <= set(table.headings):
        if "confounds" in path.name.lower() or "framewise_displacement" in table.headings:
            return "fmriprep"
        raise InputError(
            f"{path} states no units. Head its columns like `trans_x_mm` and `rot_x_deg`, "
            f"or give {_OPTION} fmriprep if they are fMRIPrep's."
        )
    if path.suffix.lower() in (".par", ".1d") or path.name.lower().startswith("rp_"):
        return "csv" if table.find("trans_x_mm") is not None else tool_of(path, _OPTION)
    if not table.headings:
        raise InputError(
            f"{path} has no headings, and its name does not say which tool wrote it. Head its columns like "
            f"`trans_x_mm` and `rot_x_deg`, or set {_OPTION} to one of {', '.join(TOOLS)}."
        )
    return "csv"


def read_reference_poses(path: Path, file_format: str, image: Path | None) -> PoseTrace:
    """The head's motion in mm and degrees: in a table's own frame, or in the scanner's RAS frame.

    Parameters
    ----------
    path
        The file.
    file_format
        One of `FORMATS`.
    image
        A volume of the realigned run. Without it the slices are taken as axial, and the tool's centre of
        rotation as the origin.
    """
    if file_format == "csv":
        return read_poses(path)
    parameters = read_parameters(path, file_format)
    return PoseTrace(from_parameters(parameters, file_format, tool_frame(file_format, image)), None)
