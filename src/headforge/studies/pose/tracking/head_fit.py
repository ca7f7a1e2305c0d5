"""The head's place among the cameras, from pixels whose places on the template head are known."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from headforge.geometry.camera import Camera
from headforge.measures.frames import pose_to_matrix, rigid_matrix, transform_points

HEAD_SIZE_SPREAD = 0.05  # the relative standard deviation of adults' head sizes
_INDEPENDENT_MATCHES = 25  # neighbouring pixels err together, so a view is worth only so many
_SHAPE_ERROR_MM = 2.0  # a face differs from the template, however well its places are found
_ITERATIONS = 8


class Matches(NamedTuple):
    """Pixels of one camera that show the head."""

    rays: np.ndarray  # (n, 3): at unit depth in the camera's frame
    places_mm: np.ndarray  # (n, 3): on the template
    errors_mm: np.ndarray  # (n,): how far off the finder expects each place to be


class HeadFit(NamedTuple):
    """A similarity transform from the template to the rig's frame."""

    placement: np.ndarray  # 4×4, rigid
    scale: float  # of the head, about the template's origin

    def locate(self, places_mm: np.ndarray) -> np.ndarray:
        """(n, 3) places on the template as points of the rig."""
        return transform_points(self.placement, self.scale * places_mm)


def fit_in_camera(matches: Matches) -> HeadFit | None:
    """An average-sized head in one camera's own frame, or None if the matches fix no pose."""
    best = np.argsort(matches.errors_mm)[: max(len(matches.rays) // 2, 12)]
    try:
        solved, rvec, tvec = cv2.solvePnP(
            matches.places_mm[best], matches.rays[best, :2].copy(), np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP
        )
    except cv2.error:  # the places lie on a line, or all in one spot
        return None
    if not solved:
        return None
    start = HeadFit(rigid_matrix(cv2.Rodrigues(rvec)[0], tvec.ravel()), 1.0)
    return refine_fit(start, [np.eye(4)], [matches], size_spread=1e-4)


def refine_fit(
    fit: HeadFit, to_rig: Sequence[np.ndarray], matches: Sequence[Matches], *, size_spread: float
) -> HeadFit:
    """Robust Gauss–Newton on the distances between the template's places and the pixels' rays.

    Parameters
    ----------
    fit
        Where to start.
    to_rig
        Each camera's 4×4 placement.
    matches
        Each camera's.
    size_spread
        The standard deviation of the prior on the log of the head's scale. Only two cameras can tell it.
    """
    for _ in range(_ITERATIONS):
        matrix = np.diag([1e-6] * 6 + [size_spread**-2])
        vector = np.array([0] * 6 + [-np.log(fit.scale) / size_spread**2])
        for placement, own in zip(to_rig, matches, strict=True):
            residuals_mm, jacobians = _linearise(fit, placement, own)
            variances = np.square(own.errors_mm) + _SHAPE_ERROR_MM**2
            weights = 1 / (variances + np.square(residuals_mm).sum(1) / 4)
            weights *= _INDEPENDENT_MATCHES / len(weights)
            weighted = (jacobians * weights[:, None, None]).reshape(-1, 7)
            matrix += weighted.T @ jacobians.reshape(-1, 7)
            vector -= weighted.T @ residuals_mm.ravel()
        step = np.linalg.solve(matrix, vector)
        fit = HeadFit(fit.placement @ pose_to_matrix(step[:6]), fit.scale * np.exp(step[6].clip(-0.5, 0.5)))
    return fit


def misfit_mm(fit: HeadFit, to_rig: np.ndarray, matches: Matches) -> np.ndarray:
    """How far each match's place is from its ray, for a camera with this 4×4 placement."""
    return np.linalg.norm(_linearise(fit, to_rig, matches)[0], axis=1)


def depths_mm(fit: HeadFit, camera: Camera, places_mm: np.ndarray) -> np.ndarray:
    """Of (n, 3) places on the template, along the camera's axis."""
    return transform_points(camera.from_rig, fit.locate(places_mm))[:, 2]


def _linearise(fit: HeadFit, to_rig: np.ndarray, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """Offsets from the rays in the head's frame, and their (n, 3, 7) derivatives by pose and log scale."""
    to_head = np.linalg.inv(fit.placement) @ to_rig
    directions = matches.rays @ to_head[:3, :3].T
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    across_ray = np.eye(3) - directions[:, :, None] * directions[:, None]
    points_mm = fit.scale * matches.places_mm
    derivatives = np.empty((len(points_mm), 3, 7))
    derivatives[..., :3] = np.eye(3)
    derivatives[..., 3:6] = np.radians(np.cross(points_mm[:, None], np.eye(3)))
    derivatives[..., 6] = points_mm
    return np.einsum("nij,nj->ni", across_ray, points_mm - to_head[:3, 3]), across_ray @ derivatives
