"""Writing heads as users' files."""

import cv2
import numpy as np

from headforge.geometry.colour import linear_to_srgb


def write_obj(path, mesh, vertices, texture_suffix=".png"):
    path.parent.mkdir(parents=True, exist_ok=True)
    texture = path.with_suffix(texture_suffix)
    levels = np.rint(255 * linear_to_srgb(mesh.texture)).astype(np.uint8)
    cv2.imwrite(str(texture), cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR))
    path.with_suffix(".mtl").write_text(f"newmtl skin\nmap_Kd {texture.name}\n")
    corners = np.arange(mesh.triangles.size).reshape(-1, 3)
    with path.open("w") as stream:
        stream.write(f"mtllib {path.stem}.mtl\nusemtl skin\n")
        np.savetxt(stream, vertices, "v %.6f %.6f %.6f")
        np.savetxt(stream, mesh.uv.reshape(-1, 2) * [1, -1] + [0, 1], "vt %.6f %.6f")
        faces = np.stack([mesh.triangles, corners], -1).reshape(-1, 6) + 1
        np.savetxt(stream, faces, "f %d/%d %d/%d %d/%d")
    return path


def y_up(vertices_mm):
    """The rig's axes as +Y up, +Z face."""
    return vertices_mm[:, [0, 2, 1]] * [-1, 1, 1]
