"""The columns of a table of cases: which are read, and as what. No message quotes a cell."""

import re
from collections.abc import Callable, Mapping
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.files import SHIPPED
from headforge.formats.cells import as_number, is_missing
from headforge.formats.tables import find_headers
from headforge.studies.assault.fields import INJURIES
from headforge.studies.assault.scenes.recipe import BOUNDS

MAX_CASES = 10_000
TEMPLATE = SHIPPED / "scenes/assault_cases.csv"
_NAMES = (
    *BOUNDS,
    "case",
    "impactor",
    "site",
    "severity",
    "surface",
    "victim_sex",
    "offender_sex",
    *INJURIES,
)
_SYNONYMS = {
    "hemorrhage": "haemorrhage",
    "gender": "sex",
    "velocity": "speed",
    "assailant": "offender",
    "degrees": "deg",
    "years": "",
}
_IDENTIFIER = re.compile(r"(case)?(id|no|nr|number|ref|reference)?")
_VAGUE_WORDS = {"m", "s", "kg", "cm", "deg", "of", "victim", "offender", "skull", "loss", "case"}
_ALIKE = 0.85


class CaseColumns:
    def __init__(self, path: Path) -> None:
        found = find_headers(path, lambda row: ["impactor"] in map(_words, row) and len(row) > 2)
        if len(found) != 1:
            raise InputError(
                f"{path} needs one row of headings with `impactor` among them, and has {len(found)}. "
                f"See {TEMPLATE}."
            )
        (sheet, index), self.path = found[0], path
        headings, self._rows = sheet.rows[index][1], sheet.rows[index + 1 :]
        if not 0 < len(self._rows) <= MAX_CASES:
            raise InputError(f"{path} has {len(self._rows):,} cases. It may have 1 to {MAX_CASES:,}.")
        sheet.require_aligned(index, self._rows, notes_beside=False)
        self.places = self._match(headings)
        self.ignored = [
            column + 1
            for column, heading in enumerate(headings)
            if heading and column not in self.places.values()
        ]

    def _match(self, headings: list[str]) -> dict[str, int]:
        """A column that may be meant as a missing one is refused, rather than passed over as notes."""
        known, places, others = {"".join(_words(name)): name for name in _NAMES}, dict[str, int](), {}
        for column, words in enumerate(map(_words, headings)):
            if not (
                name := "case"
                if words and _IDENTIFIER.fullmatch("".join(words))
                else known.get("".join(words))
            ):
                others[column] = words
            elif places.setdefault(name, column) != column:
                raise InputError(
                    f"{self.path}: columns {places[name] + 1} and {column + 1} are both `{name}`. Keep one."
                )
        for column, words in others.items():
            named = {name: _words(name) for name in _NAMES if name not in places}
            people = {"victim", "offender"} & set(words)
            likeness = {
                name: SequenceMatcher(None, "".join(words), "".join(own)).ratio()
                + bool(set(words) & set(own) - _VAGUE_WORDS)
                for name, own in named.items()
                if people <= set(own) and ("fall" in words or "fall" not in own or "height" not in words)
            }
            if likeness and likeness[meant := max(likeness, key=likeness.__getitem__)] > _ALIKE:
                raise InputError(
                    f"{self.path}: column {column + 1} looks like `{meant}`. Give it that heading, "
                    "and any unit in it; or else a heading unlike it."
                )
        return places

    def words(self, name: str) -> list[str]:
        """Empty where unknown. `none` is not: it may mean no."""
        column = self.places.get(name)
        cells = (
            row[column].lower() if column is not None and column < len(row) else "" for _, row in self._rows
        )
        return [
            "" if (is_missing(cell) and cell != "none") or cell in ("unknown", "?", "-") else cell
            for cell in cells
        ]

    def read[Meaning](
        self, name: str, meaning: Callable[[str], Meaning], expected: str
    ) -> list[Meaning | None]:
        values = []
        for (line, _), word in zip(self._rows, self.words(name), strict=True):
            try:
                values.append(meaning(word) if word else None)
            except InputError, KeyError, ValueError:
                raise InputError(f"{self.path}, line {line}: `{name}` must be {expected}.") from None
        return values

    def coded(self, name: str, codes: Mapping[str, float]) -> np.ndarray:
        return np.array(
            self.read(name, lambda word: codes[re.sub(r"[.,]0+$", "", word)], f"one of {', '.join(codes)}"),
            float,
        )

    def numbers(self, name: str, default: float | np.ndarray = np.nan) -> np.ndarray:
        (low, high), values = BOUNDS[name], np.array(self.read(name, as_number, "a number"), float)
        grouped = np.array([bool(re.fullmatch(r"[1-9]\d?,\d{3}", word)) for word in self.words(name)])
        self.refuse(
            grouped & (1000 * values <= high),
            f"`{name}` has a comma that may mark thousands. Write it without",
        )
        self.refuse((values < low) | (values > high), f"`{name}` must be from {low:g} to {high:g}")
        return np.where(np.isnan(values), default, values)

    def refuse(self, rows: np.ndarray, why: str) -> None:
        if rows.any():
            raise InputError(f"{self.path}, line {self._rows[rows.argmax()][0]}: {why}.")


def _words(heading: str) -> list[str]:
    words = re.findall(
        r"[^\W_]+",
        re.sub("['’]s", "", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).lower().replace("°", " deg")),
    )
    return [word for word in (_SYNONYMS.get(word, word) for word in words) if word]
