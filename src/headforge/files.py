"""Writing files safely, hashing them, and finding the ones that ship with headforge."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, ValidationError

from headforge.errors import InputError

PACKAGE = Path(__file__).parent
# A wheel carries the checkout's top-level folders inside the package.
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]
PARTIAL_SUFFIX = ".partial"
_IMPORT = re.compile(r"^\s*(?:from|import) headforge([\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)
PathLike = str | Path


def as_path(path: PathLike) -> Path:
    """A path that a user gave, in which `~` is their home."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for a file named `~$table.xlsx`)


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else as_path(path)


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return [as_path(paths)] if isinstance(paths, str | os.PathLike) else list(map(as_path, paths))


def write_atomically(
    path: Path, content: bytes | Iterable[bytes | memoryview], *, first_wins: bool = False
) -> None:
    """Make `path` hold all of `content` or stay as it was, whatever kills the writer.

    With `first_wins`, a file that another writer has put there is kept.
    """
    with replacing(path, first_wins=first_wins) as stream:
        stream.writelines([content] if isinstance(content, bytes) else content)


@contextmanager
def replacing(path: Path, *, first_wins: bool = False) -> Iterator[BinaryIO]:
    """`write_atomically` as a stream, which takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if first_wins:
            with suppress(OSError):  # not every file system has links
                path.hardlink_to(partial)
        if not (first_wins and path.exists()):
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path, *, finished_only: bool = False) -> None:
    """Delete what killed writers left in `folder`. `finished_only` is safe beside `first_wins` ones."""
    for partial in folder.glob(f".*.*{PARTIAL_SUFFIX}"):
        if not finished_only or partial.with_name(Path(partial.stem).stem[1:]).exists():
            partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any, *, first_wins: bool = False) -> None:
    content = json.dumps(value, indent=1, allow_nan=False).encode() + b"\n"
    write_atomically(path, content, first_wins=first_wins)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it or make it again.") from None


def require_small(path: Path, most_bytes: int, cure: str) -> None:
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is over {most_bytes:,} bytes. {cure}")


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def content_key(value: Any) -> str:
    """A short name for a JSON value, equal for equal values. It may hold arrays and dataclasses too."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_as_json).encode()).hexdigest()[:16]


def _as_json(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]


@cache
def source_key(*modules: PathLike) -> str:
    """A key of these source files, and of every headforge module that they import, however indirectly.

    A relative path starts at the package. Any edit changes the key, even to a comment.
    """
    hashes: dict[Path, str] = {}
    waiting = [PACKAGE / module for module in modules]
    while waiting:
        source = waiting.pop()
        if source not in hashes:
            hashes[source], imported = _read_module(source)
            waiting += imported
    return content_key(sorted(hashes.values()))


@cache
def _read_module(source: Path) -> tuple[str, list[Path]]:
    """The hash of a module's text, and the files of the headforge modules that it imports."""
    content = source.read_bytes()
    candidates = []
    for module, names in _IMPORT.findall(content.decode()):
        home = PACKAGE.joinpath(*module.split("."))
        if home.is_dir():
            candidates += [home / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
        else:
            candidates.append(home.with_suffix(".py"))
    return hashlib.sha256(content).hexdigest(), list(filter(Path.is_file, candidates))


def natural_order(path: Path) -> list[int | str]:
    """A sort key that puts frame2 before frame10."""
    pieces = re.split(r"(\d+)", path.as_posix().lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def read_record[Record: BaseModel](path: Path, schema: type[Record], newest_format: int) -> Record:
    """A JSON file of ours that states its `format_version`."""
    values = read_json(path)
    if isinstance(values, dict) and str(values.get("format_version")) not in map(
        str, range(newest_format + 1)
    ):
        raise InputError(f"{path} has format {values.get('format_version')}. Upgrade headforge.")
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged at `{place}`. Restore it or make it again.") from None
