"""The closed form for a magnetic dipole outside concentric spheres (Heller and van Hulsteyn, 1992).

It does not depend on the conductivities, and has no radial part.
"""

import numpy as np

from headforge.geometry.volume import Volume, grid_affine, grid_points_mm

SPHERES = {  # each label's outer radius, in mm
    "10 mm of grey": {5: 95, 4: 89, 3: 83, 2: 80, 1: 70},
    "3 mm of grey": {5: 92, 4: 86, 3: 80, 2: 78, 1: 75},
}


def sphere_labels(radii_mm, voxel_mm):
    count = 2 * int(96 / voxel_mm)
    affine = grid_affine(voxel_mm, [(1 - count) * voxel_mm / 2] * 3)
    radius_mm = np.linalg.norm(grid_points_mm(affine, [count] * 3), axis=-1)
    labels = np.zeros(radius_mm.shape, np.uint8)
    for label, outer_mm in radii_mm.items():
        labels[radius_mm < outer_mm] = label
    return Volume(labels, affine)


def closed_form_v_m(dipoles, placement, points_mm):
    """At 1 A/µs, for (dipole, 6) places in mm and moments in m², in the coil's frame."""
    field, point = np.zeros(points_mm.shape), points_mm / 1000
    for own in dipoles:
        source, moment = (placement[:3, :3] @ own[:3] + placement[:3, 3]) / 1000, placement[:3, :3] @ own[3:]
        offset, far = source - point, np.linalg.norm(source)
        apart, along = np.linalg.norm(offset, axis=1, keepdims=True), (offset @ source)[:, None]
        f = apart * (far * apart + along)
        slope = (apart**2 / far + 2 * apart + 2 * far + along / apart) * source
        slope -= (apart + 2 * far + along / apart) * point
        field += (f * np.cross(point, moment) - (slope @ moment)[:, None] * np.cross(point, source)) / f**2
    return -0.1 * field


def as_dipoles(windings, rings=8):
    """A flat loop is a sheet of dipoles. Each wing's is summed by Gauss's rule between its turns."""
    radii_mm, rows = [0, *np.linspace(*windings.radii_mm, windings.turns)], []
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    for turn in range(windings.turns):
        nodes, weights = np.polynomial.legendre.leggauss(1 if turn else rings)
        half_mm = (radii_mm[turn + 1] - radii_mm[turn]) / 2
        for radius_mm, weight in zip(radii_mm[turn] + half_mm * (1 + nodes), weights, strict=True):
            area_m2 = 2e-6 * np.pi * radius_mm * half_mm * weight / len(angles)
            moment = area_m2 * (windings.turns - turn) / len(windings.layers_mm)
            rows += [
                [x + radius_mm * np.cos(angle), y + radius_mm * np.sin(angle), z, 0, 0, wing.sense * moment]
                for wing in windings.wings
                for x, y in [wing.centre_mm]
                for z in windings.layers_mm
                for angle in angles
            ]
    return np.array(rows)
