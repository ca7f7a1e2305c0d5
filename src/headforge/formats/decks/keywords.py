"""LS-DYNA's syntax: keywords over cards in fixed, long or comma format; includes; parameters."""

import ast
import math
import operator
import re
import zlib
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.decks.text import Sources, number

STANDARD = (10,) * 8
# HyperMesh leaves a part's title empty, and names it in a comment above.
_HYPERMESH_NAME = re.compile(r"\$HMNAME COMPS *\d+(.*)\n((?:\$.*\n)*) *(?=\n)")
_OPERATIONS: dict[object, Callable[..., float]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: math.pow, ast.USub: operator.neg, ast.UAdd: operator.pos, "SQRT": math.sqrt, "ABS": abs,
    "MIN": min, "MAX": max, "EXP": math.exp, "LOG": math.log, "FLOAT": float,
}  # fmt: skip


@dataclass(frozen=True)
class Keyword:
    name: str  # in capitals, without the star, or the _TITLE or _ID that adds a heading
    path: Path
    line: int
    cards: list[str]
    widths: str  # "standard", "long" or "i10"
    parameters: ChainMap[str, float]  # of its own file first, and the global ones last
    headed: bool = False

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"

    def cells(self, card: str, widths: Sequence[int] = STANDARD) -> list[str]:
        if "," in card:
            return [*card.split(","), *[""] * len(widths)][: len(widths)]
        ends = np.cumsum(self._widened(widths)).tolist()
        return [card[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def value(self, cell: str) -> float:
        sign, marked, name = cell.strip().upper().partition("&")
        if not marked:
            return number(cell, f"{self.place}, under *{self.name}")
        if name not in self.parameters or sign not in ("", "-"):
            raise InputError(
                f"{self.place}: *{self.name} uses {cell.strip()}, which no *PARAMETER sets. "
                "Read the main file."
            )
        return self.parameters[name] * (-1 if sign else 1)

    def values(self, index: int, count: int = 8, first: int = 0) -> list[float]:
        """The first values of a card. A card that is left out holds zeros."""
        card = self.cards[index] if index < len(self.cards) else ""
        return list(map(self.value, self.cells(card, STANDARD[:count])[first:]))

    def label(self, index: int, column: int = 0) -> float:
        """The id in a cell. One that is a word gets a number of its own."""
        cell = self.cells([*self.cards, *[""] * (index + 1)][index])[column].strip().upper()
        return -1.0 - zlib.crc32(cell.encode()) if cell[:1].isalpha() else self.value(cell)

    def listed(self, widths: Sequence[int] = STANDARD) -> np.ndarray:
        """The `table` of a keyword that may put a heading over its first card, or over each."""
        seconds = [self.cells(card, widths)[1].strip() for card in self.cards]
        kept = [
            at
            for at, cell in enumerate(seconds)
            if not self.headed or (at and re.fullmatch(r"[-&\d.]\S*", cell))
        ]
        return replace(self, cards=[self.cards[at] for at in kept]).table(widths)

    def table(self, widths: Sequence[int] = STANDARD, cards: slice = slice(None)) -> np.ndarray:
        """(card, value), without empty cards."""
        return self.rows([card for card in self.cards[cards] if card.strip()], widths)

    def rows(self, cards: list[str], widths: Sequence[int]) -> np.ndarray:
        layout = np.dtype([("", f"S{width}") for width in self._widened(widths)])
        try:  # all at once, if they are plain numbers in fixed columns
            cells = np.array(cards, f"S{layout.itemsize}").view(layout)
            columns = [np.char.strip(cells[name].astype(bytes)) for name in layout.names or ()]
            table = np.column_stack(
                [np.where(column == b"", b"0", column).astype(float) for column in columns]
            )
            if np.isfinite(table).all():
                return table
        except ValueError:
            pass
        return np.reshape(
            [list(map(self.value, self.cells(card, widths))) for card in cards], (-1, len(widths))
        )

    def groups(self, size: int) -> Iterator[Keyword]:
        """One keyword may hold several definitions of `size` cards, each under its own heading."""
        for first in range(0, len(self.cards), size + self.headed):
            cards = self.cards[first + self.headed : first + self.headed + size]
            if any(map(str.strip, cards)):
                yield replace(self, cards=cards, headed=False)

    def whole(self) -> Keyword:
        return replace(self, cards=self.cards[self.headed :], headed=False)

    def _widened(self, widths: Sequence[int]) -> list[int]:
        return [20 if self.widths == "long" else max(width, 10 * (self.widths == "i10")) for width in widths]


def read_keywords(sources: Sources, path: Path) -> list[Keyword]:
    keywords = list(_read(sources, path, (), "standard", ChainMap({}, {})))
    sources.require_all()
    return keywords


def _read(
    sources: Sources, path: Path, within: tuple[Path, ...], widths: str, parameters: ChainMap[str, float]
) -> Iterator[Keyword]:
    before, *chunks = f"\n{sources.read(path, within)}".split("\n*")
    line = before.count("\n")
    for chunk in chunks:
        heading, *lines = chunk.split("\n")
        name, options = re.findall(r"(\w*)(.*)", heading.upper())[0]
        marked = {"+": "long", "-": "standard", "%": "i10"}.get(options.strip()[:1], widths)
        bare = re.sub(r"_(TITLE|ID)$", "", name)
        if name.startswith("PART"):
            lines = _HYPERMESH_NAME.sub(r"\2\1", chunk).split("\n")[1:]
        cards = [card for card in lines if not card.startswith("$")]
        keyword = Keyword(bare, path, line + 1, cards, marked, parameters, headed=bare != name)
        line += chunk.count("\n") + 1
        if name == "END":
            return
        if bare == "KEYWORD":
            if found_format := re.search(r"(LONG|I10)\s*=\s*Y", options):
                widths = found_format[1].lower()
        elif name.startswith("INCLUDE_PATH"):
            sources.folders += [sources.folders[0] / card.strip().replace("\\", "/") for card in cards]
        elif name in ("INCLUDE", "INCLUDE_TRANSFORM"):
            # A long name goes on in the next card.
            joined = re.sub(r" \+ *\n", "", "\n".join(cards)).split("\n")
            for file in filter(str.strip, joined if name == "INCLUDE" else joined[:1]):
                if found := sources.find(file, path):
                    yield from _read(sources, found, (*within, path), widths, parameters.new_child())
            if name != "INCLUDE":
                yield replace(keyword, cards=joined[1:])
        elif name.startswith("PARAMETER") and "DUPLICATION" not in name:
            _set_parameters(keyword)
        else:
            yield keyword


def _set_parameters(keyword: Keyword) -> None:
    """As in LS-DYNA, a name keeps its first value, unless the later one is local."""
    formulas = "EXPRESSION" in keyword.name
    for card in re.sub(r"\n {10}", "", "\n".join(keyword.cards)).split("\n") if formulas else keyword.cards:
        cells = keyword.cells(card)
        if formulas:
            cells = card.split(",", 1) if "," in card[:11] else [cells[0], card[len(cells[0]) :]]
        for label, text in zip(cells[::2], cells[1::2], strict=True):
            kind, name = label.strip()[:1].upper(), label.strip()[1:].strip().upper()
            if kind in ("R", "I") and (name not in keyword.parameters or "LOCAL" in keyword.name):
                value = _evaluate(text, keyword) if formulas else keyword.value(text)
                keyword.parameters.maps[0 if "LOCAL" in keyword.name else -1][name] = (
                    math.trunc(value) if kind == "I" else value
                )


def _evaluate(formula: str, keyword: Keyword) -> float:
    def value(node: ast.AST) -> float:
        match node:
            case ast.Constant(int() | float() as constant):
                return constant
            case ast.Name(name):
                return {"PI": math.pi, **keyword.parameters}[name]
            case ast.UnaryOp(operation, operand):
                return _OPERATIONS[type(operation)](value(operand))
            case ast.BinOp(left, operation, right):
                one, other = value(left), value(right)
                whole = isinstance(operation, ast.Div) and isinstance(one, int) and isinstance(other, int)
                return (
                    math.trunc(one / other) if whole else _OPERATIONS[type(operation)](one, other)
                )  # as in Fortran
            case ast.Call(ast.Name(name), arguments):
                return _OPERATIONS[name](*map(value, arguments))
        raise ValueError

    try:
        return number(
            str(value(ast.parse(formula.replace("&", "").strip().upper(), mode="eval").body)), keyword.place
        )
    except SyntaxError, KeyError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError:
        raise InputError(
            f"{keyword.place}: `{formula.strip()[:60]}` cannot be worked out. Give it as a number."
        ) from None
