"""Coils by name or by file."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from headforge.files import PathLike, as_path
from headforge.formats.coils import read_coil
from headforge.geometry.coil import Coil
from headforge.jobs.recipes import Settings, find_file, read_yaml, validate

DEFAULT_COIL = "magstim_70mm"
_SEGMENTS = 48  # in a turn
Place = Annotated[float, Field(ge=-200, le=200)]
Radius = Annotated[float, Field(ge=1, le=200)]


class Wing(Settings):
    centre_mm: tuple[Place, Place]
    sense: Literal[1, -1]


class Windings(Settings):
    wings: Annotated[list[Wing], Field(min_length=1, max_length=8)]
    turns: Annotated[int, Field(ge=1, le=40)]
    radii_mm: tuple[Radius, Radius]
    layers_mm: Annotated[list[Place], Field(min_length=1, max_length=6)]


def load_coil(name: PathLike) -> Coil:
    if Path(name).suffix.lower() not in ("", ".yaml", ".yml"):
        return read_coil(as_path(name))
    path = find_file(name, "scenes")
    return wind(validate(Windings, read_yaml(path), str(path)))


def wind(windings: Windings) -> Coil:
    angles = 2 * np.pi * (np.arange(_SEGMENTS) + 0.5) / _SEGMENTS
    outward = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    onward = np.cross([0, 0, 1], outward) * 2 * np.pi / _SEGMENTS / len(windings.layers_mm)
    turns = [
        np.hstack([radius_mm * outward + [*wing.centre_mm, z_mm], wing.sense * radius_mm * onward])
        for wing in windings.wings
        for radius_mm in np.linspace(*windings.radii_mm, windings.turns)
        for z_mm in windings.layers_mm
    ]
    return Coil(segments=np.concatenate(turns))
