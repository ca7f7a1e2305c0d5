"""LS-DYNA's node histories: the text file `nodout`, and the binary `binout`. Neither states its units."""

import mmap
import posixpath
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.decks.text import number

_CHANGE_FOLDER, _DATA = 2, 3
_TYPES = dict(enumerate(("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"), 1))
_STEP = re.compile(r"at time\s*(\S+?)\s*\)\s+nodal point\s+x-disp[^\n]*\n((?:[ \d]{9}\d[^\n]*\n)+)")


@dataclass(frozen=True)
class NodeHistory:
    node: int
    times: np.ndarray
    accelerations: np.ndarray  # (sample, 3)


def is_history(path: Path) -> bool:
    return bool(re.search("nodout|binout", path.name.lower())) and path.suffix.lower() not in (
        ".csv",
        ".tsv",
        ".xlsx",
    )


def read_history(path: Path, node: int | None) -> NodeHistory:
    """`node` may be left out if the file has only one."""
    read = _binout_steps if "binout" in path.name.lower() else _nodout_steps
    rows = []
    for time, ids, accelerations in read(path):
        if node is None and len(ids) == 1:
            node = int(ids[0])
        if node not in ids:
            listed = ", ".join(map(str, ids[:12])) + ", ..." * (len(ids) > 12)
            raise InputError(f"{path} holds the nodes {listed}. Choose the headform's with --node.")
        rows.append([time, *accelerations(list(ids).index(node))])
    if node is None or not rows:
        raise InputError(
            f"{path} has no node output. Add *DATABASE_NODOUT and *DATABASE_HISTORY_NODE, and run again."
        )
    return NodeHistory(node, np.array(rows)[:, 0], np.array(rows)[:, 1:])


def _nodout_steps(path: Path) -> Iterator[tuple]:
    steps = list(_STEP.finditer(text := path.read_text("latin-1")))
    if len(steps) < text.count("x-disp", 0, steps[-1].end() if steps else 0):
        raise InputError(f"{path} has a time step whose lines are damaged. Copy it again.")
    for step in steps:
        lines, place = step[2].splitlines(), f"{path}, at time {step[1]}"

        def accelerations(index: int, lines: list[str] = lines, place: str = place) -> list[float]:
            return [number(lines[index][at : at + 12].strip() or "nothing", place) for at in (82, 94, 106)]

        yield number(step[1], place), [int(line[:10]) for line in lines], accelerations


def _binout_steps(path: Path) -> Iterator[tuple]:
    folders: dict[str, dict[str, np.ndarray]] = {}
    try:
        for folder, name, values in _variables(path):
            folders.setdefault(folder, {})[name] = values
    except struct.error, ValueError, KeyError, IndexError:
        raise InputError(f"{path} is no binout file, or is damaged. Copy it again, or give nodout.") from None
    ids = folders.get("/nodout/metadata", {}).get("ids", np.zeros(0))
    for step in folders.values():
        if len(
            columns := [step[name] for axis in "xyz" if (name := f"{axis}_acceleration") in step]
        ) == 3 and len(ids):
            if len(step.get("time", ())) != 1 or {len(column) for column in columns} != {len(ids)}:
                raise InputError(f"{path} has a time step that is damaged. Copy it again, or give nodout.")
            yield step["time"][0], ids, lambda index, columns=columns: [column[index] for column in columns]


def _variables(path: Path) -> Iterator[tuple[str, str, np.ndarray]]:
    """Those that we need under /nodout. The file is a run of records: length, command and content."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at, length_bytes, _, command_bytes, type_bytes, little = content[:6]
        order, folder, sizes = "<" if little else ">", "/", {1: "B", 2: "H", 4: "I", 8: "Q"}
        heading = struct.Struct(order + sizes[length_bytes] + sizes[command_bytes])
        named = struct.Struct(f"{order}{sizes[type_bytes]}B")
        while at < len(content):
            length, command = heading.unpack_from(content, at)
            start, at = at + heading.size, at + length
            if not start <= at <= len(content):
                raise ValueError
            if command == _CHANGE_FOLDER:
                folder = posixpath.normpath(posixpath.join(folder, content[start:at].decode("latin-1")))
            elif command == _DATA and folder.startswith("/nodout/"):
                kind, name_bytes = named.unpack_from(content, start)
                start += named.size + name_bytes
                if re.fullmatch(
                    "ids|time|[xyz]_acceleration",
                    name := content[start - name_bytes : start].decode("latin-1"),
                ):
                    yield folder, name, np.frombuffer(content[start:at], order + _TYPES[kind])
