"""From labels to the whole head that is struck."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Lock

import numpy as np
from scipy import sparse

from headforge.assets.anatomy.labels import Region, Tissue, embedded_anatomy
from headforge.assets.anatomy.samples import VoxelSamples
from headforge.geometry.volume import grid_points_mm
from headforge.kernels.voxels import VoxelMesh, around_nodes, values_in
from headforge.physics.solid.anchors import at_nodes, embedded
from headforge.physics.solid.body import Body
from headforge.physics.solid.collision import Target
from headforge.physics.solid.material import Moduli
from headforge.physics.solid.nodes import Nodes
from headforge.physics.solid.solver import Solver
from headforge.physics.solid.tethers import Tethers
from headforge.studies.assault.fields import REGIONS
from headforge.studies.assault.scenes.recipe import Head, Neck
from headforge.studies.assault.synth.shape import head_shape

_LEAST_BONE = 0.2  # a voxel with a smaller share has none: a sliver would make all of it stiff
_COVER_MM, _FACE_MM = 4.0, 16.0  # no bone lies shallower than one; soft tissue below the other is `face`
_CONDYLES_MM, _BASE_BELOW_MM, _RING_MM, _PATCH_MM = np.array([0.0, 0, -80]), -25.0, 35.0, 10.0
PEAK_ML = 1.0  # a region's peak is the mean over its most loaded millilitre: one voxel's follows the mesh
_LATE_BULK_PA = 1.5e6
_FIBRE_HUB_MM = np.array([5.0, 0, -15])  # between the thalami
_building = Lock()


@dataclass(frozen=True, kw_only=True, eq=False)
class WholeHead:
    """In mm from the centre of mass: x forward, y left, z up. Arrays run over the elements."""

    target: Target
    centre_mm: np.ndarray  # from the brain's centroid
    bone: np.ndarray  # its share
    in_cavity: np.ndarray
    regions: list[tuple[np.ndarray, np.ndarray]]  # the elements of each, and its millilitres in them
    fibres: np.ndarray
    cranium: np.ndarray  # the nodes that stand for the skull's motion

    @cached_property
    def skull(self) -> Nodes:
        return Nodes(self.target.body, self.target.layout, self.cranium)

    def region_peaks(self, values: np.ndarray) -> np.ndarray:
        """From (quantity, element) to (quantity, region)."""
        table = np.empty((len(values), len(self.regions)))
        for region, (elements, volumes_ml) in enumerate(self.regions):
            own, enough = -values[:, elements], min(int(PEAK_ML / volumes_ml.min()), len(elements) - 1)
            top = np.argpartition(own, enough)[:, : enough + 1]
            top = np.take_along_axis(top, np.take_along_axis(own, top, 1).argsort(), 1)
            filled_ml = np.minimum(volumes_ml[top].cumsum(1), PEAK_ML)
            table[:, region] = -np.average(np.take_along_axis(own, top, 1), 1, np.diff(filled_ml, prepend=0))
        return table

    @cached_property
    def smoother(self) -> sparse.csr_array:
        """Averages to the nodes and back, in the cavity. One-point elements leave pressure checkered."""
        body = self.contents.body
        corners = body.mesh.connectivity
        starts = range(0, corners.size + 1, 8)
        # On the wall a node has too few elements for their errors to cancel.
        touching = sparse.csr_array(
            (body.free[0, corners].ravel().astype(np.float32), corners.ravel(), starts)
        )
        overlaps = touching @ touching.T
        return sparse.csr_array(overlaps / np.maximum(overlaps.sum(1), 1)[:, None])

    @cached_property
    def contents(self) -> Solver:
        """What is in the cavity, inside a rigid skull, as the `brain` study solves it."""
        whole, inside = self.target.body, self.in_cavity
        mesh = VoxelMesh(whole.mesh.volume(inside), whole.mesh.voxel_mm, whole.mesh.corner_mm)
        moduli = Moduli(*np.array(whole.moduli)[:, inside])._replace(
            bulk=np.full(inside.sum(), _LATE_BULK_PA)
        )
        free = values_in(around_nodes(mesh.mask).all(0), mesh.node_mask)
        return Solver(
            _body(mesh, moduli, whole.density_kg_m3[inside], whole.relaxation_s, free),
            balanced=True,
            courant=1,
        )


def build_head(head: Head, neck: Neck) -> WholeHead:
    with _building:  # threads that want the same head wait for one
        return _build_head(head, neck)


@lru_cache(maxsize=4)
def _build_head(head: Head, neck: Neck) -> WholeHead:
    """A voxel's tissues act side by side, which keeps the skull closed and its stiffness in its plane."""
    anatomy, (skin_mm, areas_mm2) = embedded_anatomy(), head_shape().skin()
    samples = VoxelSamples(anatomy, head.voxel_mm, skin_mm, 4)
    depth_mm = head_shape().depth.linear(grid_points_mm(samples.affine, samples.shape))
    tissues, regions = anatomy.tissues[samples.index], anatomy.regions[samples.index]
    mask = samples.share(depth_mm > 0) >= 0.5
    mask[tuple(((skin_mm - samples.corner_mm) // head.voxel_mm).astype(int).T)] = True

    def share(where: np.ndarray) -> np.ndarray:
        return values_in(samples.share(where), mask).astype(float)

    white, grey, csf = (share(tissues == tissue) for tissue in (Tissue.WHITE, Tissue.GREY, Tissue.CSF))
    is_bone = (tissues == Tissue.BONE) & (depth_mm > _COVER_MM)
    bone, cavity = share(is_bone), white + grey + csf
    # Any bone counts on the cavity's wall, which keeps it closed on a coarse mesh.
    bone *= (bone >= _LEAST_BONE) | (bone > 0) & (np.abs(cavity - 0.5) < 0.4)
    in_cavity, outer = (bone == 0) & (cavity > 0.5), (bone == 0) & (cavity <= 0.5)
    soft = np.maximum(1 - bone - cavity, 0) * ~in_cavity
    face = soft * share(depth_mm > _FACE_MM)
    mixture = np.array([soft - face, face, bone, csf * ~outer, grey * ~outer, white * ~outer])
    mixture /= mixture.sum(0)
    materials = [
        [
            1e3 * one.shear_kpa * (1 - one.relaxing_share),
            1e3 * one.shear_kpa * one.relaxing_share,
            1e3 * one.stiffening_kpa,
            1e6 * one.bulk_mpa,
            one.density_kg_m3,
        ]
        for one in (head.scalp, head.face, head.bone, head.csf, head.grey, head.white)
    ]
    *moduli, density = np.transpose(materials) @ mixture
    density *= np.maximum(share(depth_mm > 0), 0.5)  # a voxel on the skin is partly air

    centres_mm = VoxelMesh(mask, head.voxel_mm, samples.corner_mm).centres_mm
    centre_mm = np.average(centres_mm, 0, density) * [1, 0, 1]
    mesh = VoxelMesh(mask, head.voxel_mm, samples.corner_mm - centre_mm)
    body = _body(mesh, Moduli(*moduli), density, head.relaxation_ms / 1000, np.ones(len(mesh.nodes), bool))
    cranium = np.intersect1d(mesh.connectivity[bone > 0], mesh.connectivity[in_cavity])

    named = {
        "scalp": (soft - face) * outer,
        "skull": bone * (bone >= min(0.5, 3 / head.voxel_mm)),
        "white_matter": white,
    }
    for lobe in (Region.FRONTAL, Region.OCCIPITAL, Region.PARIETAL, Region.TEMPORAL):
        named[f"{lobe.name.lower()}_lobe"] = share((regions == lobe) & (tissues == Tissue.GREY))
    for part in (Region.THALAMUS, Region.CORPUS_CALLOSUM, Region.BRAINSTEM):
        named[part.name.lower()] = share((regions == part) & (tissues != Tissue.CSF))
    return WholeHead(
        target=Target(
            body=body,
            skin=embedded(mesh, skin_mm - centre_mm),
            areas_m2=areas_mm2 / 1e6,
            tethers=_neck(neck, mesh, cranium, centre_mm),
        ),
        centre_mm=centre_mm,
        bone=mixture[2],
        in_cavity=in_cavity,
        regions=[_region(named[name] * (in_cavity | (name in ("scalp", "skull"))), mesh) for name in REGIONS],
        fibres=_fibres(centres_mm, named["corpus_callosum"], named["brainstem"]),
        cranium=cranium,
    )


def _body(
    mesh: VoxelMesh, moduli: Moduli, density: np.ndarray, relaxation_s: float, free: np.ndarray
) -> Body:
    return Body(
        mesh=mesh,
        moduli=moduli,
        relaxation_s=relaxation_s,
        density_kg_m3=density,
        free=np.tile(free, (3, 1)),
        springs=np.zeros((0, 3), int),
        springs_n_m=np.zeros(0),
        hourglass=np.ones(len(density)),
    )


def _region(shares: np.ndarray, mesh: VoxelMesh) -> tuple[np.ndarray, np.ndarray]:
    elements = np.flatnonzero(shares >= shares.max() / 4)
    return elements, shares[elements] * mesh.voxel_mm**3 / 1000


def _fibres(centres_mm: np.ndarray, callosum: np.ndarray, brainstem: np.ndarray) -> np.ndarray:
    """By rule, not from diffusion images: across, along the brainstem, or else out from the thalami."""
    return np.select(
        [callosum[:, None] > 0.1, brainstem[:, None] > 0.1],
        [[0, 1, 0], [0, 0, 1]],
        centres_mm - _FIBRE_HUB_MM,
    )


def _neck(neck: Neck, mesh: VoxelMesh, cranium: np.ndarray, centre_mm: np.ndarray) -> Tethers:
    """Nine springs halfway down a beam have its stiffness: 12 B / L² across it, and B in bending.

    A ring of eight gives the bending and the torsion, and the middle one the rest of the axial stiffness.
    The skull's base carries them all.
    """
    turns = np.arange(8) * np.pi / 4
    ring_mm = np.r_[[[0, 0, 0]], _RING_MM * np.c_[np.cos(turns), np.sin(turns), np.zeros(8)]]
    places_mm = mesh.nodes_mm[cranium] + centre_mm
    lattice = np.rint(places_mm / mesh.voxel_mm) % max(_PATCH_MM // mesh.voxel_mm, 1)
    base = cranium[(places_mm[:, 2] < _BASE_BELOW_MM) & ~lattice.any(1)]
    across_n_m = 12 * neck.bending_nm_rad / (neck.length_mm / 1000) ** 2 / 9
    ring_n_m = neck.bending_nm_rad / (4 * (_RING_MM / 1000) ** 2)
    axial_n_m = np.r_[max(1000 * neck.axial_n_mm - 8 * ring_n_m, 0), np.full(8, ring_n_m)]
    return Tethers(
        at_nodes(mesh, base),
        (_CONDYLES_MM - [0, 0, neck.length_mm / 2] + ring_mm - centre_mm) / 1000,
        np.c_[np.full((9, 2), across_n_m), axial_n_m],
        neck.damping_ms / 1000,
        1000 * neck.strength_kn * np.r_[0.5, np.full(8, 0.5 / 8)],
    )
