"""Scoring each route from a head's T1 against the solver on its true labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from headforge.assets.anatomy.labels import Tissue
from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.geometry.coil import Coil
from headforge.studies.tms.fields import whole_head, window_points_mm
from headforge.studies.tms.predict.routes import Head, from_t1, is_plausible
from headforge.studies.tms.predict.search import lay_out, objective_v_m, search_by_network, search_by_solver
from headforge.studies.tms.predict.targets import target_points_mm
from headforge.studies.tms.predict.trained import Trained
from headforge.studies.tms.synth.solving import fields_v_m
from headforge.studies.tms.t1 import outline
from headforge.studies.tms.tissues import CLASS_OF, CLASSES, LABEL_OF, NAMES

PLACED_HEADS, POSITIONS, REACH_MM = 3, 14, 20
_MOST_WINDOWS = 256  # of a head


@dataclass(frozen=True, kw_only=True)
class Exam:
    """One route on one head."""

    head: str
    error_sums: np.ndarray  # relative, by class
    voxels: np.ndarray
    plausible: bool
    placement_share: float | None
    example: np.ndarray


def examine_head(
    dataset: Dataset, index: int, coil: Coil, routes: Mapping[str, Trained], *, placing: bool
) -> dict[str, Exam]:
    recipe, group = dataset.description.recipe, dataset.description.groups[index]
    span = group.span[0], min(group.span[1], group.span[0] + _MOST_WINDOWS)
    placements, truth = dataset.read("placement", *span), dataset.read("strength", *span).astype(np.float32)
    classes = np.where(truth > 0, CLASS_OF[dataset.read("tissues", *span)], 0).ravel()
    materials, t1 = whole_head(dataset, index)
    points_of = partial(window_points_mm, voxel_mm=recipe["window_mm"], distance_mm=recipe["distance_mm"])
    labels, solid = materials.like(LABEL_OF[materials.values]), outline(t1)
    trial = (
        _Trial(Head(path=dataset.path, labels=labels, image=labels), coil, placements[0], recipe)
        if placing
        else None
    )
    exams = {}
    for name, trained in routes.items():
        head = from_t1(dataset.path, t1, t1, solid, trained)
        if head.network:
            own = np.array(
                [window.values for window in head.windows(coil, placements, recipe["distance_mm"])]
            )
            search = partial(search_by_network, head, coil)
        elif head.labels.values.any():
            conductor = head.conductor(recipe["solver_mm"])
            own = np.array(
                [np.linalg.norm(one, axis=-1) for one in fields_v_m(conductor, coil, placements, points_of)]
            )
            search = partial(search_by_solver, conductor, coil)
        else:
            raise InputError(f"{trained.model.folder} finds no head in {group.name}. Train it for longer.")
        errors = np.abs(own - truth) / truth.clip(1e-6)
        exams[name] = Exam(
            head=group.name,
            error_sums=np.bincount(classes, errors.ravel(), CLASSES),
            voxels=np.bincount(classes, minlength=CLASSES),
            plausible=trained.model.kind != "segment" or is_plausible(head.labels),
            placement_share=trial.share(search(trial.candidates, trial.points_mm).placement)
            if trial
            else None,
            example=own[0] * (truth[0] > 0),
        )
    return exams


class _Trial:
    """Every route chooses among the same placements, for the first grey matter under one coil's centre."""

    def __init__(self, head: Head, coil: Coil, placement: np.ndarray, recipe: dict[str, Any]) -> None:
        grey_mm = head.labels.points_mm(head.labels.values == Tissue.GREY)
        target_mm = (
            grey_mm[np.linalg.norm(grey_mm - placement[:3, 3], axis=1).argmin()] + 3 * placement[:3, 2]
        )
        self.points_mm = target_points_mm(head, target_mm, space="world", label=None, radius_mm=5)
        self.candidates = lay_out(
            head,
            coil,
            self.points_mm,
            positions=POSITIONS,
            reach_mm=REACH_MM,
            distance_mm=recipe["distance_mm"],
        )
        self._coil, self._conductor = coil, head.conductor(recipe["solver_mm"])
        self._best_v_m = search_by_solver(self._conductor, coil, self.candidates, self.points_mm).target_v_m

    def share(self, placement: np.ndarray) -> float:
        """Its true field, against the best one's."""
        (fields,) = fields_v_m(self._conductor, self._coil, placement[None], lambda _: self.points_mm)
        return objective_v_m(fields, None) / self._best_v_m


def score(exams: Sequence[Exam]) -> dict[str, Any]:
    """The MRE is the mean over voxels of |predicted − true| / true, of the field's strength."""
    sums, voxels = (np.sum([getattr(exam, name) for exam in exams], 0) for name in ("error_sums", "voxels"))
    order = (Tissue.GREY, Tissue.WHITE, Tissue.CSF, Tissue.BONE, Tissue.SCALP)
    return {
        **{
            f"mre_{NAMES[tissue - 1]}": float(sums[tissue] / voxels[tissue]) if voxels[tissue] else None
            for tissue in order
        },
        "placement_share": float(
            np.mean([exam.placement_share for exam in exams if exam.placement_share is not None])
        ),
        "out_of_range_share": float(np.mean([not exam.plausible for exam in exams])),
        "mre_grey_by_head": {
            exam.head: float(exam.error_sums[Tissue.GREY] / max(exam.voxels[Tissue.GREY], 1))
            for exam in exams
        },
    }
