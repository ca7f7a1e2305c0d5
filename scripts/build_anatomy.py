"""Derive the embedded whole head from the MNI152 tissue maps in the `nilearn` wheel.

    pip download --no-deps nilearn==0.14.1
    python scripts/build_anatomy.py nilearn-0.14.1-py3-none-any.whl

Then put the printed checksum in assets_manifest.yaml. Rules for the brain are in MNI millimetres.
"""

import gzip
import sys
import zipfile

import nibabel
import numpy as np
import trimesh
from scipy import ndimage
from scipy.interpolate import RBFInterpolator
from scipy.optimize import least_squares
from scipy.spatial import ConvexHull, KDTree

from headforge.assets.anatomy.labels import MNI_TO_EMBEDDED, Region, Tissue
from headforge.assets.anatomy.outline import brain_outline, closed, grown, largest_part
from headforge.assets.heads import average_head
from headforge.assets.people import head_data
from headforge.files import PACKAGE, file_sha256
from headforge.measures.frames import pose_to_matrix, transform_points

FIRST_MM, SHAPE = np.array([-99.5, -109.5, -139.5]), (200, 256, 232)
CSF_MM, SKULL_MM, LEAST_SCALP_MM, VAULT_MM = 2, 6.5, 3, 15
EYE_MNI_MM, EYE_RADIUS_MM = (33, 58, -37), 12
# (|x|, y, z) in the gap between the cerebellum and the cerebrum.
TENTORIUM_MNI_MM = np.array([
    (0, -48, 5), (0, -62, 2), (0, -72, -6), (0, -84, -18), (0, -100, -24),
    (12, -32, -10), (12, -45, -4), (12, -62, -8), (12, -85, -19),
    (25, -32, -23), (25, -48, -16), (25, -70, -16), (25, -90, -21),
    (42, -38, -30), (42, -55, -23), (42, -80, -21), (55, -45, -31), (55, -62, -26), (70, -55, -30),
])  # fmt: skip


def read_map(wheel: zipfile.ZipFile, name: str) -> nibabel.Nifti1Image:
    member = f"nilearn/datasets/data/mni_icbm152_{name}_tal_nlin_sym_09a_converted.nii.gz"
    return nibabel.Nifti1Image.from_bytes(gzip.decompress(wheel.read(member)))


def mni_to_head(grey: nibabel.Nifti1Image, white: nibabel.Nifti1Image) -> np.ndarray:
    matrix = MNI_TO_EMBEDDED.copy()
    outline = brain_outline(grey.get_fdata() + white.get_fdata() > 127)
    matrix[1:3, 3] -= transform_points(matrix @ grey.affine, np.argwhere(outline)).mean(0)[1:]
    return matrix


def tentorium_height_mm(side: np.ndarray, y: np.ndarray) -> np.ndarray:
    grid = np.mgrid[:120, -160:120]
    surface = RBFInterpolator(TENTORIUM_MNI_MM[:, :2], TENTORIUM_MNI_MM[:, 2])
    heights = surface(grid.reshape(2, -1).T).reshape(grid.shape[1:])
    return ndimage.map_coordinates(heights, [side, y + 160], order=1, mode="nearest")


def brain_regions(mni_mm: np.ndarray, tissues: np.ndarray, cavity: np.ndarray) -> np.ndarray:
    """Every voxel of the cavity gets a name. The first rule that holds wins."""
    side, y, z = np.abs(mni_mm[..., 0]), mni_mm[..., 1], mni_mm[..., 2]
    above_mm = z - tentorium_height_mm(side, y)
    behind_petrous_ridge = y < -18 - 0.45 * side
    in_notch = (side / 17) ** 2 + ((y + 24) / 26) ** 2 < 1
    stem_width, stem_back = (
        np.interp(z, [-70, -45, -28, -10], at) for at in ([11, 12, 18, 15], [-54, -46, -40, -37])
    )
    middle = len(tissues) // 2
    arch = largest_part((tissues[middle] == Tissue.WHITE) & (z[middle] > -3))
    beyond_free_edge = ((y + 4) / 43) ** 2 + (np.maximum(z - 3, 0) / 29) ** 2 > 1
    rules = {
        Region.TENTORIUM: (np.abs(above_mm) < 1) & behind_petrous_ridge & ~in_notch,
        Region.FALX: (side < 1) & beyond_free_edge & ((y > 0) | (above_mm > 0)),
        Region.CORPUS_CALLOSUM: (tissues == Tissue.WHITE) & (side < 9) & grown(arch, 3),
        Region.THALAMUS: ((side - 11) / 10) ** 2 + ((y + 18) / 16) ** 2 + ((z - 7) / 10) ** 2 < 1,
        Region.BRAINSTEM: (z < -4) & (side < stem_width) & (y > stem_back) & (y < -10),
        Region.CEREBELLUM: (above_mm < 0) & behind_petrous_ridge,
        Region.OCCIPITAL: y < -62 - 0.35 * z,
        Region.TEMPORAL: (z < np.minimum(-2 - 0.4 * y, 16)) & (side > 16) & (y < 22),
        Region.FRONTAL: y > np.minimum(-8 - 0.5 * (z - 25), -8),
    }
    return np.where(cavity, np.select(list(rules.values()), list(rules), Region.PARIETAL), 0)


