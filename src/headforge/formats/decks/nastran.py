"""Nastran bulk data, in small, large and free fields."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.decks.deck import (
    HEXAHEDRON,
    LINE,
    QUAD,
    TETRAHEDRON,
    TRIANGLE,
    WEDGE,
    Deck,
    DeckPart,
    Kind,
    Material,
    dof_flags,
    line_curve,
    spring_of,
)
from headforge.formats.decks.text import Sources, id_range, number

_ELEMENTS = {
    **dict.fromkeys(("CQUAD4", "CQUADR"), QUAD),
    **dict.fromkeys(("CTRIA3", "CTRIAR"), TRIANGLE),
    "CHEXA": HEXAHEDRON,
    "CPENTA": WEDGE,
    "CTETRA": TETRAHEDRON,
    **dict.fromkeys(("CBAR", "CBEAM", "CROD", "CBUSH"), LINE),
}
# Load cases and solution settings, which are no part of the structure, and properties of what is not sheet.
_HARMLESS = re.compile(
    r"PARAM|MDLPRM|EIG|FORCE|MOMENT|.?LOAD|GRAV|SUPORT|[UAQ]?SET|TABLE|TSTEP|FREQ|NLPARM|TEMP|DAREA|CORD|PLOTEL"
    r"|MAT|P(SHELL|COMP|SOLID|BAR|BEAM|ROD|BUSH)|SPCADD"
)


@dataclass
class _Card:
    name: str
    place: str
    cells: list[str]

    def __getitem__(self, index: int) -> float:
        return number(self.cells[index], self.place) if index < len(self.cells) else 0.0

    def ids(self, first: int) -> np.ndarray:
        """From that field on, up to any real number."""
        found, cells = [np.zeros(0, int)], [cell for cell in self.cells[first:] if cell and "." not in cell]
        for before, cell in zip(["", *cells], cells, strict=False):
            if cell != "THRU":
                last = number(cell, self.place)
                found.append(id_range(found[-1][-1] if before == "THRU" else last, last, self.place))
        return np.unique(np.concatenate(found))


def read_nastran(path: Path) -> Deck:
    sources, cards = Sources(path), defaultdict[str, list[_Card]](list)
    lines = list(_lines(sources, path, ()))
    sources.require_all()
    start = next(
        (index + 1 for index, (_, line) in enumerate(lines) if re.match(r"\s*BEGIN\s+BULK", line)), 0
    )
    for card in _cards(lines[start:]):
        cards[card.name].append(card)
    deck = Deck(path, sources.files)
    _read_grids(deck, cards)
    for name, (kind, corners) in _ELEMENTS.items():
        if own := cards.pop(name, None):
            _read_elements(deck, kind, corners, own)
    _read_properties(deck, cards)
    _read_constraints(
        deck, cards, re.findall(r"^\s*SPC\s*=\s*(\w+)", "\n".join(line for _, line in lines[:start]), re.M)
    )
    for card in (card for name, own in cards.items() if not _HARMLESS.match(name) for card in own):
        deck.refuse(card.name, card.place)
    return deck


def _lines(sources: Sources, path: Path, within: tuple[Path, ...]) -> Iterator[tuple[str, str]]:
    for count, line in enumerate(sources.read(path, within).split("\n"), 1):
        if line[:7].upper() == "INCLUDE":
            if found := sources.find(line[7:].partition("$")[0], path):
                yield from _lines(sources, found, (*within, path))
        elif (text := line.partition("$")[0].upper().expandtabs()).strip():
            yield f"{path}, line {count}", text


def _cards(lines: list[tuple[str, str]]) -> list[_Card]:
    cards: list[_Card] = []
    for place, line in lines:
        head = (line.partition(",")[0] if "," in line else line[:8]).strip()
        if head.startswith("ENDDATA"):
            break
        width = 16 if "*" in head else 8
        cells = (
            [*line.split(",")[1:], *[""] * 8]
            if "," in line
            else [line[at : at + width] for at in range(8, 72, width)]
        )
        cells = [cell.strip() for cell in cells[: max(64 // width, line.count(",") * (line.count(",") > 9))]]
        if head[:1].isalpha() or not cards:
            cards.append(_Card(head.rstrip("* "), place, cells))
        else:
            cards[-1].cells += cells
    return cards


def _read_grids(deck: Deck, cards: dict[str, list[_Card]]) -> None:
    systems = {card[0]: card for kind in "RCS" for card in cards[f"CORD2{kind}"]}

    def to_basic(points: np.ndarray, system: float, user: _Card, depth: int = 0) -> np.ndarray:
        if not system:
            return points
        if system not in systems or depth > 50:
            raise InputError(
                f"{user.place}: system {system:.0f} is no CORD2R, CORD2C or CORD2S on the basic one. "
                "Make it one."
            )
        card, (radius, first, second) = systems[system], points.T
        if card.name == "CORD2C":
            points = np.column_stack(
                [radius * np.cos(np.radians(first)), radius * np.sin(np.radians(first)), second]
            )
        elif card.name == "CORD2S":
            polar, around = np.radians([first, second])
            points = (
                radius * [np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar)]
            ).T
        origin, on_z, in_xz = to_basic(
            np.reshape([card[i] for i in range(2, 11)], (3, 3)), card[1], card, depth + 1
        )
        z, y = on_z - origin, np.cross(on_z - origin, in_xz - origin)
        if not y.any():
            raise InputError(f"{card.place}: the points of {card.name} lie on one line. Mend them.")
        axes = np.array([np.cross(y, z), y, z])
        return origin + points @ (axes / np.linalg.norm(axes, axis=1, keepdims=True))

    grids = cards.pop("GRID", [])
    table = np.reshape([[card[index] for index in range(7)] for card in grids], (-1, 7))
    for system, first in zip(*np.unique(table[:, 1], return_index=True), strict=True):
        own = table[table[:, 1] == system]
        deck.add_nodes(own[:, 0], to_basic(own[:, 2:5], system, grids[first]))
    for digits in np.unique(table[table[:, 6] > 0, 6]):
        deck.held.append((table[table[:, 6] == digits, 0].astype(int), dof_flags(int(digits))))
    cards["GRID in local axes"] = [card for card in grids if card[5]]


def _read_elements(deck: Deck, kind: Kind, corners: list[int], cards: list[_Card]) -> None:
    parts = np.array([card[1] or card[0] for card in cards])
    nodes = [[card[2 + i] for i in corners] for card in cards]
    listed = np.array(
        [[card[index] for index in range(10, 14)] if kind == "shell" else [0] for card in cards]
    )
    deck.add_elements(kind, parts, np.array(nodes), listed.sum(1) / (listed > 0).sum(1).clip(1))
    for card, part in zip(cards, parts, strict=True):
        if kind == "line" and not card[3]:
            deck.refuse(f"{card.name} to the ground", card.place)
        if kind == "shell" and (card[max(corners) + 4] or card[9]):
            deck.refuse(f"{card.name} with ZOFFS or TFLAG", card.place, [int(part)])


def _read_properties(deck: Deck, cards: dict[str, list[_Card]]) -> None:
    materials = {
        card[0]: Material(flaw=name)
        for name, own in cards.items()
        if re.fullmatch(r"MAT[2389]", name)
        for card in own
    }
    for card in cards["MAT1"]:
        young, shear, poisson = card[1], card[2], card[3]
        poisson = young / (2 * shear) - 1 if young and shear and not card.cells[3] else poisson
        materials[card[0]] = Material(
            density=card[4], young=young or 2 * shear * (1 + poisson), poisson=poisson
        )
    for card in (card for name, own in cards.items() if re.match(r"MAT(S|EP)", name) for card in own):
        material = materials.setdefault(card[0], Material())
        if card.name == "MATS1" and card.cells[2] == "PLASTIC" and not card[1] and card[4] <= 1:
            material.curve = line_curve(card[6], card[3])
        else:
            material.flaw = f"{card.name} other than J2 with a slope"
    for card in (card for card in cards["PSOLID"] if card[0] in deck.parts):
        deck.parts[int(card[0])].material = replace(materials.get(card[1], Material()), flaw="")
    for card in (card for card in cards["PBUSH"] if card[0] in deck.parts and card.cells[1] == "K"):
        deck.parts[int(card[0])].material = spring_of([card[2], card[3], card[4]])
    for card in (
        card for name in ("PSHELL", "PCOMP", "PCOMPG") for card in cards[name] if card[0] in deck.parts
    ):
        plain = card.name == "PSHELL" and card[3] == card[1] and card[4] in (0, 1) and not card[7]
        material = materials.get(card[1], Material()) if card.name == "PSHELL" else Material()
        deck.parts[int(card[0])] = DeckPart(thickness=card[2] * (card.name == "PSHELL"), material=material)
        if material.flaw or not plain:
            deck.refuse(material.flaw or f"{card.name} that is no plain sheet", card.place, [int(card[0])])


def _read_constraints(deck: Deck, cards: dict[str, list[_Card]], chosen: list[str]) -> None:
    """The case control's first SPC set holds, or else all do."""
    wanted = {number(one, f"{deck.path}, at `SPC =`") for one in chosen[:1]}
    if wanted - {card[0] for name in ("SPC", "SPC1", "SPCADD") for card in cards[name]}:
        raise InputError(
            f"{deck.path} asks for the SPC set {chosen[0]}, but does not define it. Add its file."
        )
    wanted |= {one for card in cards["SPCADD"] if card[0] in wanted for one in card.ids(1)}
    turned, ids = [card[0] for card in cards.pop("GRID in local axes")], deck.nodes()[0]
    for card in cards.pop("SPC1", []) + cards.pop("SPC", []):
        if card[0] in wanted or not wanted:
            singles = [
                (np.array([int(card[at])]), card[at + 1], card[at + 2])
                for at in (1, 4)
                if card.name == "SPC" and card[at]
            ]
            for nodes, digits, value in singles or [(np.intersect1d(card.ids(2), ids), card[1], 0)]:
                deck.held.append((nodes, flags := dof_flags(int(digits))))
                if value or (np.ptp(1 * flags.reshape(2, 3), axis=1).any() and np.isin(nodes, turned).any()):
                    deck.refuse(f"{card.name} in local axes, or with a displacement", card.place)
    for card in cards.pop("RBE2", []) + cards.pop("RBAR", []):
        nodes = np.append(int(card[1]), card.ids(3) if card.name == "RBE2" else int(card[2]))
        if card.name == "RBE2" and not dof_flags(int(card[2]))[:3].all():
            deck.refuse("RBE2 that frees a shift", card.place, joins=nodes)
        else:
            deck.bodies.append(nodes)
    for card in cards.pop("CONM2", []):
        deck.masses.append((int(card[1]), card[3]))
        if any(card[index] for index in range(4, 14)):
            deck.refuse("CONM2 with an offset or inertia", card.place)
