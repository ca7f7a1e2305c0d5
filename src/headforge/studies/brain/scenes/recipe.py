"""The keys of a brain recipe. `synth/brain.yaml` holds their defaults and meanings."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from headforge.jobs.recipes import Seed, Settings, SplitShares, recipe_resolver

MAX_IMPACTS = 1_000_000
Speed = Annotated[float, Field(ge=0.01, le=100)]
Label = Annotated[int, Field(ge=0, le=2**31 - 1)]
Onset = Annotated[float, Field(ge=0, le=1000)]
Factor = Annotated[float, Field(ge=0.05, le=100)]


class Recordings(Settings):
    files: Annotated[list[Path], BeforeValidator(lambda one: [one] if isinstance(one, str) else one or [])]
    axes: str | None
    units: str | None
    rate_hz: Annotated[float, Field(ge=1, le=10_000_000)] | None
    channel: str | None
    cfc: Annotated[float, Field(ge=0, le=10_000)]


class Generator(Settings):
    peak_rad_s: Speed
    peak_rad_s2: Annotated[float, Field(ge=10, le=1_000_000)]


class Augment(Settings):
    permute: bool
    turn_deg: Annotated[float, Field(ge=0, le=180)]
    peak_rad_s: tuple[Speed, Speed] | None
    peak_rad_s2: Annotated[float, Field(ge=10, le=1_000_000)] | None
    mirror: bool
    onset_ms: tuple[Onset, Onset]


class Head(Settings):
    voxel_mm: Annotated[float, Field(ge=1.5, le=12)]
    labels: Path | None
    white_labels: list[Label]
    grey_labels: list[Label]
    shear_kpa: Annotated[float, Field(ge=0.1, le=1000)]
    relaxing_share: Annotated[float, Field(ge=0, lt=1)]
    relaxation_ms: Annotated[float, Field(ge=0.001, le=1e9)]
    stiffening_kpa: Annotated[float, Field(ge=0, le=1000)]
    bulk_mpa: Annotated[float, Field(ge=0.002, le=3000)]
    density_kg_m3: Annotated[float, Field(ge=500, le=2000)]
    white_factor: Factor
    layer_mm: Annotated[float, Field(ge=0, le=12)]
    layer_factor: Factor
    falx_n_m: Annotated[float, Field(ge=0, le=100_000)] | None
    tentorium: bool
    reference: bool
    courant: Annotated[float, Field(ge=0.05, le=1)]

    @model_validator(mode="after")
    def _is_nearly_incompressible(self) -> Self:
        if 1000 * self.bulk_mpa < 20 * self.shear_kpa:
            raise ValueError("bulk_mpa must be at least 20 times the shear modulus")
        return self


class Compression(Settings):
    modes: Annotated[int, Field(ge=2, le=2048)]
    pilot: Annotated[int, Field(ge=1, le=1024)]


class Split(SplitShares):
    by: Literal["source", "random"]


class Recipe(Settings):
    study: Literal["brain"]
    seed: Seed
    sources: Annotated[int, Field(ge=3, le=MAX_IMPACTS)]
    variants: Annotated[int, Field(ge=1, le=6000)]
    duration_ms: Annotated[int, Field(ge=20, le=1000)]
    recordings: Recordings
    generator: Generator
    augment: Augment
    head: Head
    compression: Compression
    split: Split
    train: dict[str, Any]

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if self.sources * self.variants > MAX_IMPACTS:
            raise ValueError(f"a dataset holds at most {MAX_IMPACTS:,} impacts")
        if max(self.augment.onset_ms) > self.duration_ms - 10:
            raise ValueError("augment.onset_ms must come 10 ms or more before the end of duration_ms")
        return self


resolve_recipe = recipe_resolver(Recipe, "brain", paths=["head.labels", "recordings.files"])
