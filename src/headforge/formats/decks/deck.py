"""What a finite-element deck says, in its own units and numbers, whatever its format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from headforge.errors import InputError

Kind = Literal["shell", "solid", "line"]
Shape = tuple[Kind, list[int]]  # with which of an element's nodes stands at each of that kind's corners
QUAD: Shape = "shell", [0, 1, 2, 3]
TRIANGLE: Shape = "shell", [0, 1, 2, 2]
HEXAHEDRON: Shape = "solid", [0, 1, 2, 3, 4, 5, 6, 7]
WEDGE: Shape = "solid", [0, 1, 2, 2, 3, 4, 5, 5]
TETRAHEDRON: Shape = "solid", [0, 1, 2, 2, 3, 3, 3, 3]
LINE: Shape = "line", [0, 1]
_CORNERS: dict[Kind, int] = {"shell": 4, "solid": 8, "line": 2}


@dataclass(kw_only=True)
class Material:
    density: float = 0
    young: float = 0
    poisson: float = 0
    curve: np.ndarray | None = None  # (point, 2): plastic strain and yield stress; its last slope goes on
    rate: tuple[float, float] = (0, 1)  # Cowper and Symonds' C and p
    rigid: Literal["free", "held"] | None = None
    held: np.ndarray | None = None  # six flags, for a rigid part that is held at its centre in some ways
    spring: float = 0  # a line element's force per length
    flaw: str = ""  # the card, if it is one that headforge cannot follow


@dataclass(kw_only=True)
class DeckPart:
    name: str = ""
    thickness: float = 0
    material: Material = field(default_factory=Material)


@dataclass(frozen=True)
class Elements:
    parts: np.ndarray
    nodes: np.ndarray  # by id. A shell has 4, a solid 8 and a line 2; smaller shapes repeat some.
    thickness: np.ndarray  # 0 where it is the part's


@dataclass
class Unsupported:
    place: str  # where it first stands
    count: int = 0
    parts: set[int] = field(default_factory=set)  # that it concerns; none is the whole deck
    joins: list[np.ndarray] = field(default_factory=list)  # the nodes of each, if it is a joint


@dataclass
class Deck:
    path: Path
    files: list[Path] = field(default_factory=list)
    parts: dict[int, DeckPart] = field(default_factory=dict)
    held: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # nodes, and six flags
    bodies: list[np.ndarray] = field(default_factory=list)  # nodes that move as one
    masses: list[tuple[int, float]] = field(default_factory=list)
    unsupported: dict[str, Unsupported] = field(default_factory=dict)
    _nodes: list[np.ndarray] = field(default_factory=list)
    _elements: dict[Kind, list[Elements]] = field(default_factory=dict)

    def add_nodes(self, ids: Iterable[float], coordinates: np.ndarray) -> None:
        self._nodes.append(np.column_stack([np.fromiter(ids, float), np.reshape(coordinates, (-1, 3))]))

    def add_elements(
        self, kind: Kind, parts: np.ndarray, nodes: np.ndarray, thickness: np.ndarray | float = 0
    ) -> None:
        parts, nodes = np.broadcast_to(parts, len(nodes)).astype(np.int64), np.array(nodes, np.int64)
        for corner in range(1, nodes.shape[1]):  # a corner that is left out repeats the one before
            nodes[:, corner] = np.where(nodes[:, corner] == 0, nodes[:, corner - 1], nodes[:, corner])
        self._elements.setdefault(kind, []).append(
            Elements(parts, nodes, np.broadcast_to(thickness, len(nodes)))
        )
        for part in np.unique(parts).tolist():
            self.parts.setdefault(part, DeckPart())

    def refuse(
        self, card: str, place: str, parts: Iterable[int] = (), joins: np.ndarray | None = None
    ) -> None:
        """Note a card that bears on the result, and that headforge cannot follow."""
        entry = self.unsupported.setdefault(card, Unsupported(place))
        entry.count += 1
        entry.parts.update(parts)
        entry.joins += [] if joins is None else [joins]

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids, rising, and their coordinates."""
        if len(self._nodes) != 1 or (np.diff(self._nodes[0][:, 0]) <= 0).any():
            table = np.concatenate([np.zeros((0, 4)), *self._nodes])
            self._nodes = [table := table[np.argsort(table[:, 0], kind="stable")]]
            if (twice := np.flatnonzero(np.diff(table[:, 0]) == 0)).size:
                raise InputError(
                    f"{self.path}: node {table[twice[0], 0]:.0f} is defined twice. Renumber one."
                )
        return self._nodes[0][:, 0].astype(np.int64), self._nodes[0][:, 1:]

    def elements(self, kind: Kind, part: int | None = None) -> Elements:
        if len(groups := self._elements.get(kind, [])) != 1:
            none = Elements(np.zeros(0, int), np.zeros((0, _CORNERS[kind]), int), np.zeros(0))
            joined = (np.concatenate([getattr(one, name) for one in (none, *groups)]) for name in vars(none))
            self._elements[kind] = [Elements(*joined)]
        every = self._elements[kind][0]
        own = slice(None) if part is None else np.flatnonzero(every.parts == part)
        return Elements(every.parts[own], every.nodes[own], every.thickness[own])

    def nodes_of(self, part: int) -> np.ndarray:
        return np.unique(np.concatenate([self.elements(kind, part).nodes.ravel() for kind in _CORNERS]))


def find_nodes(deck: Deck, ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each of `wanted` stands among `ids`."""
    found = np.searchsorted(ids, wanted)
    if (absent := np.append(ids, -1)[found] != wanted).any():
        raise InputError(
            f"{deck.path} uses node {np.asarray(wanted)[absent].flat[0]}, but does not define it. "
            "Add its file."
        )
    return found


def dof_flags(digits: object) -> np.ndarray:
    """`123` holds the three shifts."""
    return np.array([str(dof) in str(digits) for dof in range(1, 7)])


def spring_of(rates: list[float]) -> Material:
    """From its stiffness along three axes. Ours are as stiff in every direction: any other is no spring."""
    return Material(spring=float(np.mean(rates))) if min(rates) > 0.8 * max(rates) else Material()


def line_curve(yield_stress: float, hardening: float) -> np.ndarray:
    return np.array([[0, yield_stress], [1, yield_stress + hardening]])


def cowper_symonds(rates: np.ndarray, factors: np.ndarray) -> tuple[float, float]:
    """C and p that best fit 1 + (rate/C)^(1/p) to these factors on the static yield stress."""
    rising = (rates > 0) & (factors > 1.001)
    if not rising.any():
        return 0, 1
    rates, gains = np.log(rates[rising]), np.log(factors[rising] - 1)
    slope = max(np.polyfit(rates, gains, 1)[0], 0.05) if np.ptp(rates) else 0.25
    return float(np.exp(np.mean(rates - gains / slope))), float(1 / slope)
