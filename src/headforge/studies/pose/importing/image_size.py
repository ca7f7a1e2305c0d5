"""How far imported images can shrink before the tracker loses detail in the face."""

import math

from headforge.studies.pose.fields import blank_pictures, stored_size_px
from headforge.studies.pose.synth.recordings import Recording
from headforge.studies.pose.tracking.finder import CONVINCING_CM2, HeadFinder

_FINEST_MM_PER_PX = 0.6  # on the skin: the tracker itself shrinks a face that is seen in more detail


def needs_finder(recording: Recording) -> bool:
    """Whether any camera's images are large enough that they might be stored smaller."""
    return recording.exported is None and any(stored_size_px(size) != size for size in recording.sizes_px)


def common_size_px(recordings: list[Recording], finder: HeadFinder | None) -> tuple[int, int]:
    """The one width and height to store all cameras' images at: enough for the camera that needs most.

    Parameters
    ----------
    recordings
        Those of one dataset.
    finder
        Measures the faces. Without it, or where it finds none, images keep their size.
    """
    sizes_px = [size_px for recording in recordings for size_px in _needed_sizes_px(recording, finder)]
    return max(width for width, _ in sizes_px), max(height for _, height in sizes_px)


def _needed_sizes_px(recording: Recording, finder: HeadFinder | None) -> list[tuple[int, int]]:
    if finder is None or not needs_finder(recording):
        return recording.sizes_px
    usable = (frame for frame in recording.grey_frames() if frame and not blank_pictures(frame).any())
    images = next(usable, None)
    if images is None:
        return recording.sizes_px
    sizes_px = []
    for image, camera in zip(images, recording.calibration.cameras, strict=True):
        sighting = finder.find(image, camera)
        scale = 1.0
        if sighting and sighting.evidence_cm2 > CONVINCING_CM2:
            scale = min(sighting.mm_per_px / _FINEST_MM_PER_PX, 1)
        width, height = camera.size_px
        shrunk_px = (round(scale * width), round(scale * height))
        sizes_px.append(max(shrunk_px, stored_size_px(camera.size_px), key=math.prod))
    return sizes_px
