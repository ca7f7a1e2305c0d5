"""Writing H.264 video."""

import io
from collections.abc import Iterable
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np


def write_h264(file: BinaryIO, frames: Iterable[np.ndarray], *, rate_hz: float, crf: int) -> None:
    """Encode 8-bit frames, grey or BGR, as an MP4 file.

    Parameters
    ----------
    file
        Open for writing, and able to seek.
    frames
        Images of one size. An odd side gains a row or a column, which H.264 needs.
    rate_hz
        Frames per second.
    crf
        x264's constant rate factor: 23 is its default, and less is better.
    """
    with av.open(file, "w", format="mp4") as container:
        rate = Fraction(rate_hz).limit_denominator(1001)
        # One thread gives the same bits on any machine.
        stream = container.add_stream("libx264", rate, options={"crf": str(crf), "threads": "1"})
        stream.pix_fmt = "yuv420p"
        for index, image in enumerate(frames):
            padding = [(0, side % 2) for side in image.shape[:2]] + [(0, 0)] * (image.ndim - 2)
            even = np.pad(image, padding, mode="edge")
            if index == 0:
                stream.height, stream.width = even.shape[:2]
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(even, "gray" if even.ndim == 2 else "bgr24"))
            )
        container.mux(stream.encode())


def through_h264(frames: np.ndarray, *, rate_hz: float, crf: int) -> np.ndarray:
    """(frame, row, column) grey images as they come back from an H.264 file."""
    file = io.BytesIO()
    write_h264(file, frames, rate_hz=rate_hz, crf=crf)
    file.seek(0)
    with av.open(file, "r") as container:
        decoded = np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])
    return decoded[:, : frames.shape[1], : frames.shape[2]]
