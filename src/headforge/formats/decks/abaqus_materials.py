"""The keywords that describe an Abaqus material."""

import re

import numpy as np

from headforge.errors import InputError
from headforge.formats.decks.abaqus_blocks import Block
from headforge.formats.decks.deck import Material, cowper_symonds


def read_property(material: Material, block: Block) -> bool:
    """Whether the block was one of a material's."""
    options = block.options
    if not block.rows and block.name in ("DENSITY", "ELASTIC", "PLASTIC", "RATEDEPENDENT"):
        raise InputError(f"{block.place}: *{block.name} has no values. Give them on the next line.")
    if block.name == "DENSITY":
        material.density = block.numbers(1)[0, 0]
    elif block.name == "ELASTIC" and options.get("TYPE", "ISO").startswith("ISO"):
        material.young, material.poisson = block.numbers(2)[0]
    elif (
        block.name == "PLASTIC"
        and options.get("HARDENING", "ISO").startswith("ISO")
        and not float(options.get("RATE", 0))
    ):
        points = block.numbers(2)[:, ::-1]
        material.curve = np.vstack([points, points[-1] + [1, 0]])  # Abaqus holds the last stress
    elif block.name == "RATEDEPENDENT" and options.get("TYPE", "POWER LAW") in (
        "POWER LAW",
        "YIELD RATIO",
    ):
        ratios = options.get("TYPE") == "YIELD RATIO"
        material.rate = cowper_symonds(*block.numbers(2).T[::-1]) if ratios else tuple(block.numbers(2)[0])
    elif re.search(r"ELASTIC|PLASTIC|FOAM|DAMAGE|RATEDEP|FAILURE|USERMATERIAL", block.name):
        material.flaw = f"*{block.name}"
    else:
        return False
    return True
