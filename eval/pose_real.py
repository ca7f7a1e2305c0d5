"""The shipped pose model on real footage. Takes under a minute.

HEADFORGE_CLIPS names a folder with caliscope's cam_2.mp4 and cam_3.mp4 and mrgaze's test.avi.
HEADFORGE_POSE_REFERENCE names one with calibration.yml and poses.csv for frames 14 to 53 of the first two.
docs/figures.md says where the clips come from.
"""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from figures import show, work_folder
from scipy.spatial.transform import Rotation

from headforge.formats.calibration import Calibration, guess_calibration, read_calibration
from headforge.formats.footage import GreyBytes, open_footage
from headforge.formats.poses import read_poses
from headforge.measures.frames import pose_to_matrix
from headforge.studies.pose import Flag, Tracker
from headforge.studies.pose.predict.tracker import Tracked

WEBCAM_FRAMES = (14, 54)
CHEST = np.s_[380:470, 300:700]
ADDED_DEG = 0.5  # the amplitude of the rotation that is added about each axis


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(np.square(values))))


def frames_of(names: list[str], span: tuple[int, int | None] = (0, None)) -> list[list[np.ndarray]]:
    footage = open_footage([Path(os.environ["HEADFORGE_CLIPS"], name) for name in names])
    return [[GreyBytes()(image).copy() for image in images] for images in islice(footage, *span)]


def webcam_calibration(cameras: int) -> Calibration:
    path = Path(os.environ["HEADFORGE_POSE_REFERENCE"], "calibration.yml")
    return read_calibration(path, [(1280, 720)] * cameras)


def track(frames: Iterable[list[np.ndarray]], calibration: Calibration | None = None) -> list[Tracked]:
    return list(Tracker(calibration=calibration).track_recording(frames))


def poses_of(tracked: list[Tracked]) -> np.ndarray:
    return np.array([frame.pose for frame in tracked])


def stereo() -> None:
    reference = read_poses(Path(os.environ["HEADFORGE_POSE_REFERENCE"], "poses.csv")).poses
    tracked = track(frames_of(["cam_2.mp4", "cam_3.mp4"], WEBCAM_FRAMES), webcam_calibration(2))
    errors = (poses_of(tracked) - reference)[1:]
    half_widths = np.array([frame.half_width for frame in tracked[1:]])
    show("two webcams: RMSE", rms(errors), "≤ 0.5")
    show("two webcams: RMSE of predicting no motion", rms(reference[1:]))
    show("two webcams: inside the 95% interval", (np.abs(errors) <= half_widths).mean(), "≥ 0.8")
    show("two webcams: mean half-width", np.nanmean(half_widths))
    show("two webcams: frames that are flagged", sum(frame.flag != Flag.OK for frame in tracked), "0")


def in_bore() -> None:
    frames = frames_of(["test.avi"])
    as_filmed = track(frames)
    for (image,) in frames:
        image[CHEST] = 0
    without_chest = track(frames)
    show("in the bore: RMS motion", rms(poses_of(as_filmed)))
    difference = poses_of(as_filmed) - poses_of(without_chest)
    show("in the bore: RMS difference with the chest blacked out", rms(difference), "≤ 0.1")
    show("in the bore: frames that are flagged", sum(frame.flag != Flag.OK for frame in as_filmed))


def added_rotation_errors(frames: list[list[np.ndarray]], calibration: Calibration) -> np.ndarray:
    """(frame, camera axis), in degrees. A rotation about the camera's centre moves an image exactly.

    Only the face is moved, as the tracker rightly takes a shift of the background for the camera's own.
    """
    plain = track(frames, calibration)
    tracing = next(frame.tracing for frame in plain if frame.tracing)
    camera = tracing.cameras[0]
    rays = tracing.alignment.rays
    outline_px = cv2.convexHull(camera.project(rays.origins_mm + rays.reaches_mm).astype(np.int32))
    face = cv2.fillConvexPoly(np.zeros(camera.size_px[::-1], np.float32), outline_px, 1)
    face = cv2.blur(cv2.dilate(face, np.ones((51, 51))), (11, 11))

    phases = np.arange(len(frames))[:, None] * [0.21, 0.33, 0.27]
    added = Rotation.from_rotvec(ADDED_DEG * np.sin(phases), degrees=True)
    columns, rows = np.meshgrid(*map(np.arange, camera.size_px))
    is_moved = face > 0
    directions = camera.rays(np.column_stack([columns[is_moved], rows[is_moved]]))
    lens = camera.placed(np.eye(4))
    rotated = []
    for (image,), rotation in zip(frames, added, strict=True):
        sources_px = np.dstack([columns, rows]).astype(np.float32)
        sources_px[is_moved] = lens.project(rotation.inv().apply(directions))
        moved = cv2.remap(image, sources_px, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        rotated.append([np.rint(face * moved + (1 - face) * image).astype(np.uint8)])

    before = poses_of(plain)
    after = poses_of(track(rotated, calibration))
    known = np.isfinite(before + after).all(1)
    to_camera = Rotation.from_matrix(camera.from_rig[:3, :3])
    first, second = (Rotation.from_matrix(pose_to_matrix(one[known])[:, :3, :3]) for one in (before, after))
    recovered = to_camera * second * first.inv() * to_camera.inv()
    return (recovered * added[known].inv()).as_rotvec(degrees=True)[1:]


def rotation() -> None:
    webcam = webcam_calibration(1)
    clips = {
        "in the bore": (frames_of(["test.avi"], (0, 150)), guess_calibration([(720, 480)])),
        "one webcam": (
            frames_of(["cam_2.mp4"], WEBCAM_FRAMES),
            Calibration([webcam.cameras[0].placed(np.eye(4))], "intrinsics"),
        ),
    }
    for name, (frames, calibration) in clips.items():
        errors = added_rotation_errors(frames, calibration)
        show(f"{name}, an added rotation: RMS error over three axes", rms(errors), "≤ 0.05")
        show(f"{name}, an added rotation: RMS error about the line of sight", rms(errors[:, 2]))


if __name__ == "__main__":
    checks = {check.__name__: check for check in (stereo, in_bore, rotation)}
    for check in work_folder(__doc__, list(checks))[1]:
        checks[check]()
