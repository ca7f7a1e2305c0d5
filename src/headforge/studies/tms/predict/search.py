"""Searching scalp positions and yaws for the placement that serves a target best."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from headforge.errors import InputError
from headforge.geometry.coil import Coil
from headforge.jobs.threads import map_threads
from headforge.kernels.lanes import WIDTH
from headforge.physics.potential.conductor import Conductor
from headforge.physics.potential.reciprocity import build_sensor
from headforge.progress import progress
from headforge.studies.tms.predict.routes import Head
from headforge.studies.tms.scenes.scalp import fan
from headforge.studies.tms.synth.solving import fields_v_m, inductor_of

YAW_STEP_DEG = 15
_CONFIRMED = 16
_PATCH_MM, _MOST_PATCHES = 9, 5  # the field keeps about one direction within a patch of this RMS radius
_CHUNK = 512


@dataclass(frozen=True, kw_only=True)
class Candidates:
    scalp_mm: np.ndarray  # (position, 3)
    yaws_deg: np.ndarray
    placements: np.ndarray  # (position, yaw, 4, 4)
    clear: np.ndarray  # (position, yaw)
    distance_mm: float
    depth_mm: float  # the median of the target's


@dataclass(frozen=True, kw_only=True)
class Found:
    placement: np.ndarray
    target_v_m: float  # at 1 A/µs
    position: int
    yaw_deg: float
    scores: np.ndarray  # (position, yaw), as the search estimated them; NaN where the coil does not fit


def lay_out(
    head: Head,
    coil: Coil,
    target_mm: np.ndarray,
    *,
    positions: int,
    reach_mm: float,
    distance_mm: float,
    signed: bool = False,
) -> Candidates:
    """Around the scalp nearest to the target. Unless `signed`, a figure-of-eight needs half the yaws."""
    scalp = head.scalp
    if not len(surface_mm := scalp.all_over_mm()):
        raise InputError(f"{head.path} has no scalp to put the coil on.")
    surface = KDTree(surface_mm)
    above_mm = surface_mm[surface.query(target_mm.mean(0))[1]]
    axis = above_mm - scalp.centre_mm
    points_mm = scalp.towards(fan(axis, reach_mm / float(np.linalg.norm(axis)), positions))
    points_mm = points_mm[np.isfinite(points_mm[:, 0])]
    half = 90 if inductor_of(coil).is_figure_of_eight and not signed else 180
    yaws_deg = np.arange(-half, half, YAW_STEP_DEG, dtype=float) + YAW_STEP_DEG
    placements = np.stack([scalp.placements(points_mm, yaw_deg, distance_mm) for yaw_deg in yaws_deg], 1)
    clear = scalp.is_clear(coil, placements.reshape(-1, 4, 4)).reshape(placements.shape[:2])
    if not clear.any():
        raise InputError("The coil's windings enter the head at every placement. Raise --distance.")
    return Candidates(
        scalp_mm=points_mm,
        yaws_deg=yaws_deg,
        placements=placements,
        clear=clear,
        distance_mm=distance_mm,
        depth_mm=float(np.median(surface.query(target_mm)[0])),
    )


def objective_v_m(fields: np.ndarray, direction: np.ndarray | None) -> float:
    return float(np.linalg.norm(fields, axis=-1).mean() if direction is None else (fields @ direction).mean())


def search_by_solver(
    conductor: Conductor,
    coil: Coil,
    candidates: Candidates,
    points_mm: np.ndarray,
    direction: np.ndarray | None = None,
) -> Found:
    """Reciprocity scores them all, and direct solves choose among the best."""
    placements, inductor = candidates.placements[candidates.clear], inductor_of(coil)
    probes = (
        _patch_probes(points_mm)
        if direction is None
        else np.broadcast_to(direction / len(points_mm), (1, *points_mm.shape))
    )
    groups = [probes[first : first + WIDTH] for first in range(0, len(probes), WIDTH)]
    sensors = list(map_threads(lambda group: build_sensor(conductor, points_mm, group), groups))

    def read(first: int) -> np.ndarray:
        return np.hstack(
            [sensor.readings_v_m(inductor, placements[first : first + _CHUNK]) for sensor in sensors]
        )

    readings = np.concatenate(list(map_threads(read, range(0, len(placements), _CHUNK))))
    if direction is None:
        scores = np.linalg.norm(readings.reshape(len(readings), -1, 3), axis=2).sum(1)
    else:
        scores = readings[:, 0]
    best = np.argsort(-scores)[:_CONFIRMED]
    solved = [
        objective_v_m(one, direction)
        for one in fields_v_m(conductor, coil, placements[best], lambda _: points_mm)
    ]
    return _found(candidates, scores, best[np.argmax(solved)], max(solved))


def search_by_network(head: Head, coil: Coil, candidates: Candidates, points_mm: np.ndarray) -> Found:
    """A window reaches only so far: a placement whose window misses the target scores nothing there."""
    placements, scores = candidates.placements[candidates.clear], []
    firsts = range(0, len(placements), 64)
    for first in progress(firsts, "Predicting windows", len(firsts)):
        windows = head.windows(coil, placements[first : first + 64], candidates.distance_mm)
        scores += [float(window.nearest(points_mm).mean()) for window in windows]
    if not max(scores):
        raise InputError("The target lies outside the network's window. Use labels, or a `segment` model.")
    return _found(candidates, np.array(scores), int(np.argmax(scores)), max(scores))


def _found(candidates: Candidates, scores: np.ndarray, chosen: int, target_v_m: float) -> Found:
    table = np.full(candidates.clear.shape, np.nan)
    table[candidates.clear] = scores
    position, yaw = np.argwhere(candidates.clear)[chosen]
    return Found(
        placement=candidates.placements[position, yaw],
        target_v_m=target_v_m,
        position=int(position),
        yaw_deg=float(candidates.yaws_deg[yaw]),
        scores=table,
    )


def _patch_probes(points_mm: np.ndarray) -> np.ndarray:
    """Three for each patch of the target, which give its share of the mean field."""
    count = int(np.clip(points_mm.var(0).sum() / _PATCH_MM**2, 1, _MOST_PATCHES))
    patches = kmeans2(points_mm, count, minit="++", rng=0)[1]
    members = (patches == np.arange(count)[:, None]) / len(points_mm)
    return (members[:, None, :, None] * np.eye(3)[:, None]).reshape(-1, len(points_mm), 3)
