"""SimNIBS's coil files: `.ccd` (dipoles, in metres) and `.tcd` (JSON, in mm)."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import require_small
from headforge.geometry.coil import Coil

MAX_ELEMENTS, MAX_BYTES = 100_000, 200_000_000
_FARTHEST_MM = 500
_DIPOLES, _SEGMENTS = 1, 2


def read_coil(path: Path) -> Coil:
    readers = {".ccd": _read_ccd, ".tcd": _read_tcd}
    if path.suffix.lower() not in readers:
        raise InputError(f"{path} is neither a .ccd nor a .tcd coil file.")
    require_small(path, MAX_BYTES, "That is too large for a coil.")
    coil = readers[path.suffix.lower()](path)
    rows = np.concatenate([coil.dipoles, coil.segments])
    if not 0 < len(rows) <= MAX_ELEMENTS:
        raise InputError(f"{path} has {len(rows):,} elements. A coil may have 1 to {MAX_ELEMENTS:,}.")
    if not (np.isfinite(rows).all() and rows[:, 3:].any()):
        raise InputError(f"{path} has missing numbers, or carries no current.")
    if np.abs(coil.points_mm).max() > _FARTHEST_MM:
        raise InputError(f"{path} reaches over {_FARTHEST_MM} mm. A .ccd is in metres, and a .tcd in mm.")
    return coil


def _read_ccd(path: Path) -> Coil:
    """A comment, the count, a comment, and then six numbers a row."""
    rows = [line.split() for line in path.read_text("latin-1").split("\n") if line.strip()[:1] not in "#"]
    try:
        dipoles = np.array(rows[1:], float)
        if rows and dipoles.shape == (int(*rows[0][:1]), 6):
            return Coil(dipoles=dipoles * [1000, 1000, 1000, 1, 1, 1])
    except ValueError:
        pass
    raise InputError(f"{path} should state its number of dipoles, and then have as many rows of six numbers.")


def _read_tcd(path: Path) -> Coil:
    try:
        content = json.loads(path.read_bytes())
        elements = content["coilElementList"]
        if any(element["type"] not in (_DIPOLES, _SEGMENTS) for element in elements):
            raise InputError(
                f"{path} holds a sampled grid, which may be a pickle. Give its dipoles or wires."
            )
        if any(
            one.get("initial") for key in ("deformList", "deformRangeList") for one in content.get(key, [])
        ):
            raise InputError(f"{path} is a deformed coil. In SimNIBS, save it after `freeze_deformations()`.")
        if len({element.get("stimulator") for element in elements}) > 1:
            raise InputError(
                f"{path} has several stimulators. Solve each one's elements as a coil of its own."
            )
        rows = {
            kind: [
                np.hstack([_triples(one["points"]), _triples(one["values"])])
                for one in elements
                if one["type"] == kind
            ]
            for kind in (_DIPOLES, _SEGMENTS)
        }
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is no .tcd file that headforge can read ({error!r:.80}).") from None
    dipoles, segments = (np.concatenate([np.zeros((0, 6)), *rows[kind]]) for kind in (_DIPOLES, _SEGMENTS))
    return Coil(dipoles=dipoles, segments=segments)


def _triples(given: Any) -> np.ndarray:
    values = (
        np.frombuffer(base64.b64decode(given), "<f8") if isinstance(given, str) else np.array(given, float)
    )
    return values.reshape(-1, 3)
