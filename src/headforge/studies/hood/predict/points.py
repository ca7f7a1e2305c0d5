"""HIC15 at many points of one design, by the solver or by a model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from headforge.errors import InputError
from headforge.files import content_key
from headforge.jobs.runner import stacked
from headforge.jobs.threads import available_threads, map_threads
from headforge.outputs import Claim
from headforge.physics.shell.inertia import find_inertia
from headforge.physics.shell.solver import COURANT
from headforge.progress import log, progress
from headforge.studies.hood.synth.aiming import Launch, Shot, Target
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.features import Surveyor
from headforge.studies.hood.synth.impact import solve
from headforge.studies.hood.synth.meshing import Meshing
from headforge.studies.hood.synth.stages import draft_fields, voxel_windows

if TYPE_CHECKING:
    from headforge.studies.hood.predict.surrogate import Surrogate

_SHELL_STEP_S, _USUAL_MS, _DRAFT_S = 27e-9, 18, 0.6  # what an estimate of time assumes


@dataclass(frozen=True)
class Answer:
    hic15: float = np.nan
    low: float = np.nan  # a model's 95% interval
    high: float = np.nan
    source: str = ""  # `solver` or `model`
    note: str = ""


class Predictor:
    """A point that the model's training never came near goes to the solver.

    With a `claim` on an output, each solved impact is kept there, so that a rerun does not repeat it.
    """

    def __init__(
        self, design: Design, meshing: Meshing | None, surrogate: Surrogate | None, claim: Claim | None = None
    ) -> None:
        self._claim = claim or Claim()
        self._design_key = content_key(design.as_inputs())
        self._structure, self._meshing, self._surrogate = design.structure, meshing, surrogate
        self._target = Target(design.structure, design.turn)

    def answer(self, points_mm: np.ndarray, shots: list[Shot], *, may_repeat: bool = False) -> list[Answer]:
        """`may_repeat` adds a second pass to the estimate of time."""
        answers, launches = [Answer()] * len(shots), {}
        for index, (point_mm, shot) in enumerate(zip(points_mm, shots, strict=True)):
            try:
                launches[index] = self._target.along_centreline(point_mm, shot)
            except InputError as error:
                answers[index] = Answer(note=str(error))
        reasons = dict.fromkeys(launches, "")
        if self._surrogate and launches:
            predicted, outside = self._predict(
                self._surrogate, points_mm[list(launches)], list(launches.values())
            )
            for index, values in zip(launches, predicted.tolist(), strict=True):
                answers[index] = Answer(values[0], values[1], values[2], "model")
            reasons = {
                index: f"Its {name} is outside the model's training."
                for index, name in zip(launches, outside, strict=True)
                if name
            }
        for index in list(reasons):
            if (hic15 := self._claim.recall(self._step(launches[index]))) is not None:
                answers[index] = Answer(hic15, source="solver", note=reasons.pop(index))
        if reasons:
            self._estimate_time(launches[min(reasons)], len(reasons), may_repeat)
            solved = map_threads(lambda index: self._solve(launches[index], reasons[index]), reasons)
            for index, answer in zip(reasons, progress(solved, "Solving impacts", len(reasons)), strict=True):
                answers[index] = answer
        return answers

    def _predict(
        self, surrogate: Surrogate, points_mm: np.ndarray, launches: list[Launch]
    ) -> tuple[np.ndarray, list[str]]:
        surveyor, drafting = Surveyor(self._structure), "draft_hic15" in surrogate.fields

        def inputs(launch: Launch) -> dict[str, np.ndarray]:
            return surveyor.features(launch) | (draft_fields(self._structure, launch) if drafting else {})

        log.info(
            "Predicting %d impacts: about %.0f s.",
            len(launches),
            1 + drafting * _DRAFT_S * len(launches) / available_threads(),
        )
        fields = stacked(list(map_threads(inputs, launches)))
        if "voxels" in surrogate.fields:
            fields["voxels"] = voxel_windows(self._structure, points_mm, surrogate.voxels)
        return surrogate.predict(fields), surrogate.out_of_range(fields)

    def _solve(self, launch: Launch, note: str) -> Answer:
        impact = solve(self._structure, launch, self._meshing)
        if not impact.sound:
            return Answer(note="It failed its energy audit.")
        self._claim.store(self._step(launch), float(impact.pulse.hic15))
        return Answer(impact.pulse.hic15, source="solver", note=note)

    def _step(self, launch: Launch) -> str:
        return content_key([self._design_key, launch])

    def _estimate_time(self, launch: Launch, count: int, may_repeat: bool) -> None:
        mesh = self._meshing.around(self._structure, launch.focus_mm) if self._meshing else self._structure
        inertia = find_inertia(mesh, courant=COURANT, most_added=0.02, centre_mm=launch.start_mm)
        shell_steps = np.sum(~mesh.has_role("rigid")) * _USUAL_MS / inertia.step_ms
        minutes = count * shell_steps * _SHELL_STEP_S / available_threads() / 60
        later = ", and then those above 1000 again, for UN R127" * may_repeat
        log.info(
            "Solving %d impacts on %d cores: about %.1f minutes%s.",
            count,
            available_threads(),
            minutes,
            later,
        )
