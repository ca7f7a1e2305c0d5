"""Who an embedded head belongs to: plain data, and its seeded sampler."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from headforge.assets.manifest import locate

ADULT_YEARS = (18, 85)


@cache
def head_data() -> dict[str, np.ndarray]:
    """The arrays of the embedded asset: mm in the rig's axes, from midway between the eyes."""
    with np.load(locate("embedded"), allow_pickle=False) as archive:
        return dict(archive)


@dataclass(frozen=True, kw_only=True)
class Person:
    age_years: int
    sex: str
    ancestry: tuple[float, ...]  # the shares of MakeHuman's three base shapes
    features: tuple[float, ...]  # -1 to 1 along each face-shape target
    skin_albedo: float
    texture_seed: int
    skin_contrast: float = 1.0  # scales the blotches, pores and freckles

    @property
    def ageing(self) -> float:
        """0 at 25 years and 1 at 90, the ages of MakeHuman's two adult shapes."""
        return max(self.age_years - 25, 0) / 65


def sample_person(rng: np.random.Generator) -> Person:
    features = rng.normal(0, 0.22, len(head_data()["features_mm"])).clip(-0.5, 0.5)
    return Person(
        age_years=int(rng.integers(*ADULT_YEARS, endpoint=True)),
        sex=("female", "male")[rng.integers(2)],
        ancestry=tuple(rng.dirichlet([0.5, 0.5, 0.5]).tolist()),
        features=tuple(features.tolist()),
        skin_albedo=rng.uniform(0.28, 0.7) ** 2,
        texture_seed=int(rng.integers(2**31)),
    )


@dataclass(frozen=True, kw_only=True)
class Look:
    """How a person appears in one sequence."""

    infrared: bool = False  # smooth, pale skin, a grey sclera, a pale iris and glints
    natural_eyes: bool = False  # lashes, and a duller sclera
    hair: bool = False  # of any shade and style, or bald
    beard: bool = False
    glasses: bool = False
    seed: int = 0
