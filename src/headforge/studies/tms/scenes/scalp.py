"""Putting a coil on a head."""

import numpy as np

from headforge.assets.anatomy.labels import Tissue
from headforge.errors import InputError
from headforge.geometry.coil import Coil
from headforge.geometry.volume import Volume, grid_affine
from headforge.measures.frames import rigid_matrix, transform_points
from headforge.studies.tms.tissues import CLASS_OF, is_brain

_VAULT_MM = 85  # the centre lies this far below the top
_RAY_MM = np.arange(170, 20, -1.0)
_FLAT_MM = 6  # the coil lies on the scalp as smoothed by this
_DEEPEST_MM, _FARTHEST_MM = 2, 60
_COIL_POINTS = 150
_CUT_MARGIN_MM = 8  # nearer than this to where the image cuts the head off, the scalp seems to bend
_UPRIGHT = np.eye(3)


class Scalp:
    def __init__(self, labels: Volume) -> None:
        self.labels = labels
        affine, shape = labels.upright_grid(1)
        # With air all round, so that the head also ends where its image does.
        filled = labels.nearest_on(affine @ grid_affine(1, [-8] * 3), np.add(shape, 16).tolist())
        solid = filled.like(filled.values > 0).halved()
        self._near, self._wide = solid.smoothed(1.5), solid.smoothed(_FLAT_MM, "constant")
        inside_mm = solid.points_mm(solid.values > 0.5)
        top_mm = np.percentile(inside_mm[:, 2], 99.9)
        vault_mm = inside_mm[inside_mm[:, 2] > top_mm - _VAULT_MM]
        self.centre_mm = np.array([*vault_mm[:, :2].mean(0), vault_mm[:, 2].min() + 5])
        self._cuts = _cut_planes(labels)

    def from_cuts_mm(self, points_mm: np.ndarray) -> np.ndarray:
        """How far each point is from where the image cuts the head off."""
        return (points_mm @ self._cuts[:, :3].T + self._cuts[:, 3]).min(-1, initial=np.inf)

    def towards(self, directions: np.ndarray) -> np.ndarray:
        """Where (ray, 3) rays from the centre leave the head for good; NaN unless through scalp."""
        directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        filled = self._near.linear(self.centre_mm + directions[:, None] * _RAY_MM[:, None])
        rays, first = np.arange(len(directions)), (filled > 0.5).argmax(1)
        inner, outer = filled[rays, first], filled[rays, first - 1]
        reach_mm = _RAY_MM[first] + (inner - 0.5) / np.maximum(inner - outer, 1e-6)
        under = CLASS_OF[
            self.labels.nearest(
                self.centre_mm + directions[:, None] * (reach_mm[:, None] - [1, 2, 3])[..., None]
            )
        ]
        points_mm = self.centre_mm + directions * reach_mm[:, None]
        on_scalp = (
            (first > 0) & (under == Tissue.SCALP).any(1) & (self.from_cuts_mm(points_mm) > _CUT_MARGIN_MM)
        )
        return np.where(on_scalp[:, None], points_mm, np.nan)

    def all_over_mm(self) -> np.ndarray:
        """Points about 3 mm apart."""
        points_mm = self.towards(fan(np.array([0, 0, 1.0]), 2.2, 8000))
        return points_mm[np.isfinite(points_mm[:, 0])]

    def placements(
        self,
        points_mm: np.ndarray,
        yaws_deg: np.ndarray | float,
        distance_mm: float,
        axes: np.ndarray = _UPRIGHT,
    ) -> np.ndarray:
        """Flat on the scalp. At a yaw of 0 the handle points back; more is clockwise, seen from outside.

        The first two rows of `axes` point to the head's right and forward.
        """
        probes_mm = points_mm[:, None, None] + 2 * np.array([1, -1])[:, None, None] * np.eye(3)
        inward = _unit(np.subtract(*np.moveaxis(self._wide.linear(probes_mm), 1, 0)))
        # On the brow and the back of the head, forward is taken to follow the midline.
        forward = _unit(axes[1] - (inward @ axes[1])[:, None] * inward + np.cross(axes[0], inward))
        yaws_rad = np.radians(np.broadcast_to(yaws_deg, len(points_mm)))[:, None]
        ahead = np.cos(yaws_rad) * forward + np.sin(yaws_rad) * np.cross(inward, forward)
        return rigid_matrix(
            np.stack([np.cross(ahead, inward), ahead, inward], -1), points_mm - distance_mm * inward
        )

    def is_clear(self, coil: Coil, placements: np.ndarray) -> np.ndarray:
        """Whether the windings keep out of the head: out of an ear, say."""
        own_mm = coil.points_mm[np.random.default_rng(0).permutation(len(coil.points_mm))[:_COIL_POINTS]]
        parts = np.array_split(placements, len(placements) // 4096 + 1)
        return np.concatenate([~self.labels.nearest(transform_points(part, own_mm)).any(1) for part in parts])

    def require_outside(self, coil: Coil, placement: np.ndarray) -> float:
        """Returns the coil's distance from the head."""
        along_mm = np.arange(-_DEEPEST_MM, _FARTHEST_MM, 0.25)
        ray_mm = placement[:3, 3] + along_mm[:, None] * placement[:3, 2]
        inside, centre = self.labels.nearest(ray_mm) > 0, placement[:3, 3].round(1).tolist()
        cure = "Give the coil's own place, not a target's, in this image's world coordinates and in mm."
        if inside[0] or not self.is_clear(coil, placement[None])[0]:
            raise InputError(f"The coil at {centre} is inside the head, or partly so. {cure}")
        if not inside.any():
            raise InputError(
                f"The coil at {centre} faces away from the head, or is over {_FARTHEST_MM} mm off it. {cure}"
            )
        if self.from_cuts_mm(ray_mm[inside.argmax()]) < 1:
            raise InputError(f"The image cuts the head off under the coil at {centre}. Give the whole head.")
        return float(along_mm[inside.argmax()])

    def random_placements(
        self, coil: Coil, count: int, distance_mm: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Anywhere that has brain within 30 mm below it, at any yaw. There may be fewer."""
        draws = rng.uniform([-0.1, 0, 0], [1, 2 * np.pi, 360], (4 * count + 32, 3))
        up, around = draws[:, 0], draws[:, 1]
        points_mm = self.towards(
            np.column_stack([*np.sqrt(1 - up**2) * [np.cos(around), np.sin(around)], up])
        )
        found = np.isfinite(points_mm[:, 0])
        placements = self.placements(points_mm[found], draws[found, 2], distance_mm)
        below_mm = transform_points(placements, np.outer(distance_mm + np.arange(16, 32, 2), [0, 0, 1]))
        return placements[is_brain(self.labels.nearest(below_mm)).any(1) & self.is_clear(coil, placements)][
            :count
        ]


def _cut_planes(labels: Volume) -> np.ndarray:
    """(cut, 4), positive inside. A head that ends by itself tapers, and ends in scalp."""
    box, planes = labels.cropped(labels.values > 0), []
    to_index = np.linalg.inv(box.affine)
    for axis, step_mm in enumerate(box.spacing_mm):
        for sense, end in ((1, -0.5), (-1, box.shape[axis] - 0.5)):
            layers = np.moveaxis(box.values, axis, 0)[::sense]
            last, further = CLASS_OF[layers[0]], layers[min(round(10 / step_mm), len(layers) - 1)]
            bare_mm2 = np.sum((last > 0) & (last != Tissue.SCALP)) * 1000 * box.voxel_ml / step_mm
            if bare_mm2 > 200 or np.count_nonzero(last) > 0.7 * np.count_nonzero(further):
                planes.append(sense * step_mm * (to_index[axis] - [0, 0, 0, end]))
    return np.reshape(planes, (-1, 4))


def fan(axis: np.ndarray, reach_rad: float, count: int) -> np.ndarray:
    """Directions spread evenly within an angle of `axis`, as a sunflower's seeds, from it outwards."""
    axis, index = axis / np.linalg.norm(axis), np.arange(count)[:, None]
    _, one, other = np.linalg.svd(axis[None])[2]
    along, around = 1 - (1 - np.cos(reach_rad)) * index / count, index * np.pi * (3 - 5**0.5)
    return along * axis + np.sqrt(1 - along**2) * (np.cos(around) * one + np.sin(around) * other)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
