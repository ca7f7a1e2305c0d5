"""The default model: a CNN that learns which cells to trust, through the least squares that use them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import partial

import numpy as np
import torch

from headforge.learning.intervals import fit_intervals
from headforge.learning.loop import Draw, Samples
from headforge.learning.networks import weights_of
from headforge.learning.trainer import Outcome
from headforge.measures.frames import matrix_to_pose, pose_to_matrix
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.tracking.aligner import Aligner, Alignment
from headforge.studies.pose.tracking.networks import CellTrust
from headforge.studies.pose.tracking.uncertainty import surveyed_cues
from headforge.studies.pose.train.job import PoseJob
from headforge.studies.pose.train.labels import labelled_runs, require_related_labels
from headforge.studies.pose.train.samples import augmented_epochs, collect
from headforge.studies.pose.train.survey import survey_rig
from headforge.studies.pose.train.trust_net import TrustNet, weighted_step

AlignerFor = Callable[[Clip, np.ndarray], Aligner]
# Left free, the network trusts a few cells only, too few to learn the face's relief from.
_DISTRUST_COST = 0.2
_PASSES = 3  # over each freshly augmented sample: aligning a frame costs far more than training on it
_NOISE_FLOOR = 0.003  # mm or degrees: errors well below this do not steer training
_LARGEST_HALF = float(np.finfo(np.float16).max)


def train_keyframe(job: PoseJob) -> Outcome:
    """Survey the rig, train the network that weights its cells, and calibrate the intervals."""
    clips = labelled_runs(job.training)
    require_related_labels(clips)
    first = clips[0]
    stated = first.cameras()
    is_one_rig = all(clip.calibration() == first.calibration() for clip in clips)
    view = survey_rig(clips, stated, first.calibration().known if is_one_rig else None)

    def aligner_for(clip: Clip, key_images: np.ndarray, trust: CellTrust | None = None) -> Aligner:
        own = view.recalibrated(stated, clip.cameras() if clip.group.setup["calibrated"] == "all" else None)
        return Aligner(own.view, key_images, trust)

    training, validation = job.pieces(overlap=True)
    sampler = partial(_judgements, aligner_for)
    training_samples: Samples | Draw
    if job.recipe.augment:
        training_samples = augmented_epochs(training, sampler, seed=job.recipe.seed, most_passes=_PASSES)
    else:
        training_samples = collect(training, sampler, "Measuring motion")
    validation_samples = collect(validation, sampler, "Measuring motion")
    network = TrustNet(job.recipe.channels)
    grid_index = [torch.from_numpy(index) for index in aligner_for(first, first.images(0)).grid_index]
    job.inherit(network)
    history = job.fit(network, partial(_pose_loss, grid_index), training_samples, validation_samples)
    del training_samples, validation_samples

    sampler = partial(_errors_and_cues, partial(aligner_for, trust=CellTrust(weights_of(network))))
    errors, cues = collect(validation, sampler, "Calibrating intervals")
    cameras, arrays = view.to_stored()
    fitted = {
        "cameras": cameras,
        "stated_cameras": list(map(asdict, stated)),
        "intervals": fit_intervals(errors, cues).tolist(),
    }
    return Outcome(arrays=arrays | weights_of(network), fitted=fitted, history=history)


def _well_seen(alignments: Iterable[Alignment], clip: Clip) -> list[tuple[Alignment, np.ndarray]]:
    """The frames after the first that as many cameras see as usually do, with their true poses.

    On a good rig that is every camera. On a bad one it may be none, and it must still get its score.
    """
    frames = list(zip(alignments, clip.poses()[1:], strict=True))
    usual = np.median([alignment.seeing.sum() for alignment, _ in frames])
    return [(alignment, pose) for alignment, pose in frames if alignment.seeing.sum() >= usual]


def _judgements(aligner_for: AlignerFor, clip: Clip, images: np.ndarray) -> Iterator[list[np.ndarray]]:
    """What the network is shown under plain weights, and the step to the true pose from there."""
    aligner = aligner_for(clip, images[0])
    alignments = (aligner.align(aligner.view.texture_of(frame)) for frame in images[1:])
    for alignment, pose in _well_seen(alignments, clip):
        judged = alignment.judged
        weights = judged.weights * alignment.seeing[alignment.rays.cells[:, 0]]
        inputs = (alignment.features, judged.slopes[..., :6], judged.sums[:, :5] * weights[:, None])
        step = matrix_to_pose(pose_to_matrix(pose) @ np.linalg.inv(judged.estimate.motion))
        # A camera that has lost the face cannot be helped by weights, so its error must not steer them.
        step *= alignment.seeing.any()
        halves = [array.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16) for array in inputs]
        yield [*halves, step.astype(np.float32)]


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
    step = weighted_step(trust, slopes, sums)
    miss = ((step - true_step).square().mean(1) + _NOISE_FLOOR**2).sqrt().mean() / _NOISE_FLOOR
    return miss + _DISTRUST_COST * miss.detach() * (everywhere.float() - 1).square().mean()


def _errors_and_cues(aligner_for: AlignerFor, clip: Clip, images: np.ndarray) -> Iterator[list[np.ndarray]]:
    aligner = aligner_for(clip, images[0])
    for alignment, pose in _well_seen(aligner.align_recording(images[1:]), clip):
        yield [matrix_to_pose(alignment.motion) - pose, surveyed_cues(alignment)]
