"""Adapting an `anyrig` model to a lab's footage, with reference poses or without.

The cameras are refined first, then the weights of the cells, then the intervals. A change is kept only
if the footage shows that it helps.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headforge.errors import InputError
from headforge.jobs.threads import map_threads
from headforge.learning.history import History
from headforge.learning.intervals import COVERAGE, NORMAL_QUANTILE
from headforge.learning.networks import load_weights, weights_of
from headforge.learning.stored import StoredModel
from headforge.learning.trainer import Job, Outcome
from headforge.progress import log, progress
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.tracking.found_model import FoundModel
from headforge.studies.pose.tracking.networks import CellTrust
from headforge.studies.pose.train.cell_weights import Lesson, fit_cell_weights, found_trust_net, lesson_of
from headforge.studies.pose.train.recipe import Training
from headforge.studies.pose.train.rig_refinement import largest_rotation_deg, refine_rig
from headforge.studies.pose.train.runs import Run, pieces_of, poses_both_ways, run_through

_RIG_PIECES = 12
_CHECKED_PIECES = 16
_LEAST_GAIN = 0.05  # the share by which a change must lower the error
# Without labels, a smaller correction to a calibration may only be fitting the tracker's own errors.
_LEAST_ROTATION_DEG = 1.5
_LEAST_MOTION = 0.2  # mm or degrees, RMS: a stiller head tells nothing of the cameras


class _Checked(NamedTuple):
    """A run and its errors."""

    run: Run
    errors: np.ndarray  # (frame, 6), from the labels or from the backward run; NaN where there is none


def adapt(job: Job[Training], parent: StoredModel) -> Outcome:
    """`parent`, changed as far as the job's footage supports."""
    arrays = parent.arrays()
    model = FoundModel.from_stored(arrays, parent.fitted)
    adapter = _Adapter(job)
    if model.rig and not model.rig.stated.is_close_to(adapter.calibration):
        model = replace(model, rig=None)

    with_rig = adapter.with_refined_rig(model)
    with_weights, weights, history = adapter.with_tuned_weights(with_rig, arrays)
    stretch = adapter.interval_stretch(with_weights)
    kept = {"cameras": with_rig is not model, "weights": bool(weights), "interval_stretch": stretch}
    log.info(
        "Adapted %s labels: the cameras were %s, the cells' weights %s, and the intervals scaled by %.2f.",
        "with" if adapter.has_labels else "without",
        "refined" if kept["cameras"] else "left alone",
        "tuned" if weights else "left alone",
        stretch,
    )
    fitted = {key: value for key, value in parent.fitted.items() if key != "rig"}
    fitted["intervals"] = (stretch**2 * model.interval_factors).tolist()
    fitted["adapted"] = kept
    if with_rig.rig:
        fitted["rig"] = with_rig.rig.to_stored()
    return Outcome(arrays=arrays | weights, fitted=fitted, history=history)


