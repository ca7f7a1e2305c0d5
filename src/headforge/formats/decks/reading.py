"""A deck in any of the formats, by its name's ending."""

from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.decks.abaqus import read_abaqus
from headforge.formats.decks.deck import Deck, Kind
from headforge.formats.decks.dyna import read_dyna
from headforge.formats.decks.nastran import read_nastran
from headforge.formats.decks.surfaces import read_surfaces

_FARTHEST = 1e8
_NOT_SHEETS: dict[Kind, str] = {"solid": "solids that deform", "line": "beams, rods or connectors"}
READERS = {
    **dict.fromkeys((".k", ".key", ".dyn", ".dyna", ".inc"), read_dyna),
    **dict.fromkeys((".bdf", ".nas", ".dat", ".fem", ".blk"), read_nastran),
    ".inp": read_abaqus,
    **dict.fromkeys((".stl", ".obj"), read_surfaces),
}


def read_deck(path: Path) -> Deck:
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path}: a deck's name must end in one of {', '.join(READERS)}.")
    try:
        with np.errstate(invalid="raise", over="raise", divide="raise"):
            deck = READERS[path.suffix.lower()](path)
            ids, coordinates = deck.nodes()
    except (IndexError, ValueError, ArithmeticError) as error:  # a card that ends early, or holds nonsense
        raise InputError(
            f"{path} has a card that is cut short or malformed ({error}). Export it again."
        ) from None
    if np.abs(coordinates).max(initial=0) > _FARTHEST:
        raise InputError(f"{path} has a node at {np.abs(coordinates).max():g}. Check its columns.")
    if not len(ids):
        raise InputError(
            f"{path} defines no nodes. Give the deck's main file, under its format's usual ending."
        )
    for kind, card in _NOT_SHEETS.items():
        for number in np.unique(deck.elements(kind).parts).tolist():
            material = deck.parts[number].material
            if not (material.rigid or material.spring or material.flaw):
                deck.refuse(card, f"{path}, part {number}", [number])
    return deck
