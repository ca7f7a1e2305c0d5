"""Each epoch's samples for the head finder, drawn on all cores while the epoch before it trains."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import numpy as np
from joblib import Parallel, delayed

from headforge.datasets.dataset import Dataset, open_dataset
from headforge.jobs.threads import available_threads
from headforge.studies.pose.fields import cameras_of
from headforge.studies.pose.tracking.networks import PLACE_CENTRE_MM
from headforge.studies.pose.train.finder_samples import (
    SAMPLE_LAYOUT,
    LabelledView,
    draw_patterns,
    draw_sample,
)

_TASK_SAMPLES = 1024
_VARIANTS = 4  # of each view that is read


class _Frame(NamedTuple):
    sample: int  # in the dataset
    mm_per_px: list[float]  # at the face, for each camera


class FinderEpochs:
    """A function from an epoch's number to its samples, for use in a `with` block.

    Drawing a sample is mostly small calls that hold the interpreter's lock, so processes share the work.
    They write into mapped files. Two sets of files take turns, so an epoch's arrays last until the next
    is asked for.

    Parameters
    ----------
    dataset, split
        Where the views come from. The dataset has the `mask` and `template` passes.
    count
        Samples in an epoch.
    seed
        With an epoch's number it fixes the samples, on any number of cores.
    epochs
        How many there are.
    """

    def __init__(self, dataset: Dataset, split: str, *, count: int, seed: int, epochs: int) -> None:
        self._dataset = dataset
        self._count = count
        self._seed = seed
        self._epochs = epochs
        self._frames = []
        for group, span in dataset.spans(split):
            cameras = cameras_of(group).values()
            sizes = [np.linalg.norm(one.position_mm - PLACE_CENTRE_MM) / one.focal_px[0] for one in cameras]
            self._frames += [_Frame(sample, list(map(float, sizes))) for sample in range(*span)]
        self._pending: dict[int, Future[list[np.ndarray]]] = {}

    def __enter__(self) -> Self:
        self._folder = TemporaryDirectory(prefix="headforge-", ignore_cleanup_errors=True)
        self._buffers = [self._mapped_arrays(turn) for turn in range(min(self._epochs, 2))]
        self._thread = ThreadPoolExecutor(1)
        return self

    def __exit__(self, *failure: object) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._folder.cleanup()

    def __call__(self, epoch: int) -> list[np.ndarray]:
        for wanted in range(epoch, min(epoch + 2, self._epochs)):
            if wanted not in self._pending:
                self._pending[wanted] = self._thread.submit(self._draw, wanted)
        return self._pending.pop(epoch).result()

    def _mapped_arrays(self, turn: int) -> list[np.memmap]:
        return [
            np.memmap(Path(self._folder.name, f"{turn}-{part}"), dtype, "w+", shape=(self._count, *shape))
            for part, (shape, dtype) in enumerate(SAMPLE_LAYOUT)
        ]

    def _draw(self, epoch: int) -> list[np.ndarray]:
        arrays = self._buffers[epoch % 2]
        firsts = range(0, self._count, _TASK_SAMPLES)
        frames_in_task = -(-_TASK_SAMPLES // (_VARIANTS * len(self._frames[0].mm_per_px)))
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._frames))
        tasks = [
            delayed(_fill)(
                arrays,
                range(first, min(first + _TASK_SAMPLES, self._count)),
                (self._dataset.path.resolve(), self._dataset.description.key),
                [self._frames[number] for number in numbers],
                [self._seed, epoch, first + 1],
            )
            for first, numbers in zip(firsts, np.resize(order, (len(firsts), frames_in_task)), strict=True)
        ]
        spare_cores = max(available_threads() - 1, 1)  # one feeds the network
        Parallel(min(spare_cores, len(tasks)), batch_size=1)(tasks)
        return [np.asarray(array) for array in arrays]


@lru_cache(maxsize=1)
def _opened(path: Path, _key: str) -> Dataset:
    return open_dataset(path)


def _fill(
    arrays: list[np.memmap], rows: range, source: tuple[Path, str], frames: list[_Frame], seed: list[int]
) -> None:
    """Draw these `rows` of the `arrays`, from `frames` of the dataset that has this path and key."""
    rng = np.random.default_rng(seed)
    patterns = draw_patterns(rng)
    views = []
    for frame in frames:
        fields = _opened(*source).sample(frame.sample, ["images", "mask", "template"]).values()
        for mm_per_px, image, classes, places_mm in zip(frame.mm_per_px, *fields, strict=True):
            views.append((LabelledView(image.astype(np.float32), classes, places_mm), mm_per_px))
    for row in rows:
        sample = draw_sample(*views[row % len(views)], patterns, rng)
        for array, values in zip(arrays, sample, strict=True):
            array[row] = values
