"""A user's hood, read from a deck, and the ground that it stands on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, as_path, content_key, optional_path, write_atomically
from headforge.formats.decks.deck import Deck
from headforge.formats.decks.reading import read_deck
from headforge.formats.decks.units import SYSTEMS, implied_units, units_named
from headforge.geometry.structure import Structure
from headforge.jobs.recipes import validate
from headforge.outputs import describe_file
from headforge.studies.hood.synth.from_deck import build_structure
from headforge.studies.hood.synth.proposal import propose_roles
from headforge.studies.hood.synth.roles import OwnSheet, Roles, read_roles, spell_roles

_USUAL_HEIGHT_MM, _USUAL_OVERHANG_MM = 750, 120  # of a hood's leading edge


@dataclass(frozen=True, kw_only=True)
class Design:
    structure: Structure
    ground_mm: float = 0
    wrap_origin_mm: float = 0  # the x of the bumper's front
    turn: np.ndarray = field(default_factory=lambda: np.eye(3))  # from the deck's axes to the structure's
    notes: list[str] = field(default_factory=list)  # what was assumed or left out
    wrap_notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    sources: dict[str, Any] = field(default_factory=dict)  # the files and options that it was read from

    def as_inputs(self, prefix: str = "") -> dict[str, Any]:
        """The design as inputs of a job. `structure` also covers one that a program has built or changed."""
        structure = content_key([self.structure, self.ground_mm, self.wrap_origin_mm, self.turn])
        return {f"{prefix}{name}": value for name, value in (self.sources | {"structure": structure}).items()}


def load_design(
    deck: PathLike,
    *,
    roles: PathLike | None = None,
    units: str | None = None,
    gauge_mm: float | None = None,
    material: str | None = None,
) -> Design:
    """`gauge_mm` and `material` are for the parts that the deck gives none."""
    read = read_deck(as_path(deck))
    chosen = read_roles(as_path(roles)) if roles else propose_roles(read, None)
    given = validate(OwnSheet, {"gauge_mm": gauge_mm, "material": material}, "--gauge and --material")
    changes = {"sheets": _filled_in(read, chosen, given), "cards": (chosen.cards or {}) if roles else None}
    system = _choose_units(read, units or chosen.units)
    structure = build_structure(read, chosen.model_copy(update=changes), units_named(system))
    notes = [f"Units: {system}."]
    for card, entry in read.unsupported.items():
        by_role = " or ".join(sorted({chosen.parts[number] for number in entry.parts}))
        notes.append(f"{card}: {(chosen.cards or {}).get(card) or f'taken as {by_role}'}, by the roles.")
    if not roles:
        listed = [f"{read.parts[number].name or number}: {role}" for number, role in chosen.parts.items()]
        notes.append(f"Roles (assumed; see `hood inspect`): x rearward, z up; {', '.join(listed[:20])}.")
        if chosen.supports.edges:
            notes.append("The deck has no supports, so the outer panel's edges are pinned (assumed).")
    ground_mm, origin_mm = _guess_wrap(structure)
    signs = chosen.turn().sum(1)
    guessed = chosen.ground_mm is None or chosen.wrap_origin_mm is None
    ground_mm = ground_mm if chosen.ground_mm is None else signs[2] * chosen.ground_mm
    origin_mm = origin_mm if chosen.wrap_origin_mm is None else signs[0] * chosen.wrap_origin_mm
    return Design(
        structure=structure,
        ground_mm=ground_mm,
        wrap_origin_mm=origin_mm,
        turn=chosen.turn(),
        notes=notes,
        wrap_notes=[
            f"The ground is at {signs[2] * ground_mm:.0f} mm and the bumper at {signs[0] * origin_mm:.0f} mm "
            "(assumed; see --roles)."
        ]
        * guessed,
        files=read.files,
        sources={
            "deck": ", ".join(str(describe_file(file)) for file in read.files),
            "roles": describe_file(optional_path(roles)),
            "units": system,
            "gauge (mm)": gauge_mm,
            "material": material,
        },
    )


def _filled_in(deck: Deck, roles: Roles, given: OwnSheet) -> dict[int, OwnSheet]:
    sheets, lacking = dict(roles.sheets or {}), set()
    for number, part in deck.parts.items():
        known = {
            "gauge_mm": part.thickness or deck.elements("shell", number).thickness.any(),
            "material": part.material.young,
        }
        own = sheets.get(number, OwnSheet())
        lacking |= {key for key in known if not known[key]}
        sheets[number] = own.model_copy(
            update={key: getattr(own, key) or getattr(given, key) for key in known if not known[key]}
        )
    if idle := given.model_dump(exclude_none=True).keys() - lacking:
        option = min(idle).removesuffix("_mm")
        raise InputError(
            f"Every part of {deck.path} has its {option}, so --{option} does nothing. "
            "Use `sheets` in --roles."
        )
    return sheets


def _choose_units(deck: Deck, stated: str | None) -> str:
    implied = implied_units(deck)
    if stated and implied and units_named(stated) != SYSTEMS[implied]:
        raise InputError(
            f"{deck.path}: its densities and moduli are in {implied}, not {stated}. Correct the units."
        )
    if not (system := stated or implied):
        raise InputError(
            f"{deck.path}: its materials do not settle its units. Give --units {', '.join(SYSTEMS)}."
        )
    return system


def _guess_wrap(structure: Structure) -> tuple[float, float]:
    """The ground is z = 0 if a car could stand on that. The bumper is the deck's front, if it has one."""
    outer_mm = structure.nodes_mm[structure.shells[structure.has_role("outer")]].reshape(-1, 3)
    x, _, z = outer_mm[outer_mm[:, 0].argmin()]
    front_mm = structure.nodes_mm[:, 0].min()
    return float(0 if 450 < z < 1500 else z - _USUAL_HEIGHT_MM), float(
        front_mm if x - front_mm > 40 else x - _USUAL_OVERHANG_MM
    )


