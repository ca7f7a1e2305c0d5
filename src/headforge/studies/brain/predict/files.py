"""`headforge brain predict`: recordings in; a summary, maps and reports out."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from headforge.errors import InputError
from headforge.files import PathLike, as_path, as_paths, content_key
from headforge.formats.kinematics import Hints, Recording, find_recordings, read_recordings
from headforge.formats.tables import write_table
from headforge.jobs.recipes import Overrides
from headforge.jobs.threads import map_threads
from headforge.outputs import RECORD_FILE, Claim, claim_folder, describe_job, showing_inputs
from headforge.progress import log, progress
from headforge.studies.brain import maps as map_files
from headforge.studies.brain.predict.predictor import Predictor
from headforge.studies.brain.predict.summary import KEYS, summarise
from headforge.studies.brain.recordings import to_frames

SUMMARY_FILE = "summary.csv"
_REPORT_FILE = "report.html"


class _Entry(NamedTuple):
    file: Path
    recording: Recording | InputError
    home: str  # the folder for its maps, within the output

    def as_input(self) -> dict[str, str]:
        """The rotation as it was read, so that units and axes count too. Nothing if it could not be read."""
        if isinstance(self.recording, InputError):
            return {}
        content = content_key([self.recording.times_s, self.recording.spin_rad_s])
        return {f"recording `{self.home}`": f"{self.file.name} ({content})"}


def predict_files(
    files: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    model: PathLike | None = None,
    axes: str | None = None,
    units: str | None = None,
    rate_hz: float | None = None,
    channel: str | None = None,
    cfc: float = 180,
    maps: bool = False,
    displacement: bool = False,
    overrides: Overrides = (),
) -> list[dict[str, Any]]:
    """Predict brain strain for recordings of head rotation. A rerun goes on from where it stopped.

    Parameters
    ----------
    files
        Recordings, or folders of them.
    output
        The folder for summary.csv, the maps and the reports.
    model, overrides
        A trained model in place of the solver; or changes to the solver's `head` keys.
    axes, units, rate_hz, channel
        What a file does not say itself; see docs/brain-files.md.
    cfc
        The filter's channel frequency class, or 0 for none.
    maps, displacement
        Whether to write maps for each of several impacts, and whether with displacements.

    Returns
    -------
    list
        One row for each impact, in order. One that fails has an `error`, which is raised if it is alone.
    """
    if not 0 <= cfc < float("inf"):
        raise InputError(
            f"--cfc {cfc:g}: give a channel frequency class such as 60 or 180, or 0 for no filter."
        )
    folder = as_path(output)
    hints = Hints(axes=axes, units=units, rate_hz=rate_hz, channel=channel)
    paths = [path for path in find_recordings(as_paths(files)) if not _is_result(path, folder)]
    entries = list(_entries(paths, hints))
    if len(entries) == 1 and isinstance(entries[0].recording, InputError):
        raise entries[0].recording
    predictor = Predictor(model, overrides=overrides)
    wanted = [*map_files.STRAIN_NAMES, _REPORT_FILE] if maps or displacement or len(entries) == 1 else []
    if displacement:
        wanted.append(map_files.DISPLACEMENT_FILE)
    settings = describe_job("brain predict", predictor.inputs | {"filter class": cfc})
    recordings = {name: value for entry in entries for name, value in entry.as_input().items()}

    cure = (
        "Choose another folder. Or give the earlier recordings and options again, before any new recordings."
    )
    with claim_folder(folder, settings | recordings, cure=cure) as claim:

        def row_of(entry: _Entry) -> dict[str, Any]:
            row = dict.fromkeys(KEYS) | {"file": str(entry.file)}
            try:
                with showing_inputs(settings | entry.as_input()):
                    return row | _resume_one(claim, predictor, entry, cfc, folder / entry.home, wanted)
            except InputError as error:
                return row | {"error": str(error)}

        rows = list(progress(map_threads(row_of, entries), "Predicting strain", len(entries)))
        failed = [entry for entry, row in zip(entries, rows, strict=True) if row["error"]]
        claim.release({name for entry in failed for name in entry.as_input()})
        columns = [
            ["; ".join(row[key]) if isinstance(row[key], list) else row[key] for row in rows] for key in KEYS
        ]
        write_table(folder / SUMMARY_FILE, columns, headings=KEYS, missing="")
    return rows


def _resume_one(
    claim: Claim, predictor: Predictor, entry: _Entry, cfc: float, home: Path, wanted: list[str]
) -> dict[str, Any]:
    """An impact's row. It is predicted only if no earlier run has left that row and the `wanted` files."""
    recording = entry.recording
    if isinstance(recording, InputError):
        raise recording
    step = content_key([entry.as_input(), recording.reading, recording.flags])
    row = claim.recall(step)
    if row is None or not all((home / name).exists() for name in wanted):
        row = _predict_one(
            predictor, recording, cfc, home if wanted else None, map_files.DISPLACEMENT_FILE in wanted
        )
        claim.store(step, row)
    if row["flags"]:
        log.warning("%s: %s.", recording.place, "; ".join(row["flags"]))
    return row | {"maps": str(home) if (home / _REPORT_FILE).exists() else None}


def _predict_one(
    predictor: Predictor, recording: Recording, cfc: float, home: Path | None, displacement: bool
) -> dict[str, Any]:
    spin_rad_s, done = to_frames(recording, cfc)
    result = predictor.predict(spin_rad_s, recording.place)
    row = summarise(recording, spin_rad_s, done, result)
    if home is None:
        return row
    from headforge.studies.brain.predict.report import write_report  # matplotlib is slow to import

    map_files.write_kinematics(home, spin_rad_s)
    map_files.write_strain(home, result.grid, result.mps)
    if displacement:
        map_files.write_displacement(home, result.grid, result.displacement_mm)
    write_report(home / _REPORT_FILE, recording, spin_rad_s, result, row)
    return row


def _entries(paths: list[Path], hints: Hints) -> Iterator[_Entry]:
    taken = {SUMMARY_FILE}

    def unique(name: str) -> str:
        """Also on a disk that ignores letter case."""
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        taken.add((free := next(one for one in names if one.lower() not in taken)).lower())
        return free

    for path in paths:
        recordings, home = read_recordings(path, hints), unique(path.stem.strip(".") or "impact")
        for recording in recordings:
            event = re.sub(r"\W+", "-", getattr(recording, "event", "")).strip("-") or "impact"
            yield _Entry(path, recording, unique(f"{home}/{event}") if len(recordings) > 1 else home)


def _is_result(path: Path, folder: Path) -> bool:
    """The output may lie inside a folder of recordings."""
    inside = (folder / RECORD_FILE).is_file() and path.resolve().is_relative_to(folder.resolve())
    return inside and path.name in (SUMMARY_FILE, map_files.KINEMATICS_FILE)
