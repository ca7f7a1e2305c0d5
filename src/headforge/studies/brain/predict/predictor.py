"""Displacement and strain for one impact at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from headforge.assets.manifest import locate
from headforge.errors import InputError
from headforge.files import PathLike, as_path
from headforge.formats.kinematics.recording import MAX_DURATION_S, MAX_SPEED_RAD_S
from headforge.jobs.recipes import Overrides, override_layers, study_layers
from headforge.jobs.threads import one_library_thread
from headforge.learning.stored import StoredModel, read_model
from headforge.measures.strain import percentile_95, principal_strain
from headforge.outputs import describe_file
from headforge.physics.solid.solver import Solver
from headforge.studies.brain.grid import BrainGrid
from headforge.studies.brain.kinematics import FRAME_S, peak_speed
from headforge.studies.brain.scenes.recipe import resolve_recipe
from headforge.studies.brain.synth.head import HeadModel, build_head
from headforge.studies.brain.synth.plan import VERSIONS
from headforge.studies.brain.synth.simulate import solve

if TYPE_CHECKING:
    from headforge.studies.brain.predict.surrogates import Surrogate

_MOST_FRAMES = round(MAX_DURATION_S / FRAME_S) + 100


@dataclass(frozen=True, eq=False)
class Deformation:
    grid: BrainGrid
    mps: np.ndarray  # (frame, element)
    source: str  # solver or model
    displacement: Callable[[], np.ndarray]
    why_not_model: str | None = None

    @property
    def displacement_mm(self) -> np.ndarray:
        """(frame, 3, node), relative to the skull."""
        return self.displacement()

    @cached_property
    def peak_mps(self) -> np.ndarray:
        return self.mps.max(0)

    @property
    def mps95(self) -> float:
        return percentile_95(self.peak_mps)


class Predictor:
    """By the solver, whose `head` keys `overrides` may change; or by a `model`, backed by its solver.

    Several threads may share one.
    """

    def __init__(self, model: PathLike | StoredModel | None = None, *, overrides: Overrides = ()) -> None:
        self._surrogate: Surrogate | None = None
        self._head: HeadModel | None = None
        self._solver: Solver | None = None
        self._lock = Lock()
        # All that its answers depend on, apart from the impact.
        self.inputs: dict[str, Any] = {
            "version of the solver": VERSIONS,
            "model": None,
            "anatomy": None,
            "head": None,
        }
        if any(set(layer) != {"head"} for layer in override_layers(overrides)):
            raise InputError("--set: only the keys under `head` apply here, like head.voxel_mm=3.")
        if model is None:
            settings = resolve_recipe(study_layers("brain", overrides), "--set").head
            self._head = build_head(settings)
            self.inputs["anatomy"] = describe_file(settings.labels or locate("anatomy"))
            self.inputs["head"] = settings.model_dump(mode="json", exclude={"labels"})
            self.grid = self._head.grid
            return
        if overrides:
            raise InputError(
                "--set changes the solver's head, but a model keeps the head that it was trained on."
            )
        from headforge.studies.brain.predict.surrogates import load_surrogate  # torch is slow to import

        trained = model if isinstance(model, StoredModel) else read_model(as_path(model), "brain")
        self._surrogate = load_surrogate(trained)
        self.inputs["model"] = trained.identity()
        self.grid = self._surrogate.grid
        if "solid" in self._surrogate.arrays:  # imported displacements come from a solver that we lack
            self._head = HeadModel.from_arrays(self._surrogate.arrays)

    def predict(self, spin_rad_s: np.ndarray, name: str = "The impact") -> Deformation:
        """From (frame, 3) angular velocities, one a millisecond, about x forward, y left and z up."""
        spin = np.asarray(spin_rad_s, float)
        if (
            spin.shape[1:] != (3,)
            or not 2 <= len(spin) <= _MOST_FRAMES
            or not peak_speed(spin) <= MAX_SPEED_RAD_S
        ):
            raise InputError(
                f"{name} must be 2 to {_MOST_FRAMES} rows of x, y and z, each under {MAX_SPEED_RAD_S} rad/s."
            )
        why_not = None
        if self._surrogate:
            with one_library_thread():
                answer = self._surrogate.for_recording(spin)
            if not isinstance(answer, str):
                basis = self._surrogate.basis
                return Deformation(self.grid, basis.strain(answer), "model", partial(basis.expand, answer))
            why_not = answer
        if self._head is None:
            raise InputError(
                f"{name} is out of the model's range: {why_not}. Train on such impacts, or drop --model."
            )
        with self._lock:
            self._solver = self._solver or self._head.solver()
        displacement_mm = solve(self._solver, spin, name)
        mps = principal_strain(self.grid.mesh, displacement_mm)
        return Deformation(self.grid, mps, "solver", lambda: displacement_mm, why_not)
