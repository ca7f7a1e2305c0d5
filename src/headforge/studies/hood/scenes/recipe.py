"""The keys of a hood recipe. `synth/hood.yaml` holds their defaults and meanings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from headforge.jobs.recipes import (
    Seed,
    Settings,
    SplitShares,
    recipe_resolver,
)

MAX_IMPACTS, MAX_VOXELS_A_SIDE = 1_000_000, 160
Speed = Annotated[float, Field(ge=1, le=100)]


class Voxels(Settings):
    range_mm: Annotated[float, Field(ge=1, le=4000)]
    resolution_mm: Annotated[float, Field(ge=0.1, le=4000)]
    marking: Literal["overlap", "nodes"]

    @property
    def side(self) -> int:
        """Where r does not divide L, the window grows to a whole number of voxels."""
        return -int(-self.range_mm / self.resolution_mm * (1 - 1e-9) // 1)

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if self.range_mm > MAX_VOXELS_A_SIDE * self.resolution_mm:
            raise ValueError(f"range_mm may be at most {MAX_VOXELS_A_SIDE} times resolution_mm")
        return self


class Split(SplitShares):
    by: Literal["vehicle", "random"]


class Recipe(Settings):
    study: Literal["hood"]
    seed: Seed
    vehicles: Annotated[int, Field(ge=3, le=MAX_IMPACTS)]
    points: Annotated[int, Field(ge=1, le=10_000)]
    families: str
    setting: Literal["draft", "standard", "fine"]
    headform: Literal["child", "adult", "by_wrap"]
    speeds_km_h: Annotated[list[Speed], Field(min_length=1)]
    friction: Annotated[float, Field(ge=0, le=2)]
    voxels: Voxels
    split: Split
    train: dict[str, Any]

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if self.vehicles * self.points > MAX_IMPACTS:
            raise ValueError(f"a dataset holds at most {MAX_IMPACTS:,} impacts")
        return self


resolve_recipe = recipe_resolver(Recipe, "hood", paths=["families"])
