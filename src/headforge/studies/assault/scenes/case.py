"""A case file: the people, and named scenarios whose numbers may be ranges."""

import math
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from headforge.errors import InputError, nearest
from headforge.jobs.recipes import Number, Range, Seed, Settings, find_file, read_yaml, validate
from headforge.studies.assault.scenes.blows import (
    Blow,
    between,
    impactor_named,
    lowest_site_deg,
    site_deg,
    sobol,
)
from headforge.studies.assault.scenes.recipe import Elevation, Mass, Pad, Recipe, Speed, Tilt, bounded
from headforge.studies.assault.scenes.speeds import (
    FLOOR_KG,
    SEVERITY_SPREAD,
    speed_after_falling,
    speed_by_severity,
)

ADULT_YEARS, MAX_SCENARIOS = 18, 20
ADULTS_ONLY = "The head and every risk curve are an adult's, and say nothing of a child"
Angle = Annotated[float, bounded("azimuth_deg")]
Uncertain = Annotated[
    Range[Number], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value, value))
]
_Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_FLOOR_RADIUS_MM = 150.0


class Person(Settings):
    age: Uncertain[Annotated[float, bounded("victim_age")]] | None = None
    sex: Annotated[Literal["female", "male"], _Lower] | None = None
    height_cm: Uncertain[Annotated[float, bounded("victim_height_cm")]] | None = None
    weight_kg: Uncertain[Annotated[float, bounded("victim_weight_kg")]] | None = None

    def draw(self, shares: np.ndarray) -> list[float]:
        """In the order of PEOPLE."""
        age, height, weight = (
            between(ends, share) if ends else math.nan
            for ends, share in zip((self.age, self.height_cm, self.weight_kg), shares, strict=True)
        )
        return [age, math.nan if self.sex is None else float(self.sex == "male"), height, weight]


