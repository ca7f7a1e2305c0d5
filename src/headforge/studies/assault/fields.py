"""What an assault dataset holds, and how its outputs are laid out."""

from collections.abc import Iterable

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.datasets.description import FieldInfo
from headforge.errors import InputError
from headforge.studies.assault.scenes.blows import NUMBER_NAMES

REGIONS = (
    "scalp", "skull", "frontal_lobe", "occipital_lobe", "parietal_lobe", "temporal_lobe", "thalamus",
    "white_matter", "corpus_callosum", "brainstem",
)  # fmt: skip
QUANTITIES = (
    "von_mises_kpa", "strain_rate_per_s", "pressure_kpa", "shear_energy_rate_kw_m3",
    "axonal_energy_rate_kw_m3",
)  # fmt: skip
KINEMATICS = (
    "peak_force_n", "contact_area_mm2", "contact_ms", "peak_linear_g", "peak_rotational_rad_s2",
    "peak_rotational_rad_s", "hic15", "bric",
)  # fmt: skip
# Outputs are a table: a row for each quantity, by region, and a last one for the kinematics.
ROWS = (*QUANTITIES, "kinematics")
DEFINED = np.ones((len(ROWS), len(REGIONS)), bool)
DEFINED[-2], DEFINED[-1, len(KINEMATICS) :] = np.isin(REGIONS, ("white_matter", "corpus_callosum")), False
OUTPUT_NAMES = (
    *(f"{REGIONS[region]}.{QUANTITIES[row]}" for row, region in np.argwhere(DEFINED[:-1])),
    *KINEMATICS,
)
LOAD_COUNT = len(OUTPUT_NAMES) - len(KINEMATICS)

DRAFT_VECTORS = ("place of contact", "acceleration", "rotational acceleration", "axis of turning")
PEOPLE = tuple(
    f"{who}_{what}" for who in ("victim", "offender") for what in ("age", "sex", "height_cm", "weight_kg")
)
INJURIES = ("skull_fracture", "loss_of_consciousness", "intracranial_haemorrhage")

BLOW_FIELDS = {
    "impactor": FieldInfo(unit="its place among the recipe's impactors", axes=[]),
    "blow": FieldInfo(unit="as named", axes=[", ".join(NUMBER_NAMES)]),
    "draft": FieldInfo(
        unit="mixed; NaN where it failed", axes=[f"the outputs, then {', '.join(DRAFT_VECTORS)}"]
    ),
}
IMPACT_FIELDS = {
    "outputs": FieldInfo(
        unit="as named; NaN where the impact failed its audit", axes=[", ".join(OUTPUT_NAMES)]
    ),
    "energy_error": FieldInfo(unit="share of the collision's energy", axes=[]),
    "momentum_error": FieldInfo(unit="share of the contact's impulse", axes=[]),
}
CASE_FIELDS = {
    "people": FieldInfo(unit="as named; sex is 0 female, 1 male; NaN is unknown", axes=[", ".join(PEOPLE)]),
    "injuries": FieldInfo(unit="0 no, 1 yes, NaN unknown", axes=[", ".join(INJURIES)]),
}


def is_simulated(dataset: Dataset) -> bool:
    """As against the user's own cases, which have no solver outputs."""
    return "outputs" in dataset.fields


def labelled(dataset: Dataset, split: str) -> np.ndarray:
    """The samples of a split that passed their audit."""
    samples = dataset.samples(split)
    sound = np.isfinite(dataset.take("energy_error", samples) + dataset.take("draft", samples)[:, 0])
    if not len(known := samples[sound]):
        raise InputError(f"No impact in the {split} split of {dataset.path} passed its audit. Generate more.")
    return known


def blow_fields(dataset: Dataset, samples: np.ndarray) -> dict[str, np.ndarray]:
    return {name: dataset.take(name, samples) for name in BLOW_FIELDS}


def by_name[Value](values: Iterable[Value]) -> dict[str, dict[str, Value]]:
    """Outputs as {region: {quantity: value}}, with the kinematics under `head`."""
    nested: dict[str, dict[str, Value]] = {}
    for name, value in zip(OUTPUT_NAMES, values, strict=True):
        region, _, quantity = name.rpartition(".")
        nested.setdefault(region or "head", {})[quantity] = value
    return nested
