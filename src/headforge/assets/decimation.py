"""Thinning a dense scan while keeping its texture."""

from dataclasses import replace

import numpy as np
from trimesh.triangles import points_to_barycentric

from headforge.errors import import_extra
from headforge.geometry.mesh import Mesh

_SEAM_UV = 0.01  # a corner that lands this far from where its facet's chart would put it is on another chart


def decimate(scan: Mesh, triangles: int) -> Mesh:
    """Open3D drops texture coordinates, so each new corner takes those of the nearest old point."""
    if len(scan.triangles) <= triangles:
        return scan
    open3d = import_extra("open3d", extra="scans")
    dense = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(scan.vertices_mm), open3d.utility.Vector3iVector(scan.triangles)
    )
    thin = dense.simplify_quadric_decimation(triangles).remove_unreferenced_vertices()
    mesh = Mesh.plain(np.array(thin.vertices), np.array(thin.triangles))
    surface = open3d.t.geometry.RaycastingScene()
    surface.add_triangles(scan.vertices_mm.astype(np.float32), scan.triangles.astype(np.uint32))

    def nearest_facets(points: np.ndarray) -> np.ndarray:
        return surface.compute_closest_points(points.astype(np.float32))["primitive_ids"].numpy()

    def uv_on(facets: np.ndarray, points: np.ndarray) -> np.ndarray:
        shares = points_to_barycentric(scan.vertices_mm[scan.triangles[facets]], points)
        return np.einsum("nc,ncx->nx", np.nan_to_num(shares, nan=1 / 3, posinf=0, neginf=0), scan.uv[facets])

    corners = mesh.vertices_mm[mesh.triangles]
    of_vertex, of_centre = nearest_facets(mesh.vertices_mm), nearest_facets(corners.mean(1))
    nearest_uv = uv_on(of_vertex, mesh.vertices_mm)[mesh.triangles]
    extended_uv = uv_on(np.repeat(of_centre, 3), corners.reshape(-1, 3)).reshape(-1, 3, 2)
    across_seam = np.abs(nearest_uv - extended_uv).max(2, keepdims=True) > _SEAM_UV
    tint = scan.tint[scan.triangles[of_vertex]].mean(1)
    return replace(mesh, uv=np.where(across_seam, extended_uv, nearest_uv), texture=scan.texture, tint=tint)
