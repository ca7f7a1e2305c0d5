"""Abaqus's syntax: a keyword line with its options, and the rows under it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.decks.text import Sources, number, readable


@dataclass
class Block:
    name: str  # in capitals, without spaces
    options: dict[str, str]
    place: str
    rows: list[list[str]] = field(default_factory=list)

    def numbers(self, width: int) -> np.ndarray:
        return np.reshape(
            [[number(cell, self.place) for cell in [*row, *[""] * width][:width]] for row in self.rows],
            (-1, width),
        )


def read_blocks(sources: Sources, path: Path) -> list[Block]:
    blocks, begun = list[Block](), ""
    for place, line in _lines(sources, path, ()):
        if begun.startswith("*") and not re.match(r"[A-Za-z].*=", line):
            raise InputError(f"{place}: the keyword line before it ends in a comma. Remove that.")
        line = begun + line
        # A comma at the end carries a keyword, or a long element, on to the next line.
        begun = line * (
            line.endswith(",")
            and (line.startswith("*") or (line.count(",") == 16 and blocks[-1].name == "ELEMENT"))
        )
        if begun:
            continue
        cells = [cell.strip() for cell in line.upper().rstrip(", ").split(",")]
        if line.startswith("*"):
            pairs = (cell.partition("=") for cell in cells[1:])
            options = {key.replace(" ", ""): value.strip(' "') for key, _, value in pairs}
            blocks.append(Block(cells[0][1:].replace(" ", ""), options, place))
        elif blocks:
            blocks[-1].rows.append(cells)
    sources.require_all()
    return blocks


def _lines(sources: Sources, path: Path, within: tuple[Path, ...]) -> Iterator[tuple[str, str]]:
    for count, line in enumerate(map(str.strip, sources.read(path, within).split("\n")), 1):
        if included := re.match(r"\*INCLUDE\s*,\s*INPUT\s*=(.*)", line, re.IGNORECASE):
            if found := sources.find(included[1], path):
                yield from _lines(sources, found, (*within, path))
        elif line and not line.startswith("**"):
            yield f"{path}, line {count}", readable(line)