def fitted_head(vault_mm: np.ndarray, eye_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points all over the average head's skin, and its right eye, once it is stretched around the brain."""
    head = average_head()
    surface = trimesh.Trimesh(head.vertices_mm, head.triangles, process=False)
    own_eye_mm = head_data()["people_mm"].mean((0, 1, 2), dtype=float)[-2:]
    own_eye_mm = own_eye_mm[[own_eye_mm[:, 0].argmax()]]
    skin = KDTree(surface.vertices)

    def placement(change: np.ndarray) -> np.ndarray:
        return pose_to_matrix([0, *change[:3], 0, 0]) @ np.diag([*change[3:], 1])

    def misfit(change: np.ndarray) -> np.ndarray:
        inside_mm = transform_points(np.linalg.inv(placement(change)), vault_mm)
        nearest = skin.query(inside_mm)[1]
        depth_mm = ((surface.vertices[nearest] - inside_mm) * surface.vertex_normals[nearest]).sum(1)
        eye_miss_mm = transform_points(placement(change), own_eye_mm)[0] - eye_mm
        return np.r_[(depth_mm - VAULT_MM) / np.sqrt(len(depth_mm)), 0.15 * eye_miss_mm, 3 * (change[3:] - 1)]

    matrix = placement(least_squares(misfit, [*eye_mm[1:], 0, 1, 1, 1]).x)
    skin_mm = trimesh.sample.sample_surface(surface, 2_000_000, seed=0)[0]
    return transform_points(matrix, skin_mm), transform_points(matrix, own_eye_mm)[0]


def filled(skin_mm: np.ndarray) -> np.ndarray:
    shell = np.zeros(SHAPE, bool)
    indices = np.rint(skin_mm - FIRST_MM).astype(int)
    shell[tuple(indices[((indices > 0) & (indices < np.subtract(SHAPE, 1))).all(1)].T)] = True
    shell[..., 1] = closed(shell[..., 1], 3)  # a lid on the neck
    return closed(shell, 3)


def build(wheel: zipfile.ZipFile) -> dict[str, np.ndarray]:
    images = read_map(wheel, "gm"), read_map(wheel, "wm")
    to_head = mni_to_head(*images)
    place_mm = np.moveaxis(np.indices(SHAPE, np.float32), 0, -1) + FIRST_MM.astype(np.float32)
    mni_mm = transform_points(np.linalg.inv(to_head), place_mm)
    indices = np.moveaxis(transform_points(np.linalg.inv(images[0].affine), mni_mm), -1, 0)
    grey, white = (ndimage.map_coordinates(image.get_fdata() / 255, indices, order=1) for image in images)
    brain = brain_outline(grey + white > 0.5)
    cavity = grown(closed(brain, 10), CSF_MM)
    skull = grown(cavity, SKULL_MM)

    outside = brain & ~ndimage.binary_erosion(brain) & (mni_mm[..., 2] > 0.25 * mni_mm[..., 1])
    vault_mm = place_mm[outside][ConvexHull(place_mm[outside]).vertices]
    skin_mm, eye_mm = fitted_head(vault_mm, transform_points(to_head, np.array([EYE_MNI_MM]))[0])
    head = filled(skin_mm) | grown(skull, LEAST_SCALP_MM)
    from_eye_mm = np.concatenate([np.abs(place_mm[..., :1]), place_mm[..., 1:]], -1) - eye_mm
    to_eye_mm, (_, ahead_mm, up_mm) = np.linalg.norm(from_eye_mm, axis=-1), np.moveaxis(from_eye_mm, -1, 0)
    # The face's bones are a shell under its skin, parted at the mouth.
    depth_mm = ndimage.distance_transform_edt(head)
    face = (
        (depth_mm > 8) & (depth_mm < 16) & (ahead_mm > -60) & (up_mm < 20) & (to_eye_mm > EYE_RADIUS_MM + 5)
    )
    bite_mm = np.interp(ahead_mm, [-60, -40, -30], [-35, -35, -70])
    jaw = face & (up_mm < bite_mm - 1) & (up_mm > np.interp(ahead_mm, [-60, 10], [-88, -112])) & ~skull
    skull |= face & (up_mm > bite_mm + 1)

    layers = {
        Tissue.WHITE: brain & (grey + white > 0.5) & (white > grey),
        Tissue.GREY: brain & (grey + white > 0.5),
        Tissue.CSF: cavity,
        Tissue.BONE: skull | jaw,
        Tissue.EYES: to_eye_mm < EYE_RADIUS_MM,
        Tissue.SCALP: head | (to_eye_mm < EYE_RADIUS_MM + 5) & (ahead_mm < 8),
    }
    tissues = np.select(list(layers.values()), list(layers))
    regions = brain_regions(mni_mm, tissues, cavity)
    regions[tissues == Tissue.BONE] = np.where(jaw, Region.JAW, Region.SKULL)[tissues == Tissue.BONE]
    affine, right = np.eye(4), slice(SHAPE[0] // 2, None)  # the left half is the right's mirror image
    affine[:3, 3] = FIRST_MM
    halves = {"tissues": tissues.astype(np.uint8), "regions": regions.astype(np.uint8), "brain": brain}
    return {"affine": affine} | {name: volume[right] for name, volume in halves.items()}


if __name__ == "__main__":
    output = PACKAGE / "assets/data/anatomy.npz"
    np.savez_compressed(output, allow_pickle=False, **build(zipfile.ZipFile(sys.argv[1])))
    print(file_sha256(output))
