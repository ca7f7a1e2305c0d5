"""LS-DYNA's material cards, and the curves that they name."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from headforge.errors import InputError
from headforge.formats.decks.deck import Material, cowper_symonds, dof_flags, line_curve, spring_of
from headforge.formats.decks.keywords import Keyword

_NAMES = {
    "001": "ELASTIC", "003": "PLASTIC_KINEMATIC", "018": "POWER_LAW_PLASTICITY", "020": "RIGID",
    "024": "PIECEWISE_LINEAR_PLASTICITY", "066": "LINEAR_ELASTIC_DISCRETE_BEAM",
    "123": "PIECEWISE_LINEAR_PLASTICITY",
    "MODIFIED_PIECEWISE_LINEAR_PLASTICITY": "PIECEWISE_LINEAR_PLASTICITY",
}  # fmt: skip
_CARDS = {
    "ELASTIC": 1, "PLASTIC_KINEMATIC": 2, "POWER_LAW_PLASTICITY": 2, "RIGID": 3,
    "PIECEWISE_LINEAR_PLASTICITY": 4, "LINEAR_ELASTIC_DISCRETE_BEAM": 3,
}  # fmt: skip
_AXES = ("", "1", "2", "3", "12", "23", "13", "123")  # by constraint code
_STRAINS = np.array([0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5])
_TYPICAL_STRAIN = 0.05  # at which curves for several rates are compared
_NEVER_FAILS = 10  # a failure strain above this is a way of saying none


class Curves:
    def __init__(self, keywords: list[Keyword]) -> None:
        self._curves: dict[float, Keyword] = {}
        self._tables: dict[float, tuple[Keyword, list[float]]] = {}
        following: list[float] = []
        for keyword in map(Keyword.whole, keywords):
            if keyword.name in ("DEFINE_TABLE", "DEFINE_TABLE_2D"):
                following = []
                self._tables[keyword.values(0, 1)[0]] = keyword, following
            elif keyword.name == "DEFINE_CURVE":
                following.append(keyword.values(0, 1)[0])
                self._curves[following[-1]] = keyword

    def points(self, number: float, user: Keyword) -> np.ndarray:
        if number not in self._curves or not len(
            points := self._curves[number].table((20, 20), slice(1, None))
        ):
            raise InputError(
                f"{user.place}: *{user.name} needs curve {number:.0f}, which is not defined. Add its file."
            )
        _, _, scale_x, scale_y, *offsets = self._curves[number].values(0, 6)
        return (points + offsets) * [scale_x or 1, scale_y or 1]

    def by_rate(self, number: float, user: Keyword) -> tuple[np.ndarray, list[np.ndarray]]:
        """A table's strain rates and curves. A plain curve is a table of one."""
        if number not in self._tables:
            return np.zeros(1), [self.points(number, user)]
        table, following = self._tables[number]
        rates, named = table.table((20, 20), slice(1, None)).T
        numbers = named if named.all() else [*following, *[0] * len(rates)][: len(rates)]
        rates = rates * (table.values(0, 2)[1] or 1)
        return np.exp(rates) if rates[0] < 0 else rates, [self.points(one, user) for one in numbers]


def constraint_flags(shifts: float, turns: float) -> np.ndarray:
    return np.concatenate([dof_flags(_AXES[int(code) % 8])[:3] for code in (shifts, turns)])


def read_materials(keywords: list[Keyword]) -> Iterator[tuple[float, Material, Keyword]]:
    curves = Curves(keywords)
    for keyword in (one for one in keywords if one.name.startswith("MAT_") and "THERMAL" not in one.name):
        kind = _NAMES.get(keyword.name[4:], keyword.name[4:])
        for one in keyword.groups(_CARDS[kind]) if kind in _CARDS else [keyword.whole()]:
            yield (
                one.label(0),
                _material(kind, one, curves) if kind in _CARDS else Material(flaw=f"*{one.name}"),
                one,
            )


def _material(kind: str, keyword: Keyword, curves: Curves) -> Material:
    (density, young, poisson, *rest), second = keyword.values(0, first=1), keyword.values(1, 4)
    material, failure = Material(density=density, young=young, poisson=poisson), 0.0
    if kind == "RIGID":
        held = constraint_flags(*second[1:3]) & (second[0] > 0)
        flaw = f"*{keyword.name} held in local axes" * (second[0] < 0)
        return replace(
            material, rigid="held" if held.all() else "free", held=held if held.any() else None, flaw=flaw
        )
    if kind == "LINEAR_ELASTIC_DISCRETE_BEAM":
        return spring_of([young, poisson, rest[0]])
    if kind != "ELASTIC":
        material.rate = (rest[2], rest[3]) if kind == "POWER_LAW_PLASTICITY" else (second[0], second[1])
    if kind == "POWER_LAW_PLASTICITY":
        strength, exponent, given, failure = rest[0], rest[1], second[0], second[2]
        onset = (young / strength) ** (1 / (exponent - 1))
        onset = (given / strength) ** (1 / exponent) if given > 0.02 else given or onset
        material.curve = np.column_stack([_STRAINS, strength * (onset + _STRAINS) ** exponent])
    elif kind != "ELASTIC":
        material.curve = line_curve(rest[0], young * rest[1] / (young - rest[1]) if young > rest[1] else 0)
        failure = second[2] if kind == "PLASTIC_KINEMATIC" else rest[2]
    if kind == "PIECEWISE_LINEAR_PLASTICITY":
        _apply_curves(material, keyword, curves)
    if not all(material.rate):
        material.rate = (0, 1)
    return replace(
        material, flaw=f"*{keyword.name} with a failure strain" if 0 < failure < _NEVER_FAILS else ""
    )


def _apply_curves(material: Material, keyword: Keyword, curves: Curves) -> None:
    _, _, stress_curve, rate_curve = keyword.values(1, 4)
    listed = np.column_stack([keyword.values(2), keyword.values(3)])
    if listed[:, 1].any():
        material.curve = listed[listed[:, 1] > 0]
    if rate_curve:
        material.rate = cowper_symonds(*curves.points(rate_curve, keyword).T)
    if stress_curve:
        rates, by_rate = curves.by_rate(stress_curve, keyword)
        material.curve = by_rate[0]
        if len(rates) > 1:
            stresses = np.array([np.interp(_TYPICAL_STRAIN, *curve.T) for curve in by_rate])
            material.rate = cowper_symonds(rates, stresses / stresses[0])
