"""The paper's model: a LeNet on a grid of the cameras (across) at two times (down)."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from headforge.learning.loop import Draw, Samples
from headforge.learning.networks import in_batches, load_weights, weights_of
from headforge.learning.stored import StoredModel
from headforge.learning.trainer import Outcome
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.fields import resize_pictures
from headforge.studies.pose.train.job import PoseJob
from headforge.studies.pose.train.labels import labelled_runs, require_related_labels
from headforge.studies.pose.train.samples import augmented_epochs, collect
from headforge.studies.pose.train.steps import step_spread, true_steps


class LeNet(nn.Module):
    """(batch, row, column) grey levels to the step in pose, min-max normalised."""

    def __init__(self, cameras: int, picture_px: tuple[int, int]) -> None:
        super().__init__()
        self.grid_shape = (2 * picture_px[1], cameras * picture_px[0])
        rows, columns = (((side - 4) // 2 - 4) // 2 for side in self.grid_shape)
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 6, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(16 * rows * columns, 120), nn.ReLU()),
            *(nn.Linear(120, 84), nn.ReLU()),
            nn.Linear(84, 6),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, grids: torch.Tensor) -> torch.Tensor:
        return 0.5 + self.layers((grids[:, None] - 128) / 64)


def load_lenet(model: StoredModel) -> LeNet:
    """A stored `lenet` model's network."""
    network = LeNet(len(model.fitted["camera_names"]), tuple(model.recipe["picture_px"]))
    load_weights(network, model.arrays())
    return network


def picture_grid(before: np.ndarray, after: np.ndarray, picture_px: tuple[int, int]) -> np.ndarray:
    return np.block([list(resize_pictures(images, picture_px)) for images in (before, after)])


def train_lenet(job: PoseJob) -> Outcome:
    """Train the paper's network on the step between each two frames."""
    require_related_labels(labelled_runs(job.training))
    training_pieces, validation_pieces = job.pieces()
    steps = np.concatenate([true_steps(piece) for piece in training_pieces])
    least = steps.min(0)
    extent = np.ptp(steps, axis=0) + 1e-9
    if job.parent:
        least, extent = (np.array(job.parent.fitted[key]) for key in ("least", "extent"))

    def grids(clip: Clip, images: np.ndarray) -> Iterator[list[np.ndarray]]:
        for before, after, step in zip(images, images[1:], true_steps(clip), strict=False):
            yield [picture_grid(before, after, job.recipe.picture_px), (step - least) / extent]

    training: Samples | Draw
    if job.recipe.augment:
        training = augmented_epochs(training_pieces, grids, seed=job.recipe.seed)
    else:
        training = collect(training_pieces, grids, "Stitching images")
    validation = collect(validation_pieces, grids, "Stitching images")
    network = LeNet(len(job.training[0].cameras()), job.recipe.picture_px)
    job.inherit(network)
    history = job.fit(network, _squared_error, training, validation)
    errors = (in_batches(network, validation[0], 32) - validation[1]) * extent
    fitted = {"least": least.tolist(), "extent": extent.tolist()} | step_spread(errors)
    return Outcome(arrays=weights_of(network), fitted=fitted, history=history)


def _squared_error(network: LeNet, grids: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
    return nn.functional.mse_loss(network(grids).float(), steps)