def inspect_deck(
    deck: PathLike, output: PathLike | None = None, *, units: str | None = None
) -> dict[str, Any]:
    """What a deck holds, and what headforge cannot follow. With `output`, write the proposed roles there."""
    read = read_deck(as_path(deck))
    roles = propose_roles(read, _choose_units(read, units) if units else implied_units(read))
    shells, solids, lines = (read.elements(kind) for kind in ("shell", "solid", "line"))
    if output:
        _write_proposal(as_path(output), read, roles)
    return {
        "nodes": len(read.nodes()[0]),
        "shells": len(shells.parts),
        "solids": len(solids.parts),
        "lines": len(lines.parts),
        "units": roles.units,
        "parts": [
            {
                "id": number,
                "name": part.name,
                "role": roles.parts[number],
                "shells": int(np.sum(shells.parts == number)),
                "thickness": part.thickness
                or float(shells.thickness[shells.parts == number].max(initial=0))
                or None,
            }
            for number, part in sorted(read.parts.items())
        ],
        "unsupported": [
            {"card": card, "count": entry.count, "place": entry.place, "parts": sorted(entry.parts)}
            for card, entry in read.unsupported.items()
        ],
    }


def _write_proposal(path: Path, deck: Deck, roles: Roles) -> None:
    try:
        ground_mm, origin_mm = _guess_wrap(build_structure(deck, roles, units_named(roles.units or "")))
        roles = roles.model_copy(update={"ground_mm": ground_mm, "wrap_origin_mm": origin_mm})
    except InputError:  # it cannot run yet; the commands that need it to will say why
        pass
    text = spell_roles(roles, {number: part.name for number, part in deck.parts.items()}).encode()
    if path.exists() and path.read_bytes() != text:
        raise InputError(f"{path} exists, and may hold your edits. Choose another name, or delete it.")
    write_atomically(path, text)
