"""The stages of a tms dataset: a head, its fields, its T1, and that T1's windows."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from headforge.errors import InputError
from headforge.geometry.coil import Coil
from headforge.geometry.volume import Volume
from headforge.jobs.runner import Fields
from headforge.studies.tms.fields import for_windows, t1_windows, window_points_mm
from headforge.studies.tms.scenes.head import build_head
from headforge.studies.tms.scenes.recipe import Recipe
from headforge.studies.tms.scenes.scalp import Scalp
from headforge.studies.tms.scenes.scan import scan_head
from headforge.studies.tms.synth.solving import conductor_of, fields_v_m
from headforge.studies.tms.t1 import normalised
from headforge.studies.tms.tissues import LABEL_OF


class Subject(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def index(self) -> int: ...

    def materials(self) -> Volume:
        """On 1 mm voxels along the world's axes."""

    def t1(self, materials: Volume) -> Volume:
        """Normalised, on the same voxels."""


@dataclass(frozen=True)
class Procedural:
    recipe: Recipe
    index: int

    @property
    def name(self) -> str:
        return f"head-{self.recipe.seed}-{self.index:05d}"

    def materials(self) -> Volume:
        return build_head(self.recipe.anatomy, np.random.default_rng([self.recipe.seed, self.index, 1]))

    def t1(self, materials: Volume) -> Volume:
        return normalised(
            scan_head(materials, self.recipe.t1, np.random.default_rng([self.recipe.seed, self.index, 2]))
        )


def make_head(subject: Subject, _before: Fields, _threads: int) -> Fields:
    materials = subject.materials()
    return {"materials": materials.values, "affine": materials.affine}


def make_fields(recipe: Recipe, coil: Coil, subject: Subject, before: Fields, _threads: int) -> Fields:
    labels = Volume(LABEL_OF[before["materials"]], before["affine"])
    rng = np.random.default_rng([recipe.seed, subject.index, 3])
    placements = Scalp(labels).random_placements(coil, recipe.placements, recipe.distance_mm, rng)
    if len(placements) < recipe.placements:
        raise InputError(
            f"{subject.name}: the coil finds too few places that are clear of the scalp and near the brain. "
            "Check the labels, or raise distance_mm."
        )
    points_of = partial(window_points_mm, voxel_mm=recipe.window_mm, distance_mm=recipe.distance_mm)
    tissues = np.array([labels.nearest(points_of(placement)) for placement in placements])
    fields = fields_v_m(conductor_of(labels, recipe.solver_mm), coil, placements, points_of)
    strength = np.array([np.linalg.norm(field, axis=-1) for field in fields], np.float16) * (tissues > 0)
    return {"placement": placements, "tissues": tissues, "strength": strength}


def make_scan(subject: Subject, before: Fields, _threads: int) -> Fields:
    return {"head_t1": subject.t1(Volume(before["materials"], before["affine"])).values}


def make_views(recipe: Recipe, _subject: Subject, before: Fields, _threads: int) -> Fields:
    t1 = for_windows(Volume(before["head_t1"], before["affine"]), recipe.window_mm)
    return {"t1": t1_windows(t1, before["placement"], recipe.window_mm, recipe.distance_mm)}
