"""A structure as an LS-DYNA deck in mm, ms and kg, and as VTK."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from headforge.files import write_atomically
from headforge.geometry.structure import Part, Structure, is_triangle

_VTK_LINE, _VTK_TRIANGLE, _VTK_QUAD = 3, 5, 9
_CURVE_STRAINS = np.linspace(0, 1, 41) ** 2


def write_dyna(path: Path, structure: Structure, title: str) -> None:
    """Parts, nodes and elements are numbered from 1, in order."""
    write_atomically(path, "\n".join(_cards(structure, title)).encode() + b"\n")


def _card(*values: float) -> str:
    return ",".join(str(value) if isinstance(value, int | np.integer) else f"{value:.5g}" for value in values)


def _cards(structure: Structure, title: str) -> Iterator[str]:
    yield from ("*KEYWORD", "*TITLE", _as_title(title), "$ mm, ms, kg, kN, GPa; x rearward, z up")
    for number, part in enumerate(structure.parts, 1):
        gauge_mm = np.median(structure.thickness_mm[structure.part_of == number - 1])
        yield from ("*PART", _as_title(part.name), _card(number, number, number))
        yield from ("*SECTION_SHELL", _card(number, 16, 5 / 6, 5), _card(*[gauge_mm] * 4))
        yield from _material(number, part)
    yield "*NODE"
    yield from (
        f"{node:8d}{x:16.6f}{y:16.6f}{z:16.6f}"
        for node, (x, y, z) in enumerate(structure.nodes_mm.tolist(), 1)
    )
    yield "*ELEMENT_SHELL_THICKNESS"
    table = np.column_stack([structure.part_of, structure.shells]) + 1
    for number, (values, gauge_mm) in enumerate(zip(table.tolist(), structure.thickness_mm, strict=True), 1):
        yield from ("".join(f"{value:8d}" for value in (number, *values)), f"{gauge_mm:16.6f}" * 4)
    for number, rate in enumerate(np.unique(structure.link_kn_mm), len(structure.parts) + 1):
        yield from ("*PART", "mastic", _card(number, number, number))
        yield from ("*SECTION_BEAM", _card(number, 6), _card(1.0, 1e-3))
        yield from (
            "*MAT_LINEAR_ELASTIC_DISCRETE_BEAM",
            _card(number, 1e-4, rate, rate, rate),
            _card(0.0, 0.0),
            _card(0.0, 0.0),
        )
        yield "*ELEMENT_BEAM"
        for link in np.flatnonzero(structure.link_kn_mm == rate).tolist():
            yield _card(len(table) + link + 1, number, *structure.links[link] + 1)
    if held := np.flatnonzero(structure.fixed.any(1)).tolist():
        yield from ("*BOUNDARY_SPC_NODE", *(_card(node + 1, 0, *1 * structure.fixed[node]) for node in held))
    for node in np.flatnonzero(structure.point_mass_kg).tolist():
        yield from ("*ELEMENT_MASS", _card(node + 1, node + 1, structure.point_mass_kg[node]))
    for number, body in enumerate(np.unique(structure.body_of[structure.body_of >= 0]), 1_000_000):
        yield from (
            "*CONSTRAINED_NODAL_RIGID_BODY",
            _card(number, 0, number),
            "*SET_NODE_LIST",
            _card(number, 0.0),
        )
        yield from (_card(node + 1, 0) for node in np.flatnonzero(structure.body_of == body).tolist())
    yield "*END"


def _as_title(text: str) -> str:
    return " ".join(text.split()).lstrip("*$")[:70]


def _material(number: int, part: Part) -> list[str]:
    if part.metal is None:
        return ["*MAT_RIGID", _card(number, 7.85e-6, 210.0, 0.3), _card(1.0, 7, 7), _card(0.0, 0.0)]
    metal = part.metal
    first = _card(number, metal.density_kg_mm3, metal.young_gpa, metal.poisson, metal.yield_gpa)
    rate = _card(metal.rate_per_ms, metal.rate_exponent * bool(metal.rate_per_ms))
    if not metal.first_hardening_gpa:
        tangent_gpa = metal.young_gpa * metal.hardening_gpa / (metal.young_gpa + metal.hardening_gpa)
        return ["*MAT_PLASTIC_KINEMATIC", f"{first},{_card(tangent_gpa, 1.0)}", rate]
    points = map(_card, _CURVE_STRAINS, metal.yield_curve_gpa(_CURVE_STRAINS), strict=True)
    return [
        "*MAT_PIECEWISE_LINEAR_PLASTICITY",
        first,
        f"{rate},{number}",
        "",
        "",
        "*DEFINE_CURVE",
        _card(number, 0),
        *points,
    ]


def write_vtk(path: Path, structure: Structure) -> None:
    """A legacy unstructured grid in mm, with each cell's part and gauge. Springs are lines of part 0."""
    triangles, links = is_triangle(structure.shells), structure.links.tolist()
    cells = [
        shell[: 4 - short] for shell, short in zip(structure.shells.tolist(), triangles.tolist(), strict=True)
    ] + links
    lines = [
        *("# vtk DataFile Version 3.0", "headforge", "ASCII", "DATASET UNSTRUCTURED_GRID"),
        f"POINTS {len(structure.nodes_mm)} float",
        *(f"{x:.4f} {y:.4f} {z:.4f}" for x, y, z in structure.nodes_mm.tolist()),
        f"CELLS {len(cells)} {len(cells) + sum(map(len, cells))}",
        *(" ".join(map(str, [len(cell), *cell])) for cell in cells),
        f"CELL_TYPES {len(cells)}",
        *np.where(triangles, _VTK_TRIANGLE, _VTK_QUAD),
        *[_VTK_LINE] * len(links),
        f"CELL_DATA {len(cells)}",
    ]
    for name, kind, values in (
        ("part", "int", structure.part_of + 1),
        ("gauge_mm", "float", structure.thickness_mm),
    ):
        lines += [f"SCALARS {name} {kind} 1", "LOOKUP_TABLE default", *values, *[0] * len(links)]
    write_atomically(path, "\n".join(map(str, lines)).encode() + b"\n")
