"""A head, with the route from it to a field: labels and the solver, or a T1 and a network."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from headforge.assets.anatomy.labels import Tissue
from headforge.errors import InputError
from headforge.files import PathLike, as_path, content_key
from headforge.geometry.coil import Coil
from headforge.geometry.volume import Volume
from headforge.learning.stored import read_model
from headforge.physics.potential.conductor import Conductor
from headforge.studies.tms.fields import for_windows
from headforge.studies.tms.scenes.scalp import Scalp
from headforge.studies.tms.synth.own import read_labels, read_t1
from headforge.studies.tms.synth.plan import VERSIONS
from headforge.studies.tms.synth.solving import conductor_of
from headforge.studies.tms.t1 import normalised, outline, require_scalp
from headforge.studies.tms.tissues import is_brain

if TYPE_CHECKING:
    from headforge.studies.tms.predict.trained import Trained

FINEST_MM, COARSEST_MM = 1.0, 8.0
_BRAIN_ML, _LEAST_BONE_SHARE = (250, 2200), 0.08
_DISTANCE_SLACK_MM = 2.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Head:
    path: Path
    labels: Volume  # with a network's route, only an outline
    image: Volume  # as it was given: results come on its grid
    t1: Volume | None = None  # normalised
    conductivity_s_m: Volume | None = None  # if not the labels' own
    network: Trained | None = None  # if it stands in for the solver
    model_identity: str | None = None  # of the model that labelled it, or that stands in

    @cached_property
    def scalp(self) -> Scalp:
        return Scalp(self.labels)

    @cached_property
    def _blurred_t1(self) -> Volume:
        assert self.network and self.t1
        return for_windows(self.t1, self.network.window["window_mm"])

    def as_inputs(self) -> dict[str, Any]:
        """The head as inputs of a job, by its voxels and not by where its file lies."""
        voxels = content_key([self.labels, self.t1, self.conductivity_s_m])
        return {
            "head": f"{self.path.name} ({voxels})",
            "model": self.model_identity,
            "version of the solver": VERSIONS["fields"],
        }

    def conductor(self, spacing_mm: float | np.ndarray) -> Conductor:
        if self.conductivity_s_m:
            return Conductor(self.conductivity_s_m, spacing_mm)
        return conductor_of(self.labels, spacing_mm)

    def solver_spacing_mm(self, voxel_mm: float | None) -> np.ndarray:
        """By default the image's own, down to 1 mm."""
        if voxel_mm is None:
            own_mm = self.image.spacing_mm if self.t1 is None else np.full(3, self.image.spacing_mm.min())
            return np.maximum(own_mm, FINEST_MM)
        if not FINEST_MM <= voxel_mm <= COARSEST_MM:
            raise InputError(f"--voxel-mm {voxel_mm:g}: choose from {FINEST_MM:g} to {COARSEST_MM:g}.")
        return np.full(3, float(voxel_mm))

    def windows(self, coil: Coil, placements: np.ndarray, distance_mm: float) -> list[Volume]:
        """The network's field strengths. It knows one coil, at one distance."""
        assert self.network
        window, folder = self.network.window, self.network.model.folder
        if coil.key != window["coil"] or abs(distance_mm - window["distance_mm"]) > _DISTANCE_SLACK_MM:
            raise InputError(
                f"{folder} knows only the coil that it was trained with, "
                f"{window['distance_mm']:g} mm off the scalp. "
                "A `segment` model takes any."
            )
        strengths = self.network.strengths(self._blurred_t1, placements)
        return list(map(Volume, strengths, placements @ self.network.to_coil, strict=True))


def load_head(path: PathLike, model: PathLike | None = None) -> Head:
    """Labels, a SimNIBS mesh or an `m2m` folder; or with `model`, a T1."""
    path = as_path(path)
    if model is None:
        labels = read_labels(path)
        return Head(path=path, labels=labels, image=labels)
    from headforge.studies.tms.predict.trained import Trained  # torch is slow to import

    trained, image = Trained(read_model(as_path(model), "tms")), read_t1(path)
    t1 = normalised(image)
    require_scalp(t1, solid := outline(t1), str(path))
    head = from_t1(path, image, t1, solid, trained)
    if trained.model.kind == "segment" and not is_plausible(head.labels):
        raise InputError(
            f"{path}: the model finds no plausible brain and skull in it. Give a whole-head, "
            "T1-weighted image, "
            "or fine-tune the model on scans like it."
        )
    return head


def from_t1(path: Path, image: Volume, t1: Volume, solid: Volume, trained: Trained) -> Head:
    head = partial(Head, path=path, image=image, t1=t1, model_identity=trained.model.identity())
    if trained.model.kind == "segment":
        labels, conductivity_s_m = trained.segment(t1, solid)
        return head(labels=labels, conductivity_s_m=conductivity_s_m)
    labels = solid.like(solid.values * np.uint8(Tissue.SCALP))
    return head(labels=labels, network=None if trained.model.kind == "uniform" else trained)


def is_plausible(labels: Volume) -> bool:
    brain = is_brain(labels.values).sum()
    bone = (labels.values == Tissue.BONE).sum()
    return bool(_BRAIN_ML[0] < brain * labels.voxel_ml < _BRAIN_ML[1] and bone > _LEAST_BONE_SHARE * brain)
