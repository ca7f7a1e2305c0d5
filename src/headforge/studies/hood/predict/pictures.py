"""Curves, colour maps and animations of hoods."""

import io
from collections.abc import Mapping

import cv2
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from headforge.geometry.mesh import area_vectors, unique_edges
from headforge.geometry.structure import Role, Structure
from headforge.measures.ratings import BAND_LIMITS, bands
from headforge.physics.shell.headform import RADIUS_MM
from headforge.reports.plots import as_png
from headforge.studies.hood.pulse import Pulse
from headforge.studies.hood.synth.impact import Impact

_BAND_COLOURS = ("#35b44a", "#ffe600", "#f7941d", "#9c6238", "#ed1c24")
_OUTLINES: dict[Role, str] = {"inner": "0.8", "rigid": "#b9c8e0", "outer": "0.2"}
_ROLE_RGB = {"outer": (20, 80, 170), "inner": (230, 120, 20), "body": (40, 150, 70), "rigid": (70, 70, 70)}
_VIEW_PX, _PX_PER_MM, _SUBPIXEL_BITS = (520, 380), 0.85, 4


def curve_png(pulse: Pulse) -> bytes:
    figure = Figure((11, 3.6), layout="constrained")
    axis = figure.subplots()
    axis.axvspan(*pulse.window_ms, color="0.9", label="HIC15's window")
    axis.plot(pulse.times_ms, pulse.resultant_g, label="resultant, CFC 1000")
    axis.set(xlabel="ms", ylabel="g", xlim=(0, pulse.times_ms[-1]), ylim=0)
    axis.legend()
    return as_png(figure)


def map_png(panels: Mapping[str, tuple[Structure, np.ndarray, np.ndarray]]) -> bytes:
    """For each title: a hood from above with its front at the bottom, points on it, and their HIC15."""
    figure = Figure((min(9 * len(panels), 15), 7.5 if len(panels) == 1 else 6.2), layout="constrained")
    for axis, (title, (structure, points_mm, hic15)) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        for role, colour in _OUTLINES.items():
            axis.add_collection(
                LineCollection(
                    _features_mm(structure, role)[..., 1::-1].tolist(), colors=colour, linewidths=0.7
                )
            )
        known = np.isfinite(hic15)
        colours = np.where(known, np.array(_BAND_COLOURS)[bands(hic15)], "white")
        axis.scatter(
            points_mm[:, 1],
            points_mm[:, 0],
            s=620 / len(panels) ** 0.6,
            c=colours,
            marker="s",
            edgecolors="0.3",
            linewidths=0.5,
            alpha=0.85,
            zorder=3,
        )
        for (x, y, _), value in zip(points_mm[:400], hic15, strict=False):
            axis.text(
                y, x, str(int(value)) if np.isfinite(value) else "?", ha="center", va="center", fontsize=7
            )
        outer_mm = structure.nodes_mm[structure.shells[structure.has_role("outer")]].reshape(-1, 3)
        (front, left, _), (rear, right, _) = outer_mm.min(0) - 70, outer_mm.max(0) + 70
        axis.set(
            xlim=(left, right),
            ylim=(front, rear),
            aspect="equal",
            xlabel="across (mm)",
            ylabel="rearward (mm)",
        )
        axis.set_title(title, parse_math=False)
    labels = [*(f"below {limit}" for limit in BAND_LIMITS), f"{BAND_LIMITS[-1]} and over"]
    figure.legend(
        [Patch(color=colour) for colour in _BAND_COLOURS], labels, loc="outside lower center", ncols=5
    )
    return as_png(figure)


def _features_mm(structure: Structure, role: Role) -> np.ndarray:
    """The borders and creases of the parts with a role."""
    triangles, _ = structure.triangles(structure.has_role(role))
    normals = area_vectors(structure.nodes_mm, triangles).repeat(3, 0)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    edges, edge_of = unique_edges(triangles)
    own, (_, first) = edge_of.ravel(), np.unique(edge_of, return_index=True)
    creased = np.bincount(own, np.abs((normals * normals[first][own]).sum(1)) < 0.9) > 0
    return structure.nodes_mm[edges[creased | (np.bincount(own) == 1)]]


def animation_gif(impact: Impact, frame_ms: float) -> bytes:
    """Sections along and across the car, through the headform's centre."""
    structure, pulse = impact.structure, impact.pulse
    triangles, origins = structure.triangles()
    middle_mm = np.mean([centre_mm for centre_mm, _ in impact.frames], 0) - [0, 0, 60]
    near = np.linalg.norm(structure.nodes_mm[triangles] - middle_mm, axis=2).min(1) < 600
    triangles, roles = (
        triangles[near],
        np.array([part.role for part in structure.parts])[structure.part_of[origins[near]]],
    )
    pictures = []
    for index, (centre_mm, nodes_mm) in enumerate(impact.frames):
        views = [
            _section(nodes_mm - middle_mm, triangles, roles, centre_mm - middle_mm, across)
            for across in (1, 0)
        ]
        picture, time_ms = np.hstack(views), index * frame_ms
        text = f"{time_ms:4.1f} ms   {np.interp(time_ms, pulse.times_ms, pulse.resultant_g):3.0f} g"
        cv2.putText(picture, text, (12, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (30, 30, 30), 1, cv2.LINE_AA)
        pictures.append(Image.fromarray(picture).quantize(32, Image.Quantize.FASTOCTREE))
    pictures[0].save(
        buffer := io.BytesIO(), "GIF", save_all=True, append_images=pictures[1:], duration=90, loop=0
    )
    return buffer.getvalue()


def _section(
    nodes_mm: np.ndarray, triangles: np.ndarray, roles: np.ndarray, centre_mm: np.ndarray, across: int
) -> np.ndarray:
    def in_pixels(points_mm: np.ndarray) -> np.ndarray:
        pixels = points_mm[..., [1 - across, 2]] * [_PX_PER_MM, -_PX_PER_MM] + np.divide(_VIEW_PX, 2)
        return np.rint(pixels * 2**_SUBPIXEL_BITS).astype(np.int32)

    picture = np.full((*_VIEW_PX[::-1], 3), 255, np.uint8)
    radius = round(RADIUS_MM * _PX_PER_MM * 2**_SUBPIXEL_BITS)
    cv2.circle(
        picture, in_pixels(centre_mm).tolist(), radius, (205, 210, 218), -1, cv2.LINE_AA, _SUBPIXEL_BITS
    )
    offsets_mm = (nodes_mm[:, across] - centre_mm[across])[triangles]
    cut = (offsets_mm > 0) != (np.roll(offsets_mm, -1, 1) > 0)
    own, side = np.nonzero(cut)
    start, end = offsets_mm[own, side], offsets_mm[own, (side + 1) % 3]
    first_mm, second_mm = nodes_mm[triangles[own, side]], nodes_mm[triangles[own, (side + 1) % 3]]
    lines = in_pixels(first_mm + (start / (start - end))[:, None] * (second_mm - first_mm)).reshape(-1, 2, 2)
    for role, colour in _ROLE_RGB.items():
        cv2.polylines(
            picture, list(lines[roles[own[::2]] == role]), False, colour, 2, cv2.LINE_AA, _SUBPIXEL_BITS
        )
    picture[:, -16:] = 255  # a gap between the views
    return picture
