"""Published injury risk curves. Each gives the share of adults injured at a load, and no cause."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import expit, ndtr

Loads = Mapping[str, np.ndarray]
_NEGLIGIBLE_RISK = 0.005  # reports round to whole per cent


class Loading(StrEnum):
    """What strikes the head. A curve holds only for the kinds that it was fitted to."""

    PADDED = "a fist, a hand or a padded surface"
    BROAD = "a bare, broad surface on a human neck"
    BROAD_ON_DUMMY = "a bare, broad surface on a dummy's neck"
    NARROW = "a narrow object"  # it injures with little acceleration, which all the curves go by


@dataclass(frozen=True, kw_only=True)
class RiskCurve:
    injury: str
    formula: str
    source: str
    validity: str
    limits: Mapping[str, tuple[float, float]]  # outside them it is extrapolated
    risk: Callable[[Loads], np.ndarray]
    loadings: tuple[Loading, ...]
    included_in: tuple[str, ...] = ()  # earlier curves, whose injury everyone with this one has too

    def is_extrapolated(self, loads: Loads) -> np.ndarray:
        return np.any(
            [(loads[name] < low) | (loads[name] > high) for name, (low, high) in self.limits.items()], 0
        )


def _concussion(loads: Loads) -> np.ndarray:
    # Far beyond its data the product term turns the fit over, so that harder blows would seem safer.
    linear = np.minimum(loads["peak_linear_g"], 900)
    rotational = np.minimum(loads["peak_rotational_rad_s2"], 45_000)
    return expit(-10.2 + 0.0433 * linear + 0.000873 * rotational - 9.2e-7 * linear * rotational)


_HIC_LIMITS, _BRIC_LIMITS = {"hic15": (175, 3400)}, {"bric": (0, 1.5)}
_HIC_LOADINGS = (Loading.PADDED, Loading.BROAD, Loading.BROAD_ON_DUMMY)
_BRIC_INCLUDED_IN = ("serious_head_injury_hic15", "concussion_rowson_duma")
_BRIC_SOURCE = "Takhounts et al., Stapp Car Crash J 57 (2013)"
_BRIC_VALIDITY = (
    "Scaled from animals through a brain model, for crash dummies, and not for punches or falls. "
    "The limit of 1.5 is headforge's."
)
RISK_CURVES = {
    "skull_fracture_hic15": RiskCurve(
        injury="skull fracture (AIS 2 or worse), not of the face or jaw",
        formula="Φ((ln HIC15 − 6.96352) / 0.84664)",
        source="NHTSA, Development of improved injury criteria II (1999)",
        validity=(
            "Adult cadavers' heads on broad surfaces, bare and padded, at HIC 175 to 3,400. "
            "It knows nothing of edges or the face."
        ),
        limits=_HIC_LIMITS,
        loadings=_HIC_LOADINGS,
        risk=lambda loads: ndtr((np.log(loads["hic15"]) - 6.96352) / 0.84664),
    ),
    "serious_head_injury_hic15": RiskCurve(
        injury="serious head injury (AIS 3 or worse)",
        formula="Φ((ln HIC15 − 7.45231) / 0.73998)",
        source="NHTSA, New Car Assessment Program (2008)",
        validity="For adult crash dummies. The limits are taken over from the skull fracture curve.",
        limits=_HIC_LIMITS,
        loadings=_HIC_LOADINGS,
        included_in=("skull_fracture_hic15",),  # both are levels of one scale, fitted to the same cadavers
        risk=lambda loads: ndtr((np.log(loads["hic15"]) - 7.45231) / 0.73998),
    ),
    "concussion_rowson_duma": RiskCurve(
        injury="concussion",
        formula="logit⁻¹(−10.2 + 0.0433 a + 0.000873 α − 9.2×10⁻⁷ a α), with a in g and α in rad/s²",
        source="Rowson and Duma, Ann Biomed Eng 41 (2013)",
        validity=(
            "63,011 impacts and 37 concussions in helmeted football players. "
            "So it is given only for padded blows, and the limits are headforge's."
        ),
        limits={"peak_linear_g": (10, 200), "peak_rotational_rad_s2": (0, 12_000), "contact_ms": (5, 40)},
        loadings=(Loading.PADDED,),
        risk=_concussion,
    ),
    "serious_brain_injury_bric_csdm": RiskCurve(
        injury="serious brain injury (AIS 3 or worse), by strained volume",
        formula="1 − exp(−((BrIC − 0.523) / 0.531)^1.8)",
        source=_BRIC_SOURCE,
        validity=_BRIC_VALIDITY,
        limits=_BRIC_LIMITS,
        loadings=(Loading.BROAD_ON_DUMMY,),
        included_in=_BRIC_INCLUDED_IN,
        risk=lambda loads: -np.expm1(-((np.maximum(loads["bric"] - 0.523, 0) / 0.531) ** 1.8)),
    ),
    "serious_brain_injury_bric_mps": RiskCurve(
        injury="serious brain injury (AIS 3 or worse), by peak strain",
        formula="1 − exp(−(BrIC / 0.987)^2.84)",
        source=_BRIC_SOURCE,
        validity=_BRIC_VALIDITY,
        limits=_BRIC_LIMITS,
        loadings=(Loading.BROAD_ON_DUMMY,),
        included_in=_BRIC_INCLUDED_IN,
        risk=lambda loads: -np.expm1(-((loads["bric"] / 0.987) ** 2.84)),
    ),
}


def supported_risks(loads: Loads, loading: Loading) -> dict[str, np.ndarray | str]:
    """Each curve's risks for some blows of one kind, or the reason why it gives none.

    The curves come from different studies, and can disagree. A graver injury is never given as likelier
    than a milder one that includes it: its curve is withheld, unless the excess is too small to show.

    Parameters
    ----------
    loads
        The head's kinematics for each blow, by the names in the curves' `limits`.
    loading
        What struck the head.
    """
    results: dict[str, np.ndarray | str] = {}
    for name, curve in RISK_CURVES.items():
        if loading not in curve.loadings:
            results[name] = f"not for {loading}"
            continue
        risks = curve.risk(loads)
        milder = [results[other] for other in curve.included_in]
        capped = np.min([risks, *(one for one in milder if not isinstance(one, str))], axis=0)
        contradicts = np.mean(risks - capped) > _NEGLIGIBLE_RISK
        results[name] = "likelier than a milder injury that includes it" if contradicts else capped
    return results


def fracture_force_n(area_mm2: np.ndarray) -> np.ndarray:
    """The mean force that broke the side of adult skulls: 5 kN under 5 cm² and 12.5 kN under 52 cm².

    Between those two published points it goes by the logarithm of the area.
    """
    return np.interp(np.log(area_mm2), np.log([500, 5200]), [5000, 12_500])
