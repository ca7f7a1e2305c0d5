"""Our proposal for what each part of a deck is for."""

import re
from collections.abc import Callable

import numpy as np

from headforge.formats.decks.deck import Deck, Unsupported, find_nodes
from headforge.geometry.mesh import split_quads
from headforge.geometry.structure import half_axes
from headforge.jobs.recipes import validate
from headforge.kernels.triangles import highest_below, index_triangles
from headforge.studies.hood.synth.roles import PartRole, Roles, is_open

_HOOD, _HINGE = re.compile(r"hood|bonnet|capot|haube", re.I), re.compile(r"hinges?\b(?! *re)", re.I)
_NO_STRUCTURE = re.compile(r"INITIAL_VELOCITY|\*LOAD_|RIGIDWALL|\*DAMPING|EROSION|with a failure")
_GLUE = re.compile(r"glue|adhes|mastic|bond|weld|kleb|flutter", re.I)
_IMPACTOR = re.compile(r"head ?form|impactor|(child|adult)[ _]?head", re.I)
# As shares of the outer panel's diagonal, which is about 1.7 m, so that they need no units.
_UNDER, _NEARBY, _JOINT = 0.07, 0.1, 0.012


def propose_roles(deck: Deck, units: str | None) -> Roles:
    """From what lies over what, and from the parts' names."""
    (ids, nodes), elements = deck.nodes(), deck.elements("shell")
    shells = find_nodes(deck, ids, elements.nodes)
    sheets = [one for one in np.unique(elements.parts).tolist() if not _IMPACTOR.search(deck.parts[one].name)]
    soft = [number for number in sheets if not deck.parts[number].material.rigid] or sheets
    if not soft:
        return Roles(units=units, parts=dict.fromkeys(deck.parts or [0], "ignored"))
    is_soft = np.isin(elements.parts, soft)
    centres = nodes[shells].mean(1)
    (a, b, _) = half_axes(nodes[shells])
    covered = _heights_over(nodes, shells[is_soft])(centres) > centres[:, 2] + 1e-4 * np.ptp(centres[is_soft])
    plan = np.abs(np.cross(a, b)[:, 2])
    whole, seen = (
        {one: areas[elements.parts == one].sum() for one in sheets} for areas in (plan, plan * ~covered)
    )
    named = [one for one in soft if _HOOD.search(deck.parts[one].name) and seen[one] > 0.6 * whole[one]]
    outer = max(named or soft, key=seen.__getitem__)
    panel = shells[elements.parts == outer]
    lowest, highest, heights = nodes[panel].min((0, 1)), nodes[panel].max((0, 1)), _heights_over(nodes, panel)
    size, attached = np.linalg.norm(highest - lowest), _attached(deck, elements.nodes[is_soft])

    def role_of(number: int) -> PartRole:
        part, own = deck.parts[number], deck.nodes_of(number)
        points = nodes[find_nodes(deck, ids, own)]
        depths = heights(points) - points[:, 2]
        spans = np.ptp(nodes[find_nodes(deck, ids, deck.elements("line", number).nodes)], axis=1)
        if _IMPACTOR.search(part.name):
            return "ignored"
        if len(spans):
            return "tied" if part.material.spring or spans.max() < _JOINT * size else "ignored"
        if (
            part.material.rigid == "held"
            or np.maximum(lowest - points, points - highest).max(1).min() > _NEARBY * size
        ):
            return "rigid"
        glued = _GLUE.search(part.name) and whole.get(number, 0) < 0.1 * whole[outer]
        thin = number not in sheets and np.mean(np.abs(depths) < _JOINT * size / 2) > 0.9
        if not part.material.rigid and (glued or thin):
            return "tied"
        if part.material.rigid or number not in sheets:
            return "body" if np.isin(own, attached).any() else "rigid"
        hangs = np.mean(np.abs(depths - _UNDER * size / 2) < 0.55 * _UNDER * size) > 0.7
        return "inner" if hangs and not _HINGE.search(part.name) else "body"

    parts: dict[int, PartRole] = {
        one: "outer" if one == outer else role_of(one) for one in sorted(deck.parts)
    }
    fixed = [deck.nodes_of(number) for number, role in parts.items() if role == "rigid"]
    held = bool(deck.held) or np.isin(np.concatenate([ids[:0], *fixed]), attached).any()
    cards = {
        card: _answer(card, entry, parts)
        for card, entry in deck.unsupported.items()
        if is_open(entry, parts, deck)
    }
    return validate(
        Roles,
        {"units": units, "parts": parts, "supports": {"edges": not held}, "cards": cards},
        str(deck.path),
    )


def _answer(card: str, entry: Unsupported, parts: dict[int, PartRole]) -> str:
    """Only what leaves the structure as it is may be ignored unasked."""
    glued = "TIE" in card and "tied" in parts.values()
    return "locked" if entry.joins else "ignored" if glued or _NO_STRUCTURE.search(card) else "stop"


def _attached(deck: Deck, nodes: np.ndarray) -> np.ndarray:
    """These nodes, and those that welds, rigid bodies or joints join to them directly."""
    groups = [*deck.bodies, *(join for entry in deck.unsupported.values() for join in entry.joins)]
    members = np.concatenate([nodes[:0, 0], *groups])
    owners = np.repeat(range(len(groups)), list(map(len, groups)))
    return np.union1d(nodes, members[np.isin(owners, owners[np.isin(members, nodes)])])


def _heights_over(nodes: np.ndarray, shells: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    triangles, nodes = split_quads(shells).astype(np.uint32, "C"), np.ascontiguousarray(nodes)
    index = index_triangles(nodes, triangles, 1e-5 * np.ptp(nodes))
    return lambda places: highest_below(index, nodes, triangles, places + np.array([0, 0, np.inf]))[0]
