"""Making training samples from clips, on all cores, into arrays of a known size."""

import math
import os
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from headforge.jobs.threads import map_threads
from headforge.learning.loop import Draw
from headforge.progress import progress
from headforge.studies.pose.clips import Clip

# From a clip and its (frame, camera, row, column) pictures, to one sample for each step.
Sampler = Callable[[Clip, np.ndarray], Iterable[Sequence[np.ndarray]]]
_CHEAP_PAIRS = 600  # so few take a couple of seconds, whatever the sampler


def collect(
    pieces: list[Clip], sampler: Sampler, label: str | None, *, augment_seed: Sequence[int] | None = None
) -> list[np.ndarray]:
    """The samples of all `pieces`, as one array for each part of a sample.

    Parameters
    ----------
    pieces
        Short clips.
    sampler
        Makes at most one sample for each step of a clip.
    label
        Of the progress bar. None shows no bar.
    augment_seed
        Seeds the augmentation of the images. None leaves them as they are.
    """

    def samples_of(piece: Clip) -> list[Sequence[np.ndarray]]:
        images = np.array([piece.images(frame) for frame in range(len(piece))])
        if augment_seed is not None:
            images = augment(images, np.random.default_rng([*augment_seed, piece.span[0]]))
        return list(sampler(piece, images))

    by_piece = map_threads(samples_of, pieces)
    arrays: list[np.ndarray] = []
    count, most = 0, sum(len(piece) - 1 for piece in pieces)
    for samples in progress(by_piece, label, len(pieces)) if label else by_piece:
        for sample in samples:
            arrays = arrays or [np.empty((most, *part.shape), part.dtype) for part in sample]
            for array, part in zip(arrays, sample, strict=True):
                array[count] = part
            count += 1
    return [array[:count] for array in arrays]


def augmented_epochs(pieces: list[Clip], sampler: Sampler, *, seed: int, most_passes: int = 1) -> Draw:
    """Training samples whose augmentations are drawn anew in each epoch.

    An epoch's samples depend on the seed and its number alone, so that training resumes exactly.

    Parameters
    ----------
    pieces
        Short clips.
    sampler
        Makes at most one sample for each step of a clip.
    seed
        The recipe's.
    most_passes
        For a `sampler` that costs more than training on its samples. The epochs then take turns at up to
        this many parts of `pieces`, and each passes over its own part that many times.
    """
    pairs = sum(len(piece) - 1 for piece in pieces)
    passes = min(most_passes, math.ceil(pairs / _CHEAP_PAIRS))

    def draw(epoch: int) -> list[np.ndarray]:
        part = pieces[epoch % passes :: passes]
        samples = collect(part, sampler, None, augment_seed=(seed, epoch))
        return [np.repeat(array, passes, axis=0) for array in samples]

    return draw


def augment(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A clip as other optics and another sensor would have filmed it. Nothing in it moves."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it calls the network
    import albumentations

    optics = albumentations.Compose(
        [
            albumentations.RandomGamma((75, 135), p=0.5),
            albumentations.RandomBrightnessContrast((-0.1, 0.05), (-0.4, 0.1), p=0.4),
            albumentations.GaussianBlur(sigma_limit=(0.5, 1.5), p=0.35),
        ],
        seed=int(rng.integers(2**31)),
    )
    noise, quality = rng.uniform(1, 5) / 255, int(rng.integers(60, 96))
    sensor = albumentations.Compose(
        [
            albumentations.GaussNoise((noise, noise), p=float(rng.random() < 0.5)),
            albumentations.ImageCompression("jpeg", (quality, quality), p=float(rng.random() < 0.2)),
        ],
        seed=int(rng.integers(2**31)),
    )
    filmed = optics(images=images.reshape(-1, *images.shape[2:], 1))["images"]
    return np.reshape([sensor(image=image)["image"] for image in filmed], images.shape)
