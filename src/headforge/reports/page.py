"""One HTML file that needs nothing beside it."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader

from headforge.files import write_atomically
from headforge.outputs import shown_inputs


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    pngs: Sequence[bytes] = ()
    tables: Sequence[Table] = ()
    gifs: Sequence[bytes] = ()


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    """Write a report. It ends with the inputs of the job that is running, if one has claimed an output."""
    if inputs := shown_inputs():
        rows = [[name, _as_text(value)] for name, value in inputs.items() if value is not None]
        sections = [*sections, Section("Inputs", tables=[Table(["input", "value"], rows)])]
    environment = Environment(loader=PackageLoader("headforge.reports", "."), autoescape=True)
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    page = environment.get_template("page.html").render(title=title, sections=sections)
    write_atomically(path, page.encode(errors="backslashreplace"))  # a file's name need not be valid UTF-8


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
