"""What each part of a deck is for, and the file in which the user says so."""

import json
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from headforge.formats.decks.deck import Deck, Unsupported
from headforge.formats.decks.units import SYSTEMS
from headforge.jobs.recipes import Settings, read_yaml, validate

PartRole = Literal["outer", "inner", "body", "rigid", "tied", "ignored"]
Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]
SHEETS = ("outer", "inner", "body")


Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Distance = Annotated[float, Field(ge=0.001, le=10_000)]
Identifier = Annotated[int, Field(ge=0, le=2**63 - 1)]  # of a node or a part


class OwnSheet(Settings):
    gauge_mm: Annotated[float, Field(ge=0.01, le=100)] | None = None
    material: Literal["steel", "aluminium"] | None = None


class Support(Settings):
    at_mm: tuple[Coordinate, Coordinate, Coordinate]
    radius_mm: Distance


class Supports(Settings):
    deck: bool = True
    edges: bool = False
    nodes: list[Identifier] = Field(default_factory=list)
    near: list[Support] = Field(default_factory=list)


class Seam(Settings):
    parts: tuple[Identifier, Identifier]
    within_mm: Distance


class Roles(Settings):
    units: str | None = None
    rearward: Axis = "+x"
    up: Axis = "+z"
    ground_mm: Coordinate | None = None
    wrap_origin_mm: Coordinate | None = None
    parts: Annotated[dict[int, PartRole], Field(min_length=1)]
    supports: Supports = Supports()
    seams: list[Seam] = Field(default_factory=list)
    sheets: dict[int, OwnSheet] | None = None
    cards: dict[str, Literal["stop", "ignored", "locked"]] | None = None

    def turn(self) -> np.ndarray:
        """The matrix from the deck's axes to ours."""
        x, z = (int(f"{axis[0]}1") * np.eye(3)["xyz".index(axis[1])] for axis in (self.rearward, self.up))
        return np.array([x, np.cross(z, x), z])


def read_roles(path: Path) -> Roles:
    return validate(Roles, read_yaml(path), str(path))


def is_open(entry: Unsupported, parts: dict[int, PartRole], deck: Deck) -> bool:
    """Whether a card still matters, given the parts' roles. Solids that move do so as rigid bodies."""
    bending = (parts[one] in SHEETS and len(deck.elements("shell", one).parts) for one in entry.parts)
    return not entry.parts or any(bending)


def spell_roles(roles: Roles, names: dict[int, str]) -> str:
    """As YAML that explains itself."""

    def spelled(value: object) -> str:
        return json.dumps(round(value, 1) if isinstance(value, float) else value, ensure_ascii=False)

    parts = (
        f"  {number}: {role} # {' '.join(names.get(number, '').split())}".rstrip(" #")
        for number, role in roles.parts.items()
    )
    cards = (f"  {spelled(card)}: {answer}" for card, answer in (roles.cards or {}).items())
    return f"""\
# A proposal. Check it, edit it, and pass it back with --roles. Lengths here are mm, in the deck's axes.
units: {spelled(roles.units)} # {", ".join(SYSTEMS)}
rearward: {spelled(roles.rearward)} # the headform travels this way, and down
up: {spelled(roles.up)}
ground_mm: {spelled(roles.ground_mm)} # its place along `up`; null is our guess
wrap_origin_mm: {spelled(roles.wrap_origin_mm)} # the bumper's front, along `rearward`

# outer, inner: the hood's own sheets.    body: other sheet that deforms, or a rigid part that moves.
# rigid: does not move.    tied: adhesive or welds; each element joins the two sheets nearest to it.
parts: # or ignored
{chr(10).join(parts)}

supports:
  deck: {spelled(roles.supports.deck)} # keep the deck's own
  edges: {spelled(roles.supports.edges)} # pin the outer panel's free edges
  nodes: [] # pin these, by id
  near: [] # pin the sheets' nodes in a ball, like {{at_mm: [900, 600, 850], radius_mm: 30}}

seams: [] # join each node of one part to the other's nearest, like {{parts: [2, 1], within_mm: 8}}
sheets: {{}} # replace what the deck says of a part, like {{3: {{gauge_mm: 0.7, material: steel}}}}

# Cards that headforge cannot follow. stop: refuse to run. ignored: run without. locked: make the joint rigid.
cards:
{chr(10).join(cards)}
"""
