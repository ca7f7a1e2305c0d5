"""Coil placements: SimNIBS's `matsimnibs` as a table, and Brainsight's and Localite's files.

All are returned as `matsimnibs`: columns x, y along the handle's prolongation, z into the head, and the
centre, in NIfTI's world millimetres.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.linalg import polar

from headforge.errors import InputError
from headforge.files import require_small, write_atomically
from headforge.formats.tables import Sheet, read_sheets, write_table

MAX_BYTES = 100_000_000
# Each turns a navigator's coil axes into SimNIBS's, and back.
_BRAINSIGHT_AXES = np.diag([-1.0, 1, -1, 1])
_LOCALITE_AXES = np.array([[0.0, 0, 1, 0], [0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
_TO_RAS = {"RAS": np.eye(4), "LPS": np.diag([-1.0, -1, 1, 1])}
_BRAINSIGHT_COLUMNS = [f"m{axis}n{part}" for axis in range(3) for part in range(3)] + [
    "Loc. X",
    "Loc. Y",
    "Loc. Z",
]
Named = list[tuple[str, np.ndarray]]


def read_placement(path: Path, marker: str | None = None) -> np.ndarray:
    """`marker` is a name, or a number from 1. A file with only one needs none."""
    found = read_placements(path)
    names = [name for name, _ in found]
    matching = [matrix for name, matrix in found if marker is None or name.casefold() == marker.casefold()]
    if marker and not matching and marker.isdecimal() and 0 < int(marker) <= len(found):
        matching = [found[int(marker) - 1][1]]
    if len(matching) != 1:
        listed = ", ".join(
            f"{number} ({name})" if name else str(number) for number, name in enumerate(names[:12], 1)
        )
        raise InputError(f"{path} holds {len(found)} placements. Choose one with --marker: {listed}.")
    return as_placement(matching[0], str(path))


def read_placements(path: Path) -> Named:
    require_small(path, MAX_BYTES, "Export fewer markers.")
    if path.suffix.lower() == ".xml":
        found = _read_localite(path)
    elif path.suffix.lower() == ".json":
        raise InputError(f"{path}: give the matrix as a table. `tms optimize` writes one as placement.txt.")
    else:
        text = path.read_text("utf-8-sig", "replace")
        found = _read_brainsight(path, text) if "m0n0" in text else _read_matrices(read_sheets(path)[0])
    if not found:
        raise InputError(f"{path} holds no placement.")
    return found


def may_use_qform(path: Path) -> bool:
    """Brainsight offers either of an image's spaces, and its older exports do not say which they took."""
    system = _brainsight_system(path.read_text("utf-8-sig", "replace"))
    return system.startswith("nifti") and not system.startswith("nifti:s:")


def _brainsight_system(text: str) -> str:
    found = re.search(r"^# Coordinate system:\s*(\S*)", text, re.M | re.I)
    return found[1].lower() if found else ""


def as_placement(matrix: np.ndarray, source: str) -> np.ndarray:
    """With its axes made exactly square, which a file's few decimals leave them not quite."""
    matrix = np.array(matrix, float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not np.allclose(matrix[3], [0, 0, 0, 1]):
        raise InputError(f"{source}: a placement has four rows of four numbers, and the last is 0 0 0 1.")
    axes = matrix[:3, :3]
    if not np.allclose(axes.T @ axes, np.eye(3), atol=0.03) or np.linalg.det(axes) < 0:
        raise InputError(
            f"{source}: the first three columns should be right-handed unit axes, at right angles."
        )
    matrix[:3, :3] = polar(axes)[0]
    return matrix


def _read_matrices(sheet: Sheet) -> Named:
    table = sheet.table()
    if len(table.rows) % 4 or any(any(row[4:]) for row in table.rows):
        raise InputError(
            f"{sheet.place}: a placement has four rows of four numbers, and the last is 0 0 0 1."
        )
    return [
        ("", matrix) for matrix in np.column_stack([table.numbers(i) for i in range(4)]).reshape(-1, 4, 4)
    ]


def _read_brainsight(path: Path, text: str) -> Named:
    if not _brainsight_system(text).startswith("nifti"):
        raise InputError(
            f"{path} is not in the image's own coordinates. Export it as NIfTI:Aligned or NIfTI:Scanner."
        )
    found, headings = [], [""]
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip() for cell in line.lstrip("# ").split("\t")]
        if line.startswith("#"):
            headings = cells
        elif headings[0] in ("Target Name", "Sample Name") and any(cells):
            try:
                values = [cells[headings.index(name)] for name in _BRAINSIGHT_COLUMNS]
                if "(null)" not in values:  # the coil was out of the camera's sight
                    columns = np.array([value.replace(",", ".") for value in values], float).reshape(4, 3)
                    found.append((cells[0], np.vstack([columns.T, [0, 0, 0, 1]]) @ _BRAINSIGHT_AXES))
            except ValueError, IndexError:
                raise InputError(f"{path}, line {number} lacks a location or an orientation.") from None
    return found


