"""The keys of a tms recipe. `synth/tms.yaml` holds their defaults and meanings."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from headforge.jobs.recipes import (
    Range,
    Seed,
    Settings,
    SplitShares,
    recipe_resolver,
)

MAX_HEADS, MAX_PLACEMENTS = 100_000, 2000


Brightness = Range[Annotated[float, Field(ge=0, le=3)]]


class Anatomy(Settings):
    size: Range[Annotated[float, Field(ge=0.6, le=1.3)]]
    stretch: Annotated[float, Field(ge=0, le=0.1)]
    warp_mm: Annotated[float, Field(ge=0, le=5)]
    tilt_deg: Annotated[float, Field(ge=0, le=15)]
    gyrus_mm: Range[Annotated[float, Field(ge=6, le=40)]]
    sulcus_depth_mm: Range[Annotated[float, Field(ge=0, le=35)]]
    sulcus_width_mm: Range[Annotated[float, Field(ge=0, le=6)]]
    cortex_mm: Range[Annotated[float, Field(ge=1, le=6)]]
    csf_mm: Range[Annotated[float, Field(ge=0, le=8)]]
    skull_mm: Range[Annotated[float, Field(ge=2, le=12)]]
    scalp_mm: Range[Annotated[float, Field(ge=2, le=14)]]


class Contrast(Settings):
    grey: Brightness
    csf: Brightness
    bone: Brightness
    diploe: Brightness
    dura: Brightness
    skin: Brightness
    fat: Brightness
    muscle: Brightness


class Imaging(Settings):
    contrast: Contrast
    bias: Range[Annotated[float, Field(ge=0, le=0.5)]]
    resolution_mm: Range[Annotated[float, Field(ge=0.1, le=6)]]
    noise: Range[Annotated[float, Field(ge=0, le=0.3)]]


class Split(SplitShares):
    by: Literal["head"]


class Recipe(Settings):
    study: Literal["tms"]
    seed: Seed
    heads: Annotated[int, Field(ge=3, le=MAX_HEADS)]
    placements: Annotated[int, Field(ge=1, le=MAX_PLACEMENTS)]
    coil: str
    distance_mm: Annotated[float, Field(ge=0, le=30)]
    solver_mm: Annotated[float, Field(ge=1, le=8)]
    window_mm: Annotated[
        Literal[1, 2, 4], BeforeValidator(lambda value: int(value) if str(value).isdecimal() else value)
    ]
    anatomy: Anatomy
    t1: Imaging
    split: Split
    train: dict[str, Any]


resolve_recipe = recipe_resolver(Recipe, "tms", paths=["coil"])
