"""Recordings of a head's rotation, from tables, workbooks, MATLAB and ISO-MME."""

from collections.abc import Callable, Iterable
from pathlib import Path

from headforge.errors import InputError
from headforge.files import natural_order
from headforge.formats.isomme import is_isomme
from headforge.formats.kinematics.from_isomme import from_isomme
from headforge.formats.kinematics.from_matlab import from_matlab
from headforge.formats.kinematics.from_sheets import from_sheets
from headforge.formats.kinematics.recording import Hints, Recording, Signal, interpret
from headforge.formats.workbooks import WORKBOOK_SUFFIXES
from headforge.progress import log

__all__ = ["Hints", "Recording", "find_recordings", "read_recordings"]
_SUFFIXES = (".csv", ".tsv", ".mat", ".mme", *WORKBOOK_SUFFIXES)


def find_recordings(paths: Iterable[Path]) -> list[Path]:
    """Files stay as they are. A folder gives the recordings in and below it."""
    found = []
    for path in paths:
        below = list(path.rglob("[!.~]*"))
        inside = [file for file in below if file.suffix.lower() in _SUFFIXES]
        if skipped := [file for file in below if file.suffix.lower() in (".txt", ".xls")]:
            log.warning(
                "%s and %d more like it are left out. Name a text file to have it read.",
                skipped[0],
                len(skipped) - 1,
            )
        if path.is_dir() and not inside:
            raise InputError(f"{path} holds no {', '.join(_SUFFIXES)} file.")
        found += sorted(inside, key=natural_order) or [path]
    return found


def read_recordings(path: Path, hints: Hints) -> list[Recording | InputError]:
    """One entry for each impact in the file. A fault costs only the impact that has it."""
    reader = from_matlab if path.suffix.lower() == ".mat" else from_isomme if is_isomme(path) else from_sheets
    try:
        return [_attempt(signal, hints) for signal in reader(path, hints.channel)]
    except InputError as error:
        return [error]
    except OSError as error:
        return [InputError(f"{path}: {error.strerror or error}.")]


def _attempt(signal: Callable[[], Signal], hints: Hints) -> Recording | InputError:
    try:
        return interpret(signal(), hints)
    except InputError as error:
        return error
