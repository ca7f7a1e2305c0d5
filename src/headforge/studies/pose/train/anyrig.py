"""The `anyrig` model: a head finder, a network that weights cells, and calibrated intervals."""

import numpy as np

from headforge.errors import InputError
from headforge.jobs.threads import map_threads
from headforge.learning.intervals import NORMAL_QUANTILE, fit_intervals
from headforge.learning.networks import weights_of
from headforge.learning.trainer import Job, Outcome
from headforge.measures.frames import relative_pose
from headforge.progress import progress
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.tracking.finder import HeadFinder
from headforge.studies.pose.tracking.found_model import FoundModel
from headforge.studies.pose.tracking.networks import CellTrust
from headforge.studies.pose.tracking.uncertainty import FOUND_CUES
from headforge.studies.pose.train.adaptation import adapt
from headforge.studies.pose.train.cell_weights import Lesson, fit_cell_weights, found_trust_net, lesson_of
from headforge.studies.pose.train.recipe import Training
from headforge.studies.pose.train.runs import pieces_of, run_through

_LIVE_EVERY = 7  # runs: in one of so many, the network sees frames as a live tracker does


def train_anyrig(job: Job[Training]) -> Outcome:
    """Adapt the job's parent or, if that has only a head finder, complete it from labelled renders."""
    parent = job.parent
    assert parent
    if "intervals" in parent.fitted:
        return adapt(job, parent)
    training, validation, is_labelled = pieces_of(job, overlap=False)
    if not is_labelled or not all(piece.calibration().placed for piece in training):
        raise InputError(
            f"{parent.folder} holds only a head finder. The rest is learned from rendered sequences, "
            "such as `headforge synth pose-anyrig` makes."
        )
    finder_arrays = parent.arrays()
    plain = FoundModel(HeadFinder(finder_arrays), _cautious_trust, np.ones(FOUND_CUES + 1))
    network = found_trust_net(job.recipe.channels)
    history = fit_cell_weights(job, network, _lessons(plain, training), _lessons(plain, validation))

    arrays = finder_arrays | weights_of(network)
    trained = FoundModel(plain.finder, CellTrust(arrays), plain.interval_factors)
    fitted = {
        "intervals": [*_interval_factors(trained, validation), NORMAL_QUANTILE**2],
        "finder": {key: parent.data[key] for key in ("dataset", "recipe")} | {"training": parent.recipe},
    }
    return Outcome(arrays=arrays, fitted=fitted, history=history)


def _cautious_trust(features: np.ndarray) -> np.ndarray:
    """Under plain weights the relief would follow the errors of dark or compressed footage."""
    return np.broadcast_to([1, 0.3], (*features.shape[:-1], 2))


def _lessons(model: FoundModel, pieces: list[Clip]) -> list[Lesson]:
    """Each piece gives two, since its last frame is another keyframe with other errors."""

    def lesson(number: int) -> Lesson | None:
        piece = pieces[number // 2]
        is_backwards = bool(number % 2)
        run = run_through(model, piece, backwards=is_backwards, live=number % _LIVE_EVERY == 0)
        poses = piece.poses()
        return lesson_of(run, relative_pose(poses, poses[-1 if is_backwards else 0])) if run else None

    count = 2 * len(pieces)
    lessons = progress(map_threads(lesson, range(count)), "Measuring motion", count)
    found = [one for one in lessons if one]
    if not found:
        raise InputError(f"The head finder finds no head in {pieces[0].dataset.path}. Train it for longer.")
    return found


def _interval_factors(model: FoundModel, pieces: list[Clip]) -> list[float]:
    """One factor a cue serves all six axes, since a rig may face any way."""
    errors = []
    cues = []
    runs = map_threads(lambda piece: run_through(model, piece), pieces)
    for piece, run in zip(pieces, progress(runs, "Calibrating intervals", len(pieces)), strict=True):
        # With one camera the head's unknown size makes most of the error, and `rig_covariance` covers that.
        if run and len(run.key.found.used) > 1:
            followed = list(run.alignments)
            errors.append((run.poses - piece.poses())[followed])
            cues.append(run.cues[followed, :, :FOUND_CUES])
    pooled_errors = np.concatenate(errors).reshape(-1, 1)
    return fit_intervals(pooled_errors, np.concatenate(cues).reshape(-1, 1, FOUND_CUES))[0].tolist()
