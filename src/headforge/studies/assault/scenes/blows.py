"""A blow as plain data, named sites, and the Sobol sampler."""

import warnings
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

import numpy as np

from headforge.errors import InputError, nearest
from headforge.studies.assault.scenes.recipe import Recipe

HEAD_KG = 4.5  # masses are drawn evenly in m / (m + this), as the head's change of speed goes
# Azimuth from the front towards the left, and elevation, from the centre of mass.
SITES_DEG = {
    "forehead": (0, 25),
    "face": (0, -15),
    "chin": (0, -42),
    "jaw": (20, -40),
    "cheek": (45, -20),
    "temple": (65, 10),
    "side": (95, 35),
    "ear": (95, -5),
    "back": (180, 15),
    "top": (0, 90),
}


@dataclass(frozen=True, kw_only=True)
class Blow:
    impactor: str
    speed_m_s: float
    mass_kg: float
    azimuth_deg: float
    elevation_deg: float
    tilt_deg: float = 0  # of the velocity, from the scalp's normal
    heading_deg: float = 0  # where a tilted blow slides: 0 is upwards, 90 towards a greater azimuth
    roll_deg: float = 90  # where the impactor's long axis lies, likewise

    def on_the_left(self) -> Blow:
        """It or its mirror image. The head is symmetric, and every result covers both sides."""
        azimuth = (self.azimuth_deg + 180) % 360 - 180
        side = -1 if -180 < azimuth < 0 else 1
        return replace(
            self,
            azimuth_deg=abs(azimuth),
            heading_deg=side * self.heading_deg % 360,
            roll_deg=side * self.roll_deg % 180,
        )

    @classmethod
    def from_numbers(cls, impactor: str, numbers: np.ndarray) -> Blow:
        return cls(impactor=impactor, **dict(zip(NUMBER_NAMES, numbers.tolist(), strict=True)))

    def numbers(self) -> np.ndarray:
        return np.array(astuple(self)[1:], float)


NUMBER_NAMES = tuple(field.name for field in fields(Blow))[1:]


def site_deg(name: str) -> tuple[float, float]:
    """A site is on the left, unless its name begins with `right`."""
    words = _words(name)
    site = " ".join(word for word in words if word not in ("left", "right"))
    if site not in SITES_DEG or {"left", "right"} <= set(words):
        raise InputError(
            f"No such site: did you mean `{nearest(site, SITES_DEG)}`? There are {', '.join(SITES_DEG)}."
        )
    azimuth, elevation = SITES_DEG[site]
    return (-azimuth if "right" in words else azimuth), elevation


def impactor_named(name: str, recipe: Recipe) -> str:
    """Whatever its case, and with spaces or hyphens for underscores."""
    known = {"_".join(_words(own)): own for own in recipe.impactors}
    if (spelled := "_".join(_words(name))) not in known:
        raise InputError(
            f"No such impactor: did you mean `{nearest(spelled, known)}`? There are {', '.join(known)}."
        )
    return known[spelled]


def _words(name: str) -> list[str]:
    return name.lower().replace("_", " ").replace("-", " ").split()


def lowest_site_deg(azimuth_deg: float) -> float:
    """Below it is the neck."""
    return -32.5 - 12.5 * float(np.cos(np.radians(azimuth_deg)))


def sobol(count: int, dimensions: int, seed: list[int]) -> np.ndarray:
    """(count, dimensions) in the unit cube. A longer run begins with a shorter one."""
    from scipy.stats import qmc  # slow to import

    with warnings.catch_warnings(action="ignore"):  # that only a power of two is perfectly even
        return qmc.Sobol(dimensions, seed=np.random.default_rng(seed)).random(count)


def between(ends: Any, share: float) -> float:
    return float(ends[0] + share * (ends[1] - ends[0]))


def beyond_sampling(recipe: Recipe, blow: Blow) -> str | None:
    """The first thing about a blow that the recipe's dataset does not cover."""
    if blow.impactor not in recipe.sampling.impactors:
        return "impactor"
    ranges = recipe.sampling.model_dump(exclude={"impactors"}) | {
        "mass_kg": recipe.impactors[blow.impactor].masses_kg
    }
    return next(
        (
            name
            for name, (low, high) in ranges.items()
            if not low - 1e-6 <= getattr(blow, name) <= high + 1e-6
        ),
        None,
    )


def sample_blows(recipe: Recipe) -> list[Blow]:
    """Each impactor has a sequence of its own. Sites are even over the left half of the sphere."""
    sampling, kinds = recipe.sampling, len(recipe.sampling.impactors)
    draws = [sobol(recipe.impacts // kinds + 1, 7, [recipe.seed, kind]) for kind in range(kinds)]

    def blow(index: int) -> Blow:
        name = sampling.impactors[index % kinds]
        speed, azimuth, height, mass, tilt, heading, roll = draws[index % kinds][index // kinds].tolist()
        masses_kg = np.array(recipe.impactors[name].masses_kg)
        elevations_deg = np.maximum(sampling.elevation_deg, lowest_site_deg(180 * azimuth))
        share = between(masses_kg / (masses_kg + HEAD_KG), mass)
        return Blow(
            impactor=name,
            speed_m_s=between(sampling.speed_m_s, speed),
            mass_kg=HEAD_KG * share / (1 - share),
            azimuth_deg=180 * azimuth,
            elevation_deg=float(np.degrees(np.arcsin(between(np.sin(np.radians(elevations_deg)), height)))),
            tilt_deg=between(sampling.tilt_deg, tilt),
            heading_deg=360 * heading,
            roll_deg=180 * roll,
        )

    return [blow(index) for index in range(recipe.impacts)]
