"""Videos and folders of pictures, read one frame at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat, zip_longest
from pathlib import Path

import cv2
import numpy as np

from headforge.errors import InputError
from headforge.files import file_sha256, natural_order
from headforge.progress import log

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")
VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg")
MAX_GAP_FRAMES = 10_000
_LOST_AT_AN_END = 2
Picture = np.ndarray | None  # None is a dropped frame


@dataclass(frozen=True)
class Footage:
    """Synchronised cameras. Iterating gives each frame's pictures."""

    sources: list[Path]
    files: list[list[Path | None] | None]  # None for a video
    rate_hz: float | None  # as the videos state it
    expected_frames: int  # a video's own count may be a little off

    def sizes_px(self) -> list[tuple[int, int]]:
        for pictures in self:
            present = [picture for picture in pictures if picture is not None]
            if len(present) == len(pictures):
                return [(picture.shape[1], picture.shape[0]) for picture in present]
        raise InputError(f"{self.sources[0]}: no frame can be read from every camera.")

    def __iter__(self) -> Iterator[list[Picture]]:
        streams = [
            _video_frames(source) if files is None else map(_read_picture, files)
            for source, files in zip(self.sources, self.files, strict=True)
        ]
        frame = -1
        for frame, pictures in enumerate(zip_longest(*streams, fillvalue=...)):
            if ended := [
                source for source, picture in zip(self.sources, pictures, strict=True) if picture is ...
            ]:
                raise InputError(f"{ended[0]} ends after {frame} frames, before the others. {_OUT_OF_STEP}")
            yield [picture for picture in pictures if picture is not ...]
        if self.is_cut_short(frame + 1):
            log.warning(
                "%s states %d frames, but only %d can be read",
                self.sources[0],
                self.expected_frames,
                frame + 1,
            )

    def is_cut_short(self, frames_read: int) -> bool:
        """Whether more frames are missing at the end than a container's count may be off by."""
        tolerance = 3 + min(0.02 * self.expected_frames, self.rate_hz or 0)
        return self.expected_frames - frames_read > tolerance

    def checksums(self) -> list[str | None]:
        """The SHA-256 of each camera's video or images in turn, with None for a dropped frame."""
        cameras = [files or [source] for source, files in zip(self.sources, self.files, strict=True)]
        return [file_sha256(file) if file else None for files in cameras for file in files]


_OUT_OF_STEP = "The cameras cannot be kept in step. Cut them to the same frames."


def open_footage(sources: Sequence[Path]) -> Footage:
    if not sources:
        raise InputError("Give a video or a folder of pictures for each camera.")
    for source in sources:
        if not source.exists():
            raise InputError(
                f"{source} does not exist. Give a video or a folder of pictures for each camera."
            )
    numbered = _in_step({source: _numbered_pictures(source) for source in sources if source.is_dir()})
    files = [numbered.get(source) for source in sources]
    counts = {source: len(names) for source, names in zip(sources, files, strict=True) if names}
    if len(set(counts.values())) > 1:
        raise InputError(
            f"{', '.join(f'{source} has {n} frames' for source, n in counts.items())}. {_OUT_OF_STEP}"
        )
    videos = [_open_video(source) for source in sources if not source.is_dir()]
    rates_hz = [video.get(cv2.CAP_PROP_FPS) for video in videos]
    if rates_hz and np.ptp(rates_hz) > 0.01 * max(rates_hz):
        raise InputError(f"The videos run at {rates_hz} frames a second. {_OUT_OF_STEP}")
    lengths = [*counts.values(), *(int(video.get(cv2.CAP_PROP_FRAME_COUNT)) for video in videos)]
    return Footage(list(sources), files, rates_hz[0] if rates_hz else None, max(lengths))


