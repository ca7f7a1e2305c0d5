"""A look at every scan before a long job: is it sound, upright and facing forward?"""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, delayed

from headforge.assets.catalogue import Subject, skin_tone
from headforge.assets.scans import face_albedo, find_nose_tip_mm
from headforge.errors import InputError
from headforge.files import write_atomically
from headforge.geometry.camera import Camera
from headforge.geometry.colour import linear_to_srgb
from headforge.measures.frames import rigid_matrix
from headforge.physics.render.raster import draw_unshadowed
from headforge.progress import log, progress

_SIDE_PX, _MM_PER_PX, _DISTANCE_MM = 160, 2.0, 1500.0
_PER_ROW, _PER_SHEET = 5, 50
_FRONT, _SIDE = [[-1, 0, 0], [0, 0, -1], [0, -1, 0]], [[0, 1, 0], [0, 0, -1], [-1, 0, 0]]


@dataclass(frozen=True)
class Portrait:
    picture: np.ndarray  # from the front and from the side, with a cross on the nose's tip
    skin_tone: str


def survey_scans(subjects: list[Subject]) -> dict[str, Portrait]:
    """Load each scan once, and name all that cannot be used."""
    if not subjects:
        return {}
    parallel = Parallel(-1 if len(subjects) > 3 else 1, return_as="generator")
    results = progress(parallel(map(delayed(_portrait_or_fault), subjects)), "Checking heads", len(subjects))
    named = dict(zip([subject.name for subject in subjects], results, strict=True))
    if faults := {name: result for name, result in named.items() if isinstance(result, str)}:
        others = (
            f" To go on without them, set exclude={json.dumps(sorted(faults))}."
            if len(faults) < len(named)
            else ""
        )
        raise InputError(" ".join(list(faults.values())[:3]) + others)
    return {name: result for name, result in named.items() if isinstance(result, Portrait)}


def _portrait_or_fault(subject: Subject) -> Portrait | str:
    try:
        return portray(subject)
    except InputError as error:
        return str(error)


def portray(subject: Subject) -> Portrait:
    head = subject.build()
    head = head.moved(rigid_matrix(np.eye(3), [0, 100, -20] - find_nose_tip_mm(head)))
    focal_px, middle_px = _DISTANCE_MM / _MM_PER_PX, (_SIDE_PX - 1) / 2
    lens = Camera(
        size_px=(_SIDE_PX, _SIDE_PX), focal_px=(focal_px, focal_px), centre_px=(middle_px, middle_px)
    )
    cameras = [
        lens.placed(rigid_matrix(np.array(axes), np.array([0, 0, _DISTANCE_MM]))) for axes in (_FRONT, _SIDE)
    ]
    views = []
    for camera in cameras:
        view = (255 * linear_to_srgb(draw_unshadowed(head, camera))).astype(np.uint8)
        tip = camera.project(np.array([0.0, 100, -20])).round().astype(int).tolist()
        views.append(cv2.drawMarker(view, tip, 255, markerSize=7))
    return Portrait(np.hstack(views), skin_tone(face_albedo(head)))


def write_contact_sheets(portraits: dict[str, Portrait], folder: Path) -> None:
    tiles = [
        cv2.putText(portrait.picture.copy(), name, (4, 12), cv2.FONT_HERSHEY_PLAIN, 0.9, 255)
        for name, portrait in sorted(portraits.items())
    ]
    per_row = min(_PER_ROW, len(tiles))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % per_row)
    for number, first in enumerate(range(0, len(tiles), _PER_SHEET)):
        page = tiles[first : first + _PER_SHEET]
        sheet = np.vstack([np.hstack(page[at : at + per_row]) for at in range(0, len(page), per_row)])
        write_atomically(folder / f"contact-sheet-{number:03d}.png", cv2.imencode(".png", sheet)[1].tobytes())
    log.info("Check that every head is upright and faces forward: %s", folder / "contact-sheet-000.png")