class _Adapter:
    def __init__(self, job: Job[Training]) -> None:
        self._job = job
        self._training, self._validation, self.has_labels = pieces_of(job, overlap=True)
        self.calibration = self._training[0].calibration()

    def with_refined_rig(self, model: FoundModel) -> FoundModel:
        stated = self.calibration
        is_one_rig = all(stated.is_close_to(piece.calibration()) for piece in self._training)
        if not is_one_rig or (len(stated.cameras) == 1 and not self.has_labels):
            return model
        pieces = _spread(self._training, _RIG_PIECES)
        before = self._check(model, pieces + _spread(self._validation, _CHECKED_PIECES))
        if _rms([one.run.poses for one in before]) < _LEAST_MOTION:
            return model
        rig = refine_rig(replace(model, rig=None), pieces, with_labels=self.has_labels)
        if rig is None:
            return model
        refined = replace(model, rig=rig)
        if self.has_labels:
            after = self._check(refined, pieces + _spread(self._validation, _CHECKED_PIECES))
            return refined if _is_better(after, before) else model
        is_needed = not stated.has_extrinsics or largest_rotation_deg(rig) > _LEAST_ROTATION_DEG
        return refined if is_needed else model

    def with_tuned_weights(
        self, model: FoundModel, arrays: dict[str, np.ndarray]
    ) -> tuple[FoundModel, dict[str, np.ndarray], History]:
        """The better model, its network's new arrays if it has any, and the history of training.

        Without labels nothing is tuned: a network can grow more consistent with itself, yet less accurate.
        """
        if not self.has_labels:
            return model, {}, []
        held_out = _spread(self._validation, _CHECKED_PIECES)
        before = self._check(model, held_out)
        lessons = [_lessons(self._check(model, self._training)), _lessons(before)]
        if not all(lessons):
            return model, {}, []
        network = found_trust_net(self._job.recipe.channels)
        load_weights(network, arrays)
        history = fit_cell_weights(self._job, network, *lessons)
        weights = weights_of(network)
        tuned = replace(model, trust=CellTrust(weights))
        if _is_better(self._check(tuned, held_out), before):
            return tuned, weights, history
        return model, {}, history

    def interval_stretch(self, model: FoundModel) -> float:
        """The factor on the half-widths that covers this footage's errors.

        It is never under 1: a short recording of one head cannot show that the next will be as easy.
        """
        pieces = _spread(self._training + self._validation, _CHECKED_PIECES)
        checked = self._check(model, pieces)
        if not checked:
            raise InputError(
                f"No head was followed in {pieces[0].dataset.path}, so there is nothing to adapt to. "
                "`headforge pose track --overlay` shows what the cameras see."
            )
        errors = np.abs(np.concatenate([one.errors[1:] for one in checked]))
        squares = np.concatenate([one.run.cues[1:] @ model.interval_factors for one in checked])
        if not self.has_labels:
            return _least_stretch(errors, 2 * squares, 0)  # both runs err
        noise = np.array(pieces[0].group.setup.get("label_noise", np.zeros(6)))
        return _least_stretch(errors, squares, 2 * np.square(NORMAL_QUANTILE * noise))

    def _check(self, model: FoundModel, pieces: list[Clip]) -> list[_Checked]:
        def check(piece: Clip) -> _Checked | None:
            if self.has_labels:
                run = run_through(model, piece)
                return _Checked(run, run.poses - piece.poses()) if run else None
            both = poses_both_ways(model, piece)
            if both is None:
                return None
            run, backward_poses = both
            return _Checked(run, run.poses - backward_poses)

        return [one for one in progress(map_threads(check, pieces), "Tracking", len(pieces)) if one]


def _spread(pieces: list[Clip], most: int) -> list[Clip]:
    return pieces[:: -(-len(pieces) // most)]


def _lessons(checked: list[_Checked]) -> list[Lesson]:
    lessons = (lesson_of(one.run, one.run.poses - one.errors) for one in checked)
    return [lesson for lesson in lessons if lesson]


def _rms(parts: list[np.ndarray]) -> float:
    values = np.concatenate([np.zeros((0, 6)), *parts])
    known = values[np.isfinite(values)]
    return float(np.sqrt(np.square(known).mean())) if known.size else 0.0


def _is_better(after: list[_Checked], before: list[_Checked]) -> bool:
    """Whether the error is clearly lower, and not because hard frames were lost."""
    frames_after, frames_before = (
        sum(np.isfinite(one.errors).sum() for one in checked) for checked in (after, before)
    )
    error_after, error_before = (_rms([one.errors for one in checked]) for checked in (after, before))
    return frames_after >= frames_before and error_after < (1 - _LEAST_GAIN) * error_before


def _least_stretch(errors: np.ndarray, squares: np.ndarray, reference_squares: np.ndarray | float) -> float:
    """`squares` are of the half-widths, and `reference_squares` of the reference's own."""
    needed = (np.square(errors) - reference_squares) / (squares + 1e-12)
    known = needed[np.isfinite(needed)]
    return float(np.sqrt(max(np.quantile(known, COVERAGE), 1))) if known.size else 1.0
