"""The default model: a CNN that learns which cells to trust, through the least squares that use them."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial

import numpy as np
import torch

from headforge.errors import InputError
from headforge.learning.intervals import fit_intervals
from headforge.learning.networks import weights_of
from headforge.learning.trainer import Outcome
from headforge.measures.frames import matrix_to_pose, pose_to_matrix
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.tracking.aligner import Aligner
from headforge.studies.pose.tracking.networks import CellTrust
from headforge.studies.pose.tracking.uncertainty import surveyed_cues
from headforge.studies.pose.train.job import PoseJob
from headforge.studies.pose.train.samples import collect
from headforge.studies.pose.train.survey import survey_rig
from headforge.studies.pose.train.trust_net import TrustNet

AlignerFor = Callable[[Clip, np.ndarray], Aligner]
# Left free, the network trusts a few cells only, too few to learn the face's relief from.
_DISTRUST_COST = 0.2
_LARGEST_MISS_SHARE = 0.12
_NOISE_FLOOR = 0.003  # mm or degrees: errors well below this do not steer training


def train_keyframe(job: PoseJob) -> Outcome:
    first = job.training[0]
    stated, calibrated = first.cameras(), first.group.setup["calibrated"]
    one_rig = all(clip.group.setup == first.group.setup for clip in job.training)
    view = survey_rig(job.training, stated, calibrated if one_rig else None)

    def aligner_for(clip: Clip, key_images: np.ndarray, trust: CellTrust | None = None) -> Aligner:
        own = view.recalibrated(stated, clip.cameras() if clip.group.setup["calibrated"] == "all" else None)
        return Aligner(own.view, key_images, trust)

    training, validation = job.pieces(overlap=True)
    seed = job.recipe.seed if job.recipe.augment else None
    sampler = partial(_judgements, aligner_for)
    samples = (
        collect(training, sampler, "Measuring motion", augment_seed=seed),
        collect(validation, sampler, "Measuring motion"),
    )
    _require_agreement(samples[0] if all(samples) else [], training)
    network = TrustNet(job.recipe.channels)
    grid_index = [torch.from_numpy(index) for index in aligner_for(first, first.images(0)).grid_index]
    job.inherit(network)
    history = job.fit(network, partial(_pose_loss, grid_index), *samples)
    del samples

    sampler = partial(_errors_and_cues, partial(aligner_for, trust=CellTrust(weights_of(network))))
    errors, cues = collect(validation, sampler, "Calibrating intervals")
    cameras, arrays = view.to_stored()
    fitted = {
        "cameras": cameras,
        "stated_cameras": list(map(asdict, stated)),
        "intervals": fit_intervals(errors, cues).tolist(),
    }
    return Outcome(arrays=arrays | weights_of(network), fitted=fitted, history=history)


def _require_agreement(samples: list[np.ndarray], pieces: list[Clip]) -> None:
    """Poses that are out of step with the footage would teach a confident, wrong rig."""
    motion = np.sqrt(np.square(np.concatenate([piece.poses()[1:] for piece in pieces])).mean())
    miss = np.median(np.sqrt(np.square(samples[-1]).mean(1))) if samples else np.inf
    if miss > _LARGEST_MISS_SHARE * motion + 0.03:
        raise InputError(
            f"{pieces[0].dataset.path}: the footage does not move as the poses say. The head must move "
            "in it. If it was imported, check --clock-offset, the rates and the poses' units."
        )


def _judgements(aligner_for: AlignerFor, clip: Clip, images: np.ndarray) -> Iterator[list[np.ndarray]]:
    """What the network is shown under plain weights, and the step to the true pose from there."""
    aligner = aligner_for(clip, images[0])
    for frame, truth in zip(images[1:], pose_to_matrix(clip.poses()[1:]), strict=True):
        alignment = aligner.align(aligner.view.texture_of(frame))
        if alignment.seeing.all():
            judged = alignment.judged
            inputs = (
                alignment.features,
                judged.slopes[..., :6],
                judged.sums[:, :5] * judged.weights[:, None],
            )
            step = matrix_to_pose(truth @ np.linalg.inv(judged.estimate.motion))
            yield [*(array.astype(np.float16) for array in inputs), step.astype(np.float32)]


def _pose_loss(
    grid_index: list[torch.Tensor],
    network: TrustNet,
    features: torch.Tensor,
    slopes: torch.Tensor,
    sums: torch.Tensor,
    true_step: torch.Tensor,
) -> torch.Tensor:
    """The distance from the true pose after one weighted least-squares step."""
    everywhere = network(features.flatten(0, 1)).unflatten(0, features.shape[:2])
    trust = everywhere[:, *grid_index]
    with torch.autocast(features.device.type, enabled=False):
        by_x, by_y = slopes.unbind(2)
        xx, xy, yy, bx, by = sums[..., None].unbind(2)
        pulled = (
            torch.stack([xx * by_x + xy * by_y, xy * by_x + yy * by_y], 2) * trust.float()[..., None, None]
        )
        matrix = pulled.flatten(1, 2).mT @ slopes.flatten(1, 2) + torch.eye(6, device=slopes.device)
        step = torch.linalg.solve(matrix, (trust.float()[..., None] * (bx * by_x + by * by_y)).sum(1))
        miss = ((step - true_step).square().mean(1) + _NOISE_FLOOR**2).sqrt().mean() / _NOISE_FLOOR
        return miss + _DISTRUST_COST * miss.detach() * (everywhere.float() - 1).square().mean()


def _errors_and_cues(aligner_for: AlignerFor, clip: Clip, images: np.ndarray) -> Iterator[list[np.ndarray]]:
    aligner = aligner_for(clip, images[0])
    for alignment, truth in zip(aligner.align_recording(images[1:]), clip.poses()[1:], strict=True):
        if alignment.seeing.all():
            yield [matrix_to_pose(alignment.motion) - truth, surveyed_cues(alignment)]
