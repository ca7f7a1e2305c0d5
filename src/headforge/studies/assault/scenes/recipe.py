"""The keys of an assault recipe. `synth/assault.yaml` and `scenes/impactors.yaml` hold their meanings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from headforge.errors import nearest
from headforge.jobs.recipes import Range, Seed, Settings, SplitShares, recipe_resolver
from headforge.studies.assault.scenes.speeds import FLOOR_KG

MAX_IMPACTS = 1_000_000
# What a number may be, in a recipe, a case file or a table of cases.
BOUNDS = {
    "speed_m_s": (0.5, 25),
    "fall_height_m": (0.02, 30),
    "mass_kg": (0.1, FLOOR_KG),
    "tilt_deg": (0, 70),
    "elevation_deg": (-45, 90),
    **dict.fromkeys(("azimuth_deg", "heading_deg", "roll_deg"), (-360, 360)),
    **dict.fromkeys(("victim_age", "offender_age"), (0, 120)),
    **dict.fromkeys(("victim_height_cm", "offender_height_cm"), (50, 250)),
    **dict.fromkeys(("victim_weight_kg", "offender_weight_kg"), (3, 350)),
}


def bounded(name: str) -> Any:
    return Field(ge=BOUNDS[name][0], le=BOUNDS[name][1])


Speed = Annotated[float, bounded("speed_m_s")]
Mass = Annotated[float, bounded("mass_kg")]
Elevation = Annotated[float, bounded("elevation_deg")]
Tilt = Annotated[float, bounded("tilt_deg")]
CoreSize = Annotated[float, Field(ge=0, le=100_000)]
Voxel = Annotated[float, Field(ge=1.5, le=16)]


class Pad(Settings):
    kpa_mm: Annotated[float, Field(ge=0.001, le=20_000)]
    hardening_mm: Annotated[float, Field(ge=1, le=1e6)]
    damping_s_m: Annotated[float, Field(ge=0, le=1)]


class Arm(Settings):
    hand_kg: Annotated[float, Field(ge=0.1, le=20)]
    n_mm: Annotated[float, Field(ge=0, le=10_000)]
    n_s_m: Annotated[float, Field(ge=0, le=1000)]


class Impactor(Settings):
    core_mm: tuple[CoreSize, CoreSize, CoreSize]
    radius_mm: Annotated[float, Field(ge=3, le=1000)]
    edge_on: bool
    mass_kg: Mass
    masses_kg: Range[Mass]
    pad: Pad | None
    arm: Arm | None


class Neck(Settings):
    length_mm: Annotated[float, Field(ge=50, le=300)]
    bending_nm_rad: Annotated[float, Field(ge=0, le=10_000)]
    axial_n_mm: Annotated[float, Field(ge=0, le=100_000)]
    damping_ms: Annotated[float, Field(ge=0, le=20)]
    strength_kn: Annotated[float, Field(ge=0.001, le=1000)]


class Material(Settings):
    shear_kpa: Annotated[float, Field(ge=0.01, le=20_000_000)]
    relaxing_share: Annotated[float, Field(ge=0, lt=1)]
    stiffening_kpa: Annotated[float, Field(ge=0, le=1_000_000)]
    bulk_mpa: Annotated[float, Field(ge=0.01, le=50_000)]
    density_kg_m3: Annotated[float, Field(ge=200, le=5000)]


class Head(Settings):
    voxel_mm: Voxel
    relaxation_ms: Annotated[float, Field(ge=0.001, le=1e9)]
    skin: Pad
    scalp: Material
    face: Material
    bone: Material
    csf: Material
    grey: Material
    white: Material
    courant: Annotated[float, Field(ge=0.05, le=2)]


class Sampling(Settings):
    impactors: Annotated[list[str], Field(min_length=1)]
    speed_m_s: Range[Speed]
    elevation_deg: Range[Elevation]
    tilt_deg: Range[Tilt]


class Split(SplitShares):
    by: Literal["impact"]


class Recipe(Settings):
    study: Literal["assault"]
    seed: Seed
    impacts: Annotated[int, Field(ge=3, le=MAX_IMPACTS)]
    sampling: Sampling
    impactors: Annotated[dict[str, Impactor], Field(max_length=200)]
    friction: Annotated[float, Field(ge=0, le=2)]
    neck: str
    necks: dict[str, Neck]
    head: Head
    draft_voxel_mm: Voxel
    split: Split
    train: dict[str, Any]

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for names, known in (([self.neck], self.necks), (self.sampling.impactors, self.impactors)):
            if unknown := set(names) - known.keys():
                raise ValueError(
                    f"there is no `{min(unknown)}`: did you mean `{nearest(min(unknown), known)}`"
                )
        return self

    def with_head(self, **changes: object) -> Self:
        return self.model_copy(update={"head": self.head.model_copy(update=changes)})

    def physics(self) -> dict[str, Any]:
        """All that a blow's result depends on."""
        chosen = {"neck": self.necks[self.neck].model_dump()}
        return self.model_dump(mode="json", include={"impactors", "friction", "head"}) | chosen


resolve_recipe = recipe_resolver(Recipe, "assault", scenes=["impactors"])