def _read_localite(path: Path) -> Named:
    """Instrument markers, or trigger markers."""
    try:
        root = ElementTree.parse(path).getroot()
        markers = [(one, matrix) for one in root.iter() if (matrix := one.find("Matrix4D")) is not None]
        found = [
            (
                one.get("description", ""),
                np.array([[matrix.attrib[f"data{i}{j}"] for j in range(4)] for i in range(4)], float),
            )
            for one, matrix in markers
            if one.get("set") != "false"
        ]
    except (ElementTree.ParseError, KeyError, ValueError, LookupError) as error:
        raise InputError(f"{path} is no Localite marker file ({error}).") from None
    if (space := root.get("coordinateSpace", "").upper()) not in _TO_RAS:
        raise InputError(f"{path} should state its coordinateSpace, as RAS or LPS.")
    tracked = [(name, matrix) for name, matrix in found if not np.array_equal(matrix, np.eye(4))]
    return [(name, _TO_RAS[space] @ matrix @ _LOCALITE_AXES) for name, matrix in tracked]


def write_matrices(path: Path, placements: np.ndarray) -> None:
    write_table(path, placements.reshape(-1, 4).T.tolist(), separator=" ")


def write_brainsight(path: Path, placements: Mapping[str, np.ndarray]) -> None:
    columns = [*_BRAINSIGHT_COLUMNS[9:], *_BRAINSIGHT_COLUMNS[:9]]
    lines = [
        "# Version: 12",
        "# Coordinate system: NIfTI:Aligned",
        "# Created by: headforge",
        "# Units: millimetres, degrees, milliseconds, and microvolts",
        "# Encoding: UTF-8",
        "\t".join(["# Target Name", *columns]),
    ]
    for name, placement in placements.items():
        values = np.roll((placement @ _BRAINSIGHT_AXES)[:3].T.ravel(), 3)
        lines.append("\t".join([" ".join(name.split()), *(f"{value:.4f}" for value in values)]))
    write_atomically(path, "".join(f"{line}\n" for line in lines).encode())


def write_localite(path: Path, placements: Mapping[str, np.ndarray], space: str = "RAS") -> None:
    """RAS suits a session on a NIfTI image, and LPS one on DICOM."""
    root = ElementTree.Element("InstrumentMarkerList", coordinateSpace=space)
    for index, (name, placement) in enumerate(placements.items()):
        entry = ElementTree.SubElement(
            root, "InstrumentMarker", alwaysVisible="false", index=str(index), selected="false"
        )
        marker = ElementTree.SubElement(
            entry, "Marker", additionalInformation="", color="#ff0000", description=name, set="true"
        )
        matrix = _TO_RAS[space] @ placement @ _LOCALITE_AXES
        ElementTree.SubElement(
            marker, "Matrix4D", {f"data{i}{j}": f"{value:.9f}" for (i, j), value in np.ndenumerate(matrix)}
        )
    ElementTree.indent(root, "    ")
    write_atomically(path, ElementTree.tostring(root, "UTF-8", xml_declaration=True) + b"\n")
