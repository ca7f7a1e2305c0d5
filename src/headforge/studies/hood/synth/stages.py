"""The stages of a hood dataset. Each needs only its shard's sites, so each can change alone."""

from collections.abc import Iterator

import numpy as np

from headforge.geometry.structure import Structure
from headforge.jobs.runner import Fields, stacked
from headforge.jobs.threads import map_threads
from headforge.physics.voxeliser import Voxeliser
from headforge.progress import log
from headforge.studies.hood.fields import HEADFORM_NAMES, as_curve
from headforge.studies.hood.scenes.recipe import Voxels
from headforge.studies.hood.synth.aiming import Launch, Shot, Target
from headforge.studies.hood.synth.features import Surveyor
from headforge.studies.hood.synth.impact import solve
from headforge.studies.hood.synth.meshing import SETTINGS
from headforge.studies.hood.synth.sites import Task

_CHANNEL_BITS = np.array([1, 2, 4], np.uint8)


def site_fields(point_mm: np.ndarray, shot: Shot) -> dict:
    return {
        "point": point_mm,
        "headform": np.uint8(HEADFORM_NAMES.index(shot.headform)),
        "speed": float(shot.speed_km_h),
    }


def _launches(task: Task) -> Iterator[tuple[Structure, np.ndarray, Shot, Launch]]:
    for design, points_mm, shots in task.sites():
        target = Target(design.structure)
        for point_mm, shot in zip(points_mm, shots, strict=True):
            yield design.structure, point_mm, shot, target.along_centreline(point_mm, shot)


def make_impacts(setting: str, task: Task, _before: Fields, threads: int) -> Fields:
    def strike(site: tuple[Structure, np.ndarray, Shot, Launch]) -> dict:
        structure, point_mm, shot, launch = site
        impact = solve(structure, launch, SETTINGS[setting])
        if not impact.sound:
            log.warning("An impact at %s mm failed its energy audit, and has no label.", point_mm.round())
        known = 1.0 if impact.sound else np.nan
        return site_fields(point_mm, shot) | {
            "hic15": known * impact.pulse.hic15,
            "acceleration": known * as_curve(impact.pulse),
            "energy_error": impact.energy_error,
            "added_mass": impact.added_mass,
        }

    return stacked(list(map_threads(strike, _launches(task), threads)))


def draft_fields(structure: Structure, launch: Launch) -> dict[str, np.ndarray]:
    """The impact at the draft setting, which the default network corrects. A HIC of 0 is a failed audit."""
    impact = solve(structure, launch, SETTINGS["draft"])
    return {
        "draft_hic15": np.array(impact.pulse.hic15 if impact.sound else 0, np.float32),
        "draft_acceleration": as_curve(impact.pulse),
    }


def impacts_as_drafts(task: Task, impacts: Fields, threads: int) -> Fields:
    """At the draft setting, the labels are the drafts. A failed impact's curve is not kept with them."""
    if np.isnan(impacts["hic15"]).any():
        return make_drafts(task, impacts, threads)
    return {
        "draft_hic15": impacts["hic15"].astype(np.float32),
        "draft_acceleration": impacts["acceleration"].astype(np.float32),
    }


def make_drafts(task: Task, _before: Fields, threads: int) -> Fields:
    return stacked(list(map_threads(lambda site: draft_fields(site[0], site[3]), _launches(task), threads)))


def make_features(task: Task, _before: Fields, _threads: int) -> Fields:
    samples: list[dict] = []
    for design, points_mm, shots in task.sites():
        launches = map(Target(design.structure).along_centreline, points_mm, shots, strict=True)
        samples += map(Surveyor(design.structure).features, launches)
    return stacked(samples)


def make_voxels(voxels: Voxels, task: Task, _before: Fields, _threads: int) -> Fields:
    return {
        "voxels": np.concatenate(
            [voxel_windows(design.structure, points_mm, voxels) for design, points_mm, _ in task.sites()]
        )
    }


def voxel_windows(structure: Structure, points_mm: np.ndarray, voxels: Voxels) -> np.ndarray:
    """The paper's dataset II, packed. Dataset I is its first channel."""
    triangles, origins = structure.triangles()
    bits = _CHANNEL_BITS @ [
        np.ones(len(structure.shells), bool),
        structure.has_role("outer"),
        structure.has_role("inner"),
    ]
    voxeliser = Voxeliser(structure.nodes_mm, triangles, bits[origins].astype(np.uint8))
    mark = voxeliser.by_overlap if voxels.marking == "overlap" else voxeliser.by_nodes
    windows = (mark(point_mm, voxels.side * voxels.resolution_mm, voxels.side) for point_mm in points_mm)
    return np.array([np.packbits(window & _CHANNEL_BITS[:, None, None, None], axis=-1) for window in windows])
