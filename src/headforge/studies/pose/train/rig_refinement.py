"""Calibrating cameras from the head's motion: they must agree with each other, and with any labels."""

from dataclasses import replace

import numpy as np

from headforge.formats.calibration import Calibration, Known
from headforge.jobs.threads import map_threads
from headforge.measures.frames import adjoint, matrix_to_pose
from headforge.progress import progress
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.tracking.bundle import (
    Equations,
    camera_equations,
    corrected_camera,
    solve_corrections,
)
from headforge.studies.pose.tracking.found_model import AdaptedRig, FoundModel
from headforge.studies.pose.tracking.key_view import FACE_PIVOT
from headforge.studies.pose.tracking.uncertainty import camera_spreads
from headforge.studies.pose.train.runs import Run, run_through

_ITERATIONS = 4
_LEAST_LABEL_NOISE = 0.01  # mm or degrees


def refine_rig(model: FoundModel, pieces: list[Clip], *, with_labels: bool) -> AdaptedRig | None:
    """The cameras that best explain these `pieces` of one rig's footage, or None if none shows a head in all.

    `with_labels` says that every frame has a reference pose. The cameras are then placed in its frame.
    """
    stated = pieces[0].calibration()
    runs = (run_through(model, piece) for piece in pieces)
    first = next((run for run in runs if run and len(run.key.found.used) == len(stated.cameras)), None)
    if first is None:
        return None
    # Without a rig's frame, the head frame of this first piece serves as one.
    cameras = stated.cameras if stated.placed else first.key.found.rig.cameras
    pivot = first.to_output @ FACE_PIVOT
    known: Known = "all" if stated.placed or with_labels else "stereo"
    rig = AdaptedRig(stated, Calibration(cameras, known, is_metric=stated.has_extrinsics or with_labels))

    for _ in progress(range(_ITERATIONS), "Calibrating the cameras", _ITERATIONS):
        equations = _summed_equations(replace(model, rig=rig), pieces, pivot, with_labels=with_labels)
        if equations is None:
            return None
        corrections = solve_corrections(equations, camera_spreads(stated))
        cameras = [corrected_camera(*pair, pivot) for pair in zip(cameras, corrections, strict=True)]
        rig = AdaptedRig(stated, replace(rig.refined, cameras=cameras))
    return rig


def largest_rotation_deg(rig: AdaptedRig) -> float:
    """How far refinement rotated any camera relative to the first."""
    stated, refined = (
        np.array([camera.from_rig @ one.cameras[0].to_rig for camera in one.cameras])
        for one in (rig.stated, rig.refined)
    )
    return float(np.linalg.norm(matrix_to_pose(refined @ np.linalg.inv(stated))[:, 3:], axis=1).max())


def _summed_equations(
    model: FoundModel, pieces: list[Clip], pivot: np.ndarray, *, with_labels: bool
) -> Equations | None:
    def equations_of(piece: Clip) -> Equations | None:
        run = run_through(model, piece)
        if run is None or len(run.alignments) < 2 or not all(run.key.found.rig.sightings):
            return None
        found = run.key.found
        if len(found.used) < len(found.rig.cameras):
            return None
        return camera_equations(
            found.view,
            list(run.alignments.values()),
            run.key.aligner.prior,
            np.linalg.inv(found.rig.to_calibration) @ pivot,
            _references(run, piece) if with_labels else None,
        )

    each = [equations for equations in map_threads(equations_of, pieces) if equations]
    return Equations(*map(sum, zip(*each, strict=True))) if each else None


def _references(run: Run, piece: Clip) -> list[Equations]:
    noise = np.maximum(piece.group.setup.get("label_noise", np.zeros(6)), _LEAST_LABEL_NOISE)
    whitening = adjoint(run.to_output) / noise[:, None]
    information = whitening.T @ whitening
    labelled = run.in_head_frame(piece.poses())
    return [
        Equations(information, information @ matrix_to_pose(labelled[frame] @ np.linalg.inv(one.motion)))
        for frame, one in run.alignments.items()
    ]