class Scenario(Settings):
    impactor: str | None = None
    speed_m_s: Uncertain[Speed] | None = None
    severity: Annotated[Literal["low", "medium", "heavy"], _Lower] | None = None
    mass_kg: Uncertain[Mass] | None = None
    fall_height_m: Uncertain[Annotated[float, bounded("fall_height_m")]] | None = None
    surface: Annotated[str, _Lower] | None = None
    pad: Pad | None = None
    site: Annotated[tuple[str, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = ()
    site_spread_deg: Annotated[float, Field(ge=0, le=45)] = 10
    azimuth_deg: Uncertain[Angle] | None = None
    elevation_deg: Uncertain[Elevation] | None = None
    tilt_deg: Uncertain[Tilt] = (0, 30)
    heading_deg: Uncertain[Angle] = (0, 360)
    roll_deg: Uncertain[Angle] = (0, 180)

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.fall_height_m:
            if (
                self.impactor
                or self.speed_m_s
                or self.severity
                or self.mass_kg
                or bool(self.surface) == bool(self.pad)
            ):
                raise ValueError("a fall takes `surface` or `pad`, and no impactor, speed, severity or mass")
        elif not self.impactor or bool(self.speed_m_s) == bool(self.severity) or self.surface or self.pad:
            raise ValueError(
                "give `impactor` with `speed_m_s` or `severity`; or `fall_height_m` with `surface`"
            )
        if not (
            bool(self.site) != bool(self.azimuth_deg) and bool(self.azimuth_deg) == bool(self.elevation_deg)
        ):
            raise ValueError("give `site`, or else `azimuth_deg` and `elevation_deg`")
        if (
            self.azimuth_deg
            and self.elevation_deg
            and self.elevation_deg[0] < max(map(lowest_site_deg, np.linspace(*self.azimuth_deg)))
        ):
            raise ValueError(
                "those angles reach the neck: the lowest elevation is −45° in front and −20° behind"
            )
        return self

    def set_in(self, recipe: Recipe) -> tuple[Recipe, Self]:
        """With its impactor and mass spelled out. A soft floor is added to the recipe's impactors."""
        if self.impactor:
            name = impactor_named(self.impactor, recipe)
            return recipe, self.model_copy(
                update={"impactor": name, "mass_kg": self.mass_kg or (recipe.impactors[name].mass_kg,) * 2}
            )
        plate, pad = (
            recipe.impactors[impactor_named("plate", recipe)],
            self.pad or pad_of(self.surface or ""),
        )
        if pad:
            floor = plate.model_copy(update={"pad": pad, "radius_mm": _FLOOR_RADIUS_MM})
            recipe = recipe.model_copy(update={"impactors": recipe.impactors | {"soft_floor": floor}})
        return recipe, self.model_copy(
            update={"impactor": "soft_floor" if pad else "plate", "mass_kg": (FLOOR_KG, FLOOR_KG), "pad": pad}
        )

    def draw(self, shares: np.ndarray, offender: list[float]) -> Blow:
        """Of a scenario that `set_in` gave."""
        speed, round_, up, mass, tilt, heading, roll, which = shares.tolist()
        if self.severity:
            speed_m_s = speed_by_severity(self.severity, *offender[2:]) * (
                1 + SEVERITY_SPREAD * (2 * speed - 1)
            )
        else:
            speed_m_s = (
                between(self.speed_m_s, speed)
                if self.speed_m_s
                else speed_after_falling(between(self.fall_height_m, speed))
            )
        if self.site:
            azimuth, elevation = site_deg(self.site[int(which * len(self.site))])
            spread = self.site_spread_deg * np.array([-1, 1])
            azimuths, elevations = (0, 360) if elevation == 90 else azimuth + spread, elevation + spread
        else:
            azimuths, elevations = self.azimuth_deg, self.elevation_deg
        azimuth = between(azimuths, round_)
        return Blow(
            impactor=str(self.impactor),
            speed_m_s=speed_m_s,
            mass_kg=between(self.mass_kg, mass),
            azimuth_deg=azimuth,
            elevation_deg=between(np.clip(elevations, lowest_site_deg(azimuth), 90), up),
            tilt_deg=between(self.tilt_deg, tilt),
            heading_deg=between(self.heading_deg, heading),
            roll_deg=between(self.roll_deg, roll),
        )


def _as_written(text: object) -> str:
    if isinstance(text, float | bool):  # 2027.10 would lose its last digit
        raise ValueError("put it in quotes")
    return "" if text is None else str(text)


class Case(Settings):
    reference: Annotated[str, BeforeValidator(_as_written)] = ""
    seed: Seed = 0
    victim: Person
    offender: Person = Person()
    scenarios: Annotated[
        dict[Annotated[str, BeforeValidator(str)], Scenario], Field(min_length=1, max_length=MAX_SCENARIOS)
    ]

    @model_validator(mode="after")
    def _is_an_adult(self) -> Self:
        if not self.victim.age or self.victim.age[0] < ADULT_YEARS:
            raise ValueError(f"`victim.age` must be given, and be {ADULT_YEARS} or more. {ADULTS_ONLY}")
        return self

    def draw(self, scenario: Scenario, count: int) -> tuple[list[Blow], np.ndarray]:
        """Blows, and (draw, PEOPLE). Every scenario takes the same Sobol points."""
        shares = sobol(count, 14, [self.seed])
        people = np.array([self.victim.draw(one[8:11]) + self.offender.draw(one[11:]) for one in shares])
        return [
            scenario.draw(one[:8], own[4:].tolist()) for one, own in zip(shares, people, strict=True)
        ], people


def read_case(case: Any) -> Case:
    """A file, the name of a shipped one, or its contents. Messages number the scenarios, and quote none."""
    source = "The case" if isinstance(case, Mapping) else str(find_file(case, "scenes"))
    try:
        values = dict(case) if isinstance(case, Mapping) else read_yaml(Path(source))
    except InputError as error:
        if not (lines := re.findall(r"line \d+", str(error))):
            raise
        raise InputError(
            f"{source} is not valid YAML at {lines[-1]}. Check its indents, quotes and repeated keys."
        ) from None
    if isinstance(scenarios := values.get("scenarios"), Mapping):
        if len(set(map(str, scenarios))) < len(scenarios):
            raise InputError(f"{source} has two scenarios of one name. Rename one.")
        # With every key present, a misspelt one is matched against them all.
        blank = Scenario.model_construct().model_dump()
        numbered = {
            number: blank | one if isinstance(one, dict) else {}
            for number, one in enumerate(scenarios.values(), 1)
        }
        validate(Case, values | {"scenarios": numbered}, source)
    return validate(Case, values, source)


@cache
def pad_of(surface: str) -> Pad | None:
    surfaces = read_yaml(find_file("surfaces", "scenes", shipped_only=True))
    if surface not in surfaces:
        raise InputError(
            f"No such surface: did you mean `{nearest(surface, surfaces)}`? There are {', '.join(surfaces)}."
        )
    return surfaces[surface] and Pad(**surfaces[surface])
