"""Writing H.264 video."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np


@contextmanager
def h264_writer(
    file: BinaryIO, *, rate_hz: float, crf: int, preset: str = "medium"
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that adds an 8-bit image, grey or BGR, to an MP4 file.

    All must have one size. An odd side gains a row or a column, which H.264 needs.

    Parameters
    ----------
    file
        Open for writing, and able to seek.
    rate_hz
        Frames per second.
    crf, preset
        x264's constant rate factor and its effort. Its own defaults are 23 and `medium`.
    """
    with av.open(file, "w", format="mp4") as container:
        # One thread gives the same bits on any number of cores.
        options = {"crf": str(crf), "preset": preset, "threads": "1"}
        stream = container.add_stream("libx264", Fraction(rate_hz).limit_denominator(1001), options=options)
        stream.codec_context.pix_fmt = "yuv420p"

        def write(image: np.ndarray) -> None:
            padding = [(0, side % 2) for side in image.shape[:2]] + [(0, 0)] * (image.ndim - 2)
            even = np.pad(image, padding, mode="edge")
            if not stream.codec_context.is_open:
                stream.codec_context.height, stream.codec_context.width = even.shape[:2]
            frame = av.VideoFrame.from_ndarray(even, "gray" if even.ndim == 2 else "bgr24")
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def through_h264(images: np.ndarray, *, rate_hz: float, crf: int) -> np.ndarray:
    """(frame, row, column) grey images as they come back from an H.264 file."""
    file = io.BytesIO()
    with h264_writer(file, rate_hz=rate_hz, crf=crf) as write:
        for image in images:
            write(image)
    file.seek(0)
    with av.open(file, "r") as container:
        decoded = np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])
    return decoded[:, : images.shape[1], : images.shape[2]]
