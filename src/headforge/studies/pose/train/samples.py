"""Making training samples from clips, on all cores, into arrays of a known size."""

import os
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from headforge.jobs.threads import map_threads
from headforge.progress import progress
from headforge.studies.pose.clips import Clip

# From a clip and its (frame, camera, row, column) pictures, to one sample for each step.
Sampler = Callable[[Clip, np.ndarray], Iterable[Sequence[np.ndarray]]]


def collect(
    pieces: list[Clip], sampler: Sampler, label: str, *, augment_seed: int | None = None
) -> list[np.ndarray]:
    def samples_of(piece: Clip) -> list[Sequence[np.ndarray]]:
        images = np.array([piece.images(frame) for frame in range(len(piece))])
        if augment_seed is not None:
            images = augment(images, np.random.default_rng([augment_seed, piece.span[0]]))
        return list(sampler(piece, images))

    arrays: list[np.ndarray] = []
    count, most = 0, sum(len(piece) - 1 for piece in pieces)
    for samples in progress(map_threads(samples_of, pieces), label, len(pieces)):
        for sample in samples:
            arrays = arrays or [np.empty((most, *part.shape), part.dtype) for part in sample]
            for array, part in zip(arrays, sample, strict=True):
                array[count] = part
            count += 1
    return [array[:count] for array in arrays]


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
