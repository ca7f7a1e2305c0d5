"""A lab's recording: footage, and perhaps a calibration and reference poses."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from headforge.errors import InputError
from headforge.files import content_key, file_sha256, natural_order, read_json
from headforge.formats.calibration import Calibration, guess_calibration, read_calibration
from headforge.formats.footage import VIDEO_SUFFIXES, Footage, GreyBytes, open_footage
from headforge.studies.pose.clock import FrameClock
from headforge.studies.pose.fields import MAX_CAMERAS
from headforge.studies.pose.synth.references import Reference

POSES_FILE = "poses.csv"
CALIBRATION_FILE = "calibration.yml"
NOTES_FILE = "sequence.json"


class ExportNotes(BaseModel):
    """What `export` says of a sequence, so that importing it gives the same dataset again."""

    checksum: str  # from `export_checksum`
    aspects: list[PositiveFloat]
    label_frames: PositiveInt = 1
    label_noise: list[NonNegativeFloat] | None = None


class _Notes(BaseModel):
    subject: str | int = "unknown"
    metadata: dict[str, Any] = {}
    exported: ExportNotes | None = None


@dataclass(frozen=True, kw_only=True)
class Recording:
    """The files of one sequence.

    Attributes
    ----------
    name
        Of its group in the dataset.
    cameras
        A video or a folder of images for each camera.
    calibration_file
        The cameras' OpenCV calibration.
    rate_hz, timestamps
        The frames' rate, or a file of their times. A video states its own.
    reference
        The poses to label it with.
    subject, metadata
        Whose head it shows.
    exported
        Present if `export` wrote its poses and its calibration, and they are used as they were written.
    """

    name: str = "sequence-00000"
    cameras: Sequence[Path] = ()
    calibration_file: Path | None = None
    rate_hz: float | None = None
    timestamps: Path | None = None
    reference: Reference | None = None
    subject: str = "unknown"
    metadata: dict[str, Any] = field(default_factory=dict)
    exported: ExportNotes | None = None

    @cached_property
    def footage(self) -> Footage:
        """The cameras' images, frame by frame."""
        if len(self.cameras) > MAX_CAMERAS:
            raise InputError(f"Give 1 to {MAX_CAMERAS} cameras, not {len(self.cameras)}.")
        return open_footage(self.cameras)

    @cached_property
    def clock(self) -> FrameClock:
        """When each frame was filmed."""
        return FrameClock(self.footage.rate_hz if self.rate_hz is None else self.rate_hz, self.timestamps)

    @cached_property
    def sizes_px(self) -> list[tuple[int, int]]:
        """Each camera's width and height, as filmed."""
        return self.footage.sizes_px()

    @cached_property
    def calibration(self) -> Calibration:
        """Of the cameras at `sizes_px`. Without a file, their lenses are guessed."""
        if self.calibration_file:
            return read_calibration(self.calibration_file, self.sizes_px)
        # Exported images may have been stretched to one shape, but a lens is guessed for square pixels.
        heights_px = [height for _, height in self.sizes_px]
        shapes_px = [(round(aspect * h), h) for aspect, h in zip(self.aspects, heights_px, strict=True)]
        return guess_calibration(shapes_px).resized(self.sizes_px)

    @property
    def aspects(self) -> list[float]:
        """Each camera's width over its height, as filmed."""
        return self.exported.aspects if self.exported else [width / height for width, height in self.sizes_px]

    def grey_frames(self) -> Iterator[list[np.ndarray] | None]:
        """Each frame as one 8-bit grey image for each camera, or None if any camera dropped it."""
        to_grey = [GreyBytes() for _ in self.cameras]
        for frame in self.footage:
            images = [convert(one) for convert, one in zip(to_grey, frame, strict=True) if one is not None]
            yield images if len(images) == len(frame) else None

    def key(self) -> str:
        """A short name that is equal for equal files and options."""
        options = asdict(self.reference).values() if self.reference else ()
        others = [self.calibration_file, self.rate_hz, self.timestamps, *options]
        by_content = [file_sha256(one) if isinstance(one, Path) else one for one in others]
        return content_key([*self.footage.checksums(), *by_content])


def export_checksum(folder: Path) -> str:
    """Changes if a sequence's poses or calibration are edited, added or removed."""
    files = [folder / POSES_FILE, folder / CALIBRATION_FILE]
    return content_key([file.is_file() and file_sha256(file) for file in files])


def find_recordings(
    sources: Sequence[Path], options: Recording, poses: Path | None, about_poses: dict[str, Any]
) -> list[Recording]:
    """Sequence folders as `export` writes them, in or among `sources`; or else one source for each camera.

    Parameters
    ----------
    sources
        What the user named.
    options
        What holds for every recording. It takes the place of what a folder has.
    poses
        The user's file of poses, if any.
    about_poses
        The other attributes of a `Reference`, each None if the user did not give it.
    """
    folders = [folder for source in sources for folder in _sequence_folders(source)]
    if poses and len(folders) > 1:
        raise InputError(
            f"--poses is one file, but there are {len(folders)} sequences. Put a {POSES_FILE} in each."
        )
    recordings = [
        _in_folder(folder, replace(options, name=f"sequence-{index:05d}"), poses, about_poses)
        for index, folder in enumerate(folders)
    ]
    reference = Reference(path=poses, **about_poses) if poses else None
    recordings = recordings or [replace(options, cameras=sources, reference=reference)]
    if _any_given(about_poses) and not any(recording.reference for recording in recordings):
        raise InputError(
            "--poses-format, --poses-rate, --tr, --reference, --clock-offset and --to-rig describe "
            "reference poses. Give those as --poses FILE."
        )
    return recordings


def _any_given(options: dict[str, Any]) -> bool:
    return any(value is not None for value in options.values())


def _sequence_folders(source: Path) -> list[Path]:
    if not source.is_dir():
        return []
    folders = [source, *sorted(filter(Path.is_dir, source.glob("[!.]*")), key=natural_order)]
    return [folder for folder in folders if (folder / POSES_FILE).exists() or (folder / NOTES_FILE).exists()]


def _in_folder(
    folder: Path, options: Recording, poses: Path | None, about_poses: dict[str, Any]
) -> Recording:
    entries = sorted(folder.glob("[!.]*"), key=natural_order)
    videos = [entry for entry in entries if entry.suffix.lower() in VIDEO_SUFFIXES]
    cameras = [entry for entry in entries if entry.is_dir()] or videos
    if not cameras:
        raise InputError(
            f"{folder} has a {POSES_FILE} or {NOTES_FILE}, but no folder or video for any camera."
        )
    notes = _read_notes(folder / NOTES_FILE)
    is_as_exported = (
        notes.exported is not None
        and notes.exported.checksum == export_checksum(folder)
        and len(notes.exported.aspects) == len(cameras)
        and not (poses or options.calibration_file or _any_given(about_poses))
    )
    poses = poses or _if_present(folder / POSES_FILE)
    return replace(
        options,
        cameras=cameras,
        calibration_file=options.calibration_file or _if_present(folder / CALIBRATION_FILE),
        reference=Reference(path=poses, **about_poses) if poses else None,
        subject=str(notes.subject),
        metadata=notes.metadata,
        exported=notes.exported if is_as_exported else None,
    )


def _if_present(path: Path) -> Path | None:
    return path if path.exists() else None


def _read_notes(path: Path) -> _Notes:
    try:
        return _Notes.model_validate(read_json(path) if path.exists() else {})
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"][:1])) or "its top"
        raise InputError(f'{path} is wrong at {place}. Write it like {{"subject": "s01"}}.') from None
