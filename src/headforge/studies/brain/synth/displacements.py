"""Other solvers' displacements, and their resampling onto voxel corners."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay, KDTree, QhullError

from headforge.assets.anatomy.labels import HEAD_TO_RAS, embedded_anatomy
from headforge.assets.anatomy.own import embedded_regions, fit_to_embedded
from headforge.errors import InputError
from headforge.formats.matlab import read_matlab
from headforge.formats.nifti import read_frame_s, read_volume
from headforge.kernels.voxels import VoxelMesh, voxels_of
from headforge.measures.frames import transform_points
from headforge.studies.brain.grid import BrainGrid
from headforge.studies.brain.kinematics import FRAME_S

_KEYS = ("time_s", "nodes_mm", "displacement_mm")
_MOST_MM, _BRAIN_LENGTH_MM = 70, (80, 260)


@dataclass(frozen=True, eq=False)
class Displacements:
    times_s: np.ndarray
    nodes_mm: np.ndarray  # (node, 3)
    values_mm: np.ndarray  # (frame, node, 3), relative to the skull

    def at_frames(self, times_s: np.ndarray) -> np.ndarray:
        """Linear in time."""
        place = np.interp(times_s, self.times_s, np.arange(len(self.times_s)))
        before = np.minimum(place.astype(int), len(self.times_s) - 2)
        share = (place - before).astype(np.float32)[:, None, None]
        return (1 - share) * self.values_mm[before] + share * self.values_mm[before + 1]


def read_displacements(path: Path, to_head: np.ndarray) -> Displacements:
    """`to_head` has the file's axes as its rows."""
    times_s, nodes_mm, values_mm = _from_nifti(path) if ".nii" in path.name.lower() else _from_arrays(path)
    if nodes_mm.shape[1:] != (3,) or times_s.ndim != 1 or values_mm.shape != (len(times_s), *nodes_mm.shape):
        raise InputError(
            f"{path}: the shapes must be time_s (t), nodes_mm (n, 3) and displacement_mm (t, n, 3)."
        )
    if len(times_s) < 2 or not (np.diff(times_s) > 0).all() or np.diff(times_s).max() > 5.01 * FRAME_S:
        raise InputError(f"{path}: time_s must rise, in seconds, by steps of 5 ms at most.")
    if len(nodes_mm) < 100 or not _BRAIN_LENGTH_MM[0] < np.ptp(nodes_mm, axis=0).max() < _BRAIN_LENGTH_MM[1]:
        raise InputError(f"{path}: its nodes do not span a brain. Give the brain's nodes, in millimetres.")
    if not np.abs(values_mm).max() < _MOST_MM:
        raise InputError(
            f"{path}: a displacement is NaN or over {_MOST_MM} mm. Subtract the skull's motion first."
        )
    by_axis = np.moveaxis(values_mm, 2, 0).astype(np.float32, copy=False)  # as NIfTI has them in memory
    turned_mm = np.tensordot(to_head.T.astype(np.float32), by_axis, 1)
    return Displacements(times_s, nodes_mm @ to_head, np.moveaxis(turned_mm, 0, 2))


def _from_nifti(path: Path) -> tuple[np.ndarray, ...]:
    volume, affine = read_volume(path)
    if volume.shape[4:] != (3,):
        raise InputError(f"{path} must have the axes x, y, z, time and a displacement's three components.")
    known = np.isfinite(volume[..., 0, 0])
    if known.all():  # then zeros mark the outside
        known = volume.any((3, 4))
    voxels, times_s = voxels_of(known), np.arange(volume.shape[3]) * read_frame_s(path)
    values_mm = volume.T.reshape(3, len(times_s), -1).compress(known.T.ravel(), 2)
    return times_s, transform_points(affine, voxels), np.moveaxis(values_mm, 0, 2)


def _from_arrays(path: Path) -> tuple[np.ndarray, ...]:
    try:
        arrays = read_matlab(path) if path.suffix.lower() == ".mat" else np.load(path, allow_pickle=False)
        return tuple(np.asarray(arrays[key]).squeeze() * 1.0 for key in _KEYS)
    except KeyError, IndexError, TypeError, ValueError, EOFError, zipfile.BadZipFile:
        raise InputError(f"{path} must hold the numeric arrays {', '.join(_KEYS)}.") from None


def resample_onto_voxels(
    nodes_mm: np.ndarray, voxel_mm: float, source: str
) -> tuple[BrainGrid, sparse.csr_array]:
    """The voxels that the nodes fill, and the matrix that interpolates from the nodes to their corners."""
    corner_mm = nodes_mm.min(0)
    whole = VoxelMesh(
        np.ones(np.int32(np.ptp(nodes_mm, axis=0) / voxel_mm + 1e-3), bool), voxel_mm, corner_mm
    )
    tree = KDTree(nodes_mm)
    apart_mm, nearest = tree.query(whole.nodes_mm)
    on_lattice = np.count_nonzero(apart_mm < 1e-3) == len(nodes_mm)
    if on_lattice:
        inside, weights = apart_mm < 1e-3, sparse.eye_array(len(nodes_mm), format="csr")[nearest]
    else:
        inside, weights = _interpolation(nodes_mm, whole.nodes_mm, source)
        # The hull also spans the brain's hollows, where no node is near.
        inside &= apart_mm < tree.query(nodes_mm, 7)[0][nearest, -1]
    mesh = VoxelMesh(whole.volume(inside[whole.connectivity].all(1)), voxel_mm, corner_mm)
    if len(mesh.elements) < 50:
        raise InputError(
            f"{source}: its nodes fill hardly a voxel of {voxel_mm:g} mm. Give those inside the brain too."
        )
    centres_mm = mesh.centres_mm @ HEAD_TO_RAS[:3, :3].T
    in_embedded_mm = transform_points(fit_to_embedded(centres_mm, source)[1], centres_mm)
    regions = embedded_regions(membranes=False)[embedded_anatomy().at(in_embedded_mm)]
    return BrainGrid(mesh, regions, symmetric=False), weights[
        np.searchsorted(whole.nodes, mesh.nodes)
    ].astype(np.float32)


def _interpolation(
    nodes_mm: np.ndarray, points_mm: np.ndarray, source: str
) -> tuple[np.ndarray, sparse.csr_array]:
    """Linear, within the nodes' Delaunay tetrahedra."""
    try:  # a nudge spares Qhull the ties of a regular mesh
        tetrahedra = Delaunay(nodes_mm + np.random.default_rng(0).normal(0, 1e-4, nodes_mm.shape))
    except QhullError:
        raise InputError(f"{source}: its nodes lie in a plane. Give the whole brain's.") from None
    found = tetrahedra.find_simplex(points_mm)
    transform = tetrahedra.transform[found]
    shares = np.nan_to_num(np.einsum("pij,pj->pi", transform[:, :3], points_mm - transform[:, 3]))
    shares, starts = np.c_[shares, 1 - shares.sum(1)], np.arange(0, 4 * len(points_mm) + 1, 4)
    shape = len(points_mm), len(nodes_mm)
    return found >= 0, sparse.csr_array((shares.ravel(), tetrahedra.simplices[found].ravel(), starts), shape)
