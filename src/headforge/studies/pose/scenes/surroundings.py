"""The head coil and the bore, as meshes."""

import numpy as np

from headforge.geometry.mesh import Mesh, grid_triangles, join
from headforge.studies.pose.scenes.rig import Bore, Coil

_FACET_MM = 8.0  # the rasteriser lights vertices, so the coil's shadows are this sharp
_COIL_ROUGHNESS = 0.6


def build_surroundings(coil: Coil, bore: Bore) -> Mesh:
    """Rungs between two rings, a cradle under the head, and the bore around them."""
    radius_mm = coil.inner_radius_mm + coil.thickness_mm / 2
    azimuths = np.radians(coil.turn_deg) + np.linspace(0, 2 * np.pi, coil.rungs, endpoint=False)
    parts = [_rung(coil, radius_mm, azimuth) for azimuth in azimuths]
    parts += [_ring(coil, radius_mm, z_mm) for z_mm in coil.ends_mm]
    return join([*parts, _cradle(coil), _bore(bore)])


def _rounded_section(width_mm: float, depth_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """A superellipse, anticlockwise."""
    angle = np.linspace(0, 2 * np.pi, 28, endpoint=False)
    radius = (np.cos(angle) ** 4 + np.sin(angle) ** 4) ** -0.25 / 2
    return width_mm * radius * np.cos(angle), depth_mm * radius * np.sin(angle)


def _stations(start_mm: float, stop_mm: float, step_mm: float) -> np.ndarray:
    return np.linspace(start_mm, stop_mm, 2 + int((stop_mm - start_mm) / step_mm))[:, None]


def _tube(x: np.ndarray, y: np.ndarray, z: np.ndarray, albedo: float, *, closed: bool = False) -> Mesh:
    grid = np.stack(np.broadcast_arrays(x, y, z), -1)
    triangles = grid_triangles(*grid.shape[:2], close_rows=closed)
    return Mesh.plain(grid.reshape(-1, 3), triangles, albedo, _COIL_ROUGHNESS)


def _rung(coil: Coil, radius_mm: float, azimuth: float) -> Mesh:
    across, outward = _rounded_section(coil.rung_width_mm, coil.thickness_mm)
    turned = (across + 1j * (radius_mm + outward)) * np.exp(-1j * azimuth)
    step_mm = _FACET_MM if np.cos(azimuth) > -0.1 else 5 * _FACET_MM  # the head hides the lower ones
    return _tube(turned.real, turned.imag, _stations(*coil.ends_mm, step_mm), coil.albedo)


def _ring(coil: Coil, radius_mm: float, z_mm: float) -> Mesh:
    along, outward = _rounded_section(2 * coil.rung_width_mm, 1.5 * coil.thickness_mm)
    azimuth = np.linspace(0, 2 * np.pi, 72, endpoint=False)[:, None]
    circle = (radius_mm + outward) * np.exp(1j * azimuth)
    return _tube(circle.real, circle.imag, z_mm + along, coil.albedo, closed=True)


def _cradle(coil: Coil) -> Mesh:
    """A trough that lines the coil's lower half, with a dark cushion's shade."""
    arc = np.exp(1j * np.linspace(np.pi + 0.2, 2 * np.pi - 0.2, 16))
    inner_mm = coil.inner_radius_mm
    section = np.concatenate([(inner_mm - 1) * arc, (inner_mm - 9) * arc[::-1]])
    return _tube(section.real, section.imag, _stations(*coil.ends_mm, 20), 0.4 * coil.albedo)


def _bore(bore: Bore) -> Mesh:
    wall = bore.radius_mm * np.exp(-1j * np.linspace(0, 2 * np.pi, 80, endpoint=False))
    along_mm = 700 * np.sinh(np.linspace(-2, 2, 36))[:, None] / np.sinh(2)  # finest near the head
    return _tube(wall.real, wall.imag, along_mm, bore.albedo)
