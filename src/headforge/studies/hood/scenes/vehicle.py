"""A vehicle's front as plain numbers. `scenes/hood_families.yaml` holds their ranges and meanings."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from headforge.errors import InputError, nearest
from headforge.geometry.structure import Metal
from headforge.jobs.recipes import Settings, find_file, merge, read_yaml, validate

Clearance = Annotated[float, Field(ge=10, le=500)]
Gauge = Annotated[float, Field(ge=0.2, le=8)]
Share = Annotated[float, Field(ge=0.1, le=0.9)]
Aside = Annotated[float, Field(ge=-0.8, le=0.8)]
Stress = Annotated[float, Field(ge=20, le=2000)]


def _within(least: float, most: float) -> Any:
    return Field(ge=least, le=most)


class Shape(Settings):
    length_mm: float = _within(550, 2200)
    width_mm: float = _within(900, 2200)
    height_mm: float = _within(400, 1500)
    overhang_mm: float = _within(20, 600)
    slope_deg: float = _within(0, 35)
    bow_mm: float = _within(0, 100)
    crown_mm: float = _within(0, 150)
    nose_mm: float = _within(0, 80)
    dome_mm: float = _within(0, 40)
    taper: float = _within(0.6, 1)
    front_sweep_mm: float = _within(0, 250)
    rear_sweep_mm: float = _within(0, 250)

    def surface_mm(self, along: np.ndarray, aside: np.ndarray) -> np.ndarray:
        """The outer panel, at `along` from 0 (front) to 1 and `aside` from −1 to 1."""
        sweep = self.front_sweep_mm * (1 - along) + self.rear_sweep_mm * along
        x = self.length_mm * along + sweep * aside**2
        y = self.width_mm / 2 * aside * (1 - (1 - self.taper) * (1 - along) ** 2)
        rise = x * np.tan(np.radians(self.slope_deg)) + self.bow_mm * 4 * along * (1 - along)
        nose = self.nose_mm * (1 - np.exp(-along * self.length_mm / 120))
        dome = self.dome_mm * np.exp(-((aside / 0.45) ** 4)) * np.sin(np.pi * along)
        return np.stack(
            [self.overhang_mm + x, y, self.height_mm + rise + nose + dome - self.crown_mm * aside**2], -1
        )


class Inner(Settings):
    style: Literal["ribs", "pockets", "cones"]
    depth_mm: float = _within(5, 60)
    gap_mm: float = _within(2, 10)
    frame_mm: float = _within(30, 120)
    wall_mm: float = _within(10, 40)
    rib_mm: float = _within(15, 60)
    rib_pitch_mm: float = _within(190, 1000)
    cone_pitch_mm: float = _within(100, 300)
    vee_mm: float = _within(-100, 100)
    fan: float = _within(-0.2, 0.2)
    mastic_kn_mm: float = _within(0, 10)
    mastic_every: int = _within(1, 10)


class Fittings(Settings):
    plate_mm: float = _within(0, 5)
    arm_mm: Gauge
    arm_drop_mm: float = _within(20, 150)
    fender_mm: Gauge
    fender_flange_mm: float = _within(20, 150)


class Bay(Settings):
    engine_mm: Clearance
    engine_at: Share
    engine_aside: Aside
    engine_length_mm: float = _within(100, 1000)
    engine_width_mm: float = _within(100, 1200)
    battery_mm: Clearance
    battery_at: Share
    battery_aside: Aside
    tower_mm: Clearance
    tower_at: Share
    cowl_mm: Clearance
    radiator_mm: Clearance
    rail_mm: Clearance


class Sheet(Settings):
    density_kg_m3: float = _within(500, 20_000)
    young_gpa: float = _within(1, 500)
    poisson: float = _within(0, 0.49)
    outer_mm: Gauge
    inner_mm: Gauge
    outer_yield_mpa: Stress
    inner_yield_mpa: Stress
    hardening_mpa: float = _within(0, 20_000)
    rate_per_s: float = _within(0, 1e9)
    rate_exponent: float = _within(1, 20)

    def metal(self, yield_mpa: float) -> Metal:
        return Metal(
            density_kg_mm3=self.density_kg_m3 / 1e9,
            young_gpa=self.young_gpa,
            poisson=self.poisson,
            yield_gpa=yield_mpa / 1000,
            hardening_gpa=self.hardening_mpa / 1000,
            rate_per_ms=self.rate_per_s / 1000,
            rate_exponent=self.rate_exponent,
        )


class Vehicle(Settings):
    family: str
    metal: str
    shape: Shape
    inner: Inner
    fittings: Fittings
    bay: Bay
    sheet: Sheet


class Families(Settings):
    all: dict[str, Any]
    families: Annotated[dict[str, dict[str, Any]], Field(min_length=1)]
    metals: Annotated[dict[str, dict[str, Any]], Field(min_length=1)]


def sample_vehicle(families: Families, index: int, rng: np.random.Generator, source: str) -> Vehicle:
    """The families take turns."""
    family = list(families.families)[index % len(families.families)]
    values = _draw(merge(families.all, families.families[family]), rng)
    if (metal := str(values.get("metal"))) not in families.metals:
        raise InputError(
            f"{source}: there is no metal `{metal}`. Did you mean `{nearest(metal, families.metals)}`?"
        )
    return validate(Vehicle, values | {"family": family, "sheet": _draw(families.metals[metal], rng)}, source)


def _draw(value: Any, rng: np.random.Generator) -> Any:
    """Every value takes one number from `rng`, so that changing one range leaves the rest as they were."""
    if isinstance(value, dict):
        return {key: _draw(value[key], rng) for key in sorted(value, key=str)}
    share = rng.random()
    if not isinstance(value, list) or not value:
        return value
    if len(value) == 2 and all(isinstance(end, int | float) for end in value):
        return value[0] + share * (value[1] - value[0])
    return value[int(share * len(value))]


def read_families(name: str) -> Families:
    path = find_file(name, "scenes")
    return validate(Families, read_yaml(path), str(path))


def vehicle_of(families: Families, seed: int, index: int, source: str = "The families") -> Vehicle:
    return sample_vehicle(families, index, np.random.default_rng([seed, index]), source)
