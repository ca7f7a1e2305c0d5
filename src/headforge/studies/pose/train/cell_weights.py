"""Training the `anyrig` model's network that weights cells, through the least squares that use them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from headforge.learning.history import History
from headforge.learning.trainer import Job
from headforge.measures.frames import matrix_to_pose
from headforge.studies.pose.tracking.bundle import (
    WORTH_FRAMES,
    Equations,
    node_shares,
    shared_equations,
    weigh,
)
from headforge.studies.pose.tracking.found_view import HINTS
from headforge.studies.pose.tracking.geometry import POSE_UNKNOWNS, Rays
from headforge.studies.pose.tracking.history import HISTORY
from headforge.studies.pose.tracking.matching import GX_R, RESIDUAL
from headforge.studies.pose.train.runs import Run
from headforge.studies.pose.train.trust_net import TrustNet, weighted_step

_FRAMES_AT_ONCE = 12
_NOISE_FLOOR = 0.005  # mm or degrees: errors well below this do not steer training
_DISTRUST_COST = 0.2  # left free, the network trusts a few cells only, which does not carry over to new heads
_ONE_CAMERA_SHARE = 0.15
_CAUTIOUS_LOGIT = -1.7  # the relief starts with 0.3 of the plain weights


class Lesson(NamedTuple):
    """Frames of one keyframe. Rigs differ in their number of cells, so each piece keeps its own arrays."""

    rays: Rays
    prior_information: np.ndarray  # of the relief
    grid_index: np.ndarray  # (3, cell)
    features: np.ndarray  # (frame, camera, row, column, feature)
    slopes: np.ndarray  # (frame, cell, 2, 7)
    sums: np.ndarray  # (frame, cell, 5), under plain weights, and as if nothing were known of the relief
    steps: np.ndarray  # (frame, 6): from the pose that these were measured at, to the right one


def found_trust_net(channels: int) -> TrustNet:
    """An untrained network that also sees the finder's hints and each cell's history."""
    network = TrustNet(channels, len(HINTS) + len(HISTORY), factors=2)
    assert network.exit.bias is not None
    torch.nn.init.constant_(network.exit.bias[1:], _CAUTIOUS_LOGIT)
    return network


def lesson_of(run: Run, right_poses: np.ndarray) -> Lesson | None:
    """What the network was shown in `run`, for the frames whose `right_poses` are not NaN."""
    right_motions = run.in_head_frame(right_poses)
    known = {i: one for i, one in run.alignments.items() if np.isfinite(right_poses[i]).all()}
    if not known:
        return None
    judged = [alignment.judged for alignment in known.values()]
    steps = right_motions[list(known)] @ np.linalg.inv([one.estimate.motion for one in judged])
    aligner = run.key.aligner
    slopes = np.array([one.slopes for one in judged])
    sums = np.array([one.sums[:, :RESIDUAL] * one.weights[:, None] for one in judged])
    reliefs = np.array([one.estimate.relief for one in judged]) @ node_shares(aligner.rays).T
    sums[..., GX_R:] += weigh(sums, slopes[..., POSE_UNKNOWNS] * reliefs[..., None])
    return Lesson(
        aligner.rays,
        aligner.prior.information.astype(np.float32),
        np.array(aligner.grid_index),
        np.array([alignment.features for alignment in known.values()], np.float16),
        slopes.astype(np.float16),
        sums.astype(np.float16),
        matrix_to_pose(steps).astype(np.float32),
    )


def fit_cell_weights(
    job: Job, network: TrustNet, training: Sequence[Lesson], validation: Sequence[Lesson]
) -> History:
    """Train `network`. A sample is a few frames of one lesson, grouped anew in each epoch."""
    lessons = [*training, *validation]

    def rows_of(numbers: range, epoch: int) -> list[np.ndarray]:
        rng = np.random.default_rng([job.recipe.seed, epoch])
        rows = []
        for number in numbers:
            frames = rng.permutation(len(lessons[number].steps))
            groups = np.resize(frames, (-(-len(frames) // _FRAMES_AT_ONCE), _FRAMES_AT_ONCE))
            rows += [[number, *group] for group in groups]
        return [np.array(rows)]

    held_out = rows_of(range(len(training), len(lessons)), 0)
    return job.fit(network, partial(_loss, lessons), partial(rows_of, range(len(training))), held_out)


def _loss(lessons: list[Lesson], network: TrustNet, rows: torch.Tensor) -> torch.Tensor:
    losses = [
        _log_error(network, lessons[number], frames, rows.device) for number, *frames in rows.long().tolist()
    ]
    return torch.stack(losses).mean()


def _log_error(network: TrustNet, lesson: Lesson, frames: list[int], device: torch.device) -> torch.Tensor:
    """After a bundle adjustment of the relief, and a step on each pose, under the network's weights.

    The logarithm makes a tenth off the error count the same on clean and on dark footage.
    """

    def tensor(values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).float().to(device)

    features = tensor(lesson.features[frames])
    grid_index = torch.from_numpy(lesson.grid_index).to(device)
    everywhere = network(features.flatten(0, 1)).unflatten(0, features.shape[:2]).float()
    trust = everywhere[:, *grid_index]
    distrust = (trust[..., 0] - 1).square().mean()
    if network.training and torch.rand(()) < _ONE_CAMERA_SHARE:
        trust = trust * (grid_index[0, :, None] == int(torch.randint(features.shape[1], ())))

    with torch.autocast(device.type, enabled=False):
        slopes = tensor(lesson.slopes[frames])
        sums = tensor(lesson.sums[frames])
        shares = tensor(node_shares(lesson.rays))
        pose_prior = Equations(torch.eye(POSE_UNKNOWNS, device=device), 0)
        for_relief = sums * trust[..., 1:] * (WORTH_FRAMES / len(frames))
        matrix, vector = shared_equations(torch, slopes, for_relief, [shares], pose_prior)
        relief = shares @ torch.linalg.solve(matrix + tensor(lesson.prior_information), vector)

        pulls = sums[..., GX_R:] - weigh(sums, slopes[..., POSE_UNKNOWNS] * relief[:, None])
        at_relief = torch.cat([sums[..., :GX_R], pulls], -1)
        steps = weighted_step(trust[..., 0], slopes[..., :POSE_UNKNOWNS], at_relief)
        mean_square = (steps - tensor(lesson.steps[frames])).square().mean()
        return (mean_square / _NOISE_FLOOR**2).log1p() / 2 + _DISTRUST_COST * distrust