def _numbered_pictures(folder: Path) -> dict[int, Path]:
    """Each picture by its frame number. A gap in the names' numbers is a gap in the frames."""
    files = sorted(
        (f for f in folder.glob("[!.]*") if f.suffix.lower() in PICTURE_SUFFIXES), key=natural_order
    )
    if not files:
        raise InputError(f"{folder} holds no pictures ({', '.join(PICTURE_SUFFIXES)}).")
    numbers = [[int(digits) for digits in re.findall(r"\d+", file.stem)] for file in files]
    varying = [column for column in zip(*numbers, strict=False) if len(set(column)) > 1]
    rising = [column for column in varying if all(a < b for a, b in pairwise(column))]
    if not rising:
        return dict(enumerate(files))
    gaps = np.array(
        [later - earlier for earlier, later in zip(rising[0], rising[0][1:], strict=False)], float
    )
    usual = np.percentile(gaps, 25, method="lower")  # 1 for a counter, the period for timestamps
    steps = np.rint(gaps / usual).clip(1)
    if steps.max() > MAX_GAP_FRAMES:
        raise InputError(
            f"{files[steps.argmax() + 1]} is over {MAX_GAP_FRAMES:,} frames after the one before. "
            "Move it out."
        )
    first = rising[0][0] if usual == 1 else 0
    return dict(zip([first + int(step) for step in [0, *steps.cumsum()]], files, strict=True))


def _in_step(folders: dict[Path, dict[int, Path]]) -> dict[Path, list[Path | None]]:
    """Folders that count alike share one count, so that a missing first or last picture is a drop."""
    spans = {folder: range(min(files), max(files) + 1) for folder, files in folders.items()}
    longest = max(spans.values(), key=len, default=range(0))
    for folder, span in spans.items():
        if abs(span.start - longest.start) > _LOST_AT_AN_END:
            continue  # a counter of its own
        if span.start not in longest or span[-1] not in longest:
            raise InputError(
                f"{folder} counts from {span.start} to {span[-1]}, and another camera from {longest.start} "
                f"to {longest[-1]}. Number them alike, or cut them to the same frames."
            )
        if len(longest) - len(span) <= _LOST_AT_AN_END:
            spans[folder] = longest
    return {folder: [folders[folder].get(number) for number in span] for folder, span in spans.items()}


def _read_picture(path: Path | None) -> Picture:
    """A picture that was cut short counts as dropped."""
    if path is None or not (content := path.read_bytes()):
        return None
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH)


def _open_video(path: Path) -> cv2.VideoCapture:
    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    if not video.isOpened() or video.get(cv2.CAP_PROP_FPS) <= 0:
        raise InputError(f"{path} cannot be read as a video. Convert it, or give a folder of its frames.")
    return video


def _video_frames(path: Path) -> Iterator[Picture]:
    video = _open_video(path)
    period_ms, previous_ms = 1000 / video.get(cv2.CAP_PROP_FPS), None
    while (picture := video.read()[1]) is not None:
        time_ms = video.get(cv2.CAP_PROP_POS_MSEC)
        missing = 0 if previous_ms is None else round((time_ms - previous_ms) / period_ms) - 1
        if missing > MAX_GAP_FRAMES:
            raise InputError(
                f"{path} jumps by over {MAX_GAP_FRAMES:,} frames at {time_ms / 1000:.1f} s. Cut it there."
            )
        yield from repeat(None, missing)
        yield cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        previous_ms = time_ms


class GreyBytes:
    """One camera's pictures as 8-bit grey. 16-bit files often use 10 or 12 bits: the highlights tell."""

    def __init__(self) -> None:
        self._bits = 8

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        channels = picture.shape[2] if picture.ndim == 3 else 1
        if (
            picture.dtype not in (np.uint8, np.uint16)
            or picture.ndim not in (2, 3)
            or channels not in (1, 3, 4)
        ):
            raise InputError(
                f"A picture is {picture.dtype} of shape {picture.shape}. Give 8 or 16 bit, grey or colour."
            )
        grey = (
            cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) if channels > 1 else picture.reshape(picture.shape[:2])
        )
        if grey.dtype == np.uint8:
            return grey
        highlight = np.percentile(grey[::4, ::4], 99.5)  # not the maximum, which one hot pixel sets
        self._bits = max(self._bits, int(highlight).bit_length())
        return cv2.convertScaleAbs(grey, alpha=255 / (2**self._bits - 1))
