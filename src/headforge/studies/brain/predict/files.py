"""`headforge brain predict`: recordings in; a summary, maps and reports out."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, product
from pathlib import Path
from typing import Any, NamedTuple

from headforge.errors import InputError
from headforge.files import PathLike, read_json, require_empty, write_json
from headforge.formats.kinematics import Hints, Recording, find_recordings, read_recordings
from headforge.formats.tables import write_table
from headforge.jobs.recipes import Overrides
from headforge.jobs.threads import map_threads
from headforge.progress import log, progress
from headforge.studies.brain import maps as map_files
from headforge.studies.brain.predict.predictor import Predictor
from headforge.studies.brain.predict.summary import KEYS, summarise
from headforge.studies.brain.recordings import to_frames

SUMMARY_FILE, _NOTE_FILE, _REPORT_FILE = "summary.csv", "predict.json", "report.html"


class _Entry(NamedTuple):
    file: Path
    recording: Recording | InputError
    home: str  # the folder for its maps, within the output


def predict_files(
    files: Sequence[PathLike],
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
    """One row for each impact, in order. One that fails has an `error`, which is raised if it is alone."""
    if not 0 <= cfc < float("inf"):
        raise InputError(
            f"--cfc {cfc:g}: give a channel frequency class such as 60 or 180, or 0 for no filter."
        )
    folder, hints = Path(output), Hints(axes=axes, units=units, rate_hz=rate_hz, channel=channel)
    paths = [path for path in find_recordings(map(Path, files)) if not _is_result(path, folder)]
    job = {
        "files": sorted({str(path.resolve()) for path in paths}),
        "model": model and str(Path(model).resolve()),
    }
    earlier = _earlier_homes(folder, job)
    entries = list(_entries(paths, hints))
    if len(entries) == 1 and isinstance(entries[0].recording, InputError):
        raise entries[0].recording
    predictor, all_maps = Predictor(model, overrides=overrides), maps or displacement or len(entries) == 1
    # Earlier maps are made again, so that none is lost and none is stale.
    homes = {entry.home for entry in entries if all_maps or entry.home in earlier}
    displaced = {
        home for home in homes if displacement or (folder / home / map_files.DISPLACEMENT_FILE).exists()
    }
    for home, name in product(earlier, (*map_files.NAMES, _REPORT_FILE)):
        (folder / home / name).unlink(missing_ok=True)
    write_json(folder / _NOTE_FILE, job | {"maps": sorted(homes)})

    def row_of(entry: _Entry) -> dict[str, Any]:
        row = dict.fromkeys(KEYS) | {"file": str(entry.file)}
        try:
            home = folder / entry.home if entry.home in homes else None
            return row | _predict_one(predictor, entry.recording, cfc, home, entry.home in displaced)
        except InputError as error:
            return row | {"error": str(error)}

    rows = list(progress(map_threads(row_of, entries), "Predicting strain", len(entries)))
    columns = [
        ["; ".join(row[key]) if isinstance(row[key], list) else row[key] for row in rows] for key in KEYS
    ]
    write_table(folder / SUMMARY_FILE, columns, headings=KEYS, missing="")
    return rows


def _predict_one(
    predictor: Predictor, recording: Recording | InputError, cfc: float, home: Path | None, displacement: bool
) -> dict[str, Any]:
    if isinstance(recording, InputError):
        raise recording
    spin_rad_s, done = to_frames(recording, cfc)
    result = predictor.predict(spin_rad_s, recording.place)
    row = summarise(recording, spin_rad_s, done, result)
    if row["flags"]:
        log.warning("%s: %s.", recording.place, "; ".join(row["flags"]))
    if home is None:
        return row
    from headforge.studies.brain.predict.report import write_report  # matplotlib is slow to import

    map_files.write_kinematics(home, spin_rad_s)
    map_files.write_strain(home, result.grid, result.mps)
    if displacement:
        map_files.write_displacement(home, result.grid, result.displacement_mm)
    write_report(home / _REPORT_FILE, recording, spin_rad_s, result, row)
    return row | {"maps": str(home)}


def _entries(paths: list[Path], hints: Hints) -> Iterator[_Entry]:
    taken = {SUMMARY_FILE, _NOTE_FILE}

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
    inside = (folder / _NOTE_FILE).is_file() and path.resolve().is_relative_to(folder.resolve())
    return inside and path.name in (SUMMARY_FILE, *map_files.NAMES)


def _earlier_homes(folder: Path, job: dict[str, Any]) -> list[str]:
    """A run may replace the results of the same model for the same files, or for fewer, and no others."""
    if not (folder / _NOTE_FILE).is_file():
        require_empty(folder)
        return []
    note = read_json(folder / _NOTE_FILE)
    if note["model"] != job["model"] or not set(note["files"]) <= set(job["files"]):
        raise InputError(f"{folder} holds results for other files or another model. Choose another folder.")
    return [home for home in note["maps"] if (folder / home).resolve().is_relative_to(folder.resolve())]
