"""Writing files safely, hashing them, and finding the ones that ship with headforge."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, ValidationError

from headforge.errors import InputError

PACKAGE = Path(__file__).parent
# A wheel carries the checkout's top-level folders inside the package.
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]
_PARTIAL = ".partial"
_SHARED_IMPORT = re.compile(
    r"from headforge\.((?:assets|formats|geometry|kernels|measures|physics)[\w.]*) import (\([^)]*|.*)"
)
PathLike = str | Path


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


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
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}{_PARTIAL}")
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
    for partial in folder.glob(f".*.*{_PARTIAL}"):
        if not finished_only or partial.with_name(Path(partial.stem).stem[1:]).exists():
            partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=1, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it or make it again.") from None


def require_empty(folder: Path, *, but: tuple[str, ...] = ()) -> None:
    """Refuse an output folder that holds other work than the names in `but`."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose a folder for the output.")
    for entry in folder.glob("*"):
        if entry.name not in but and entry.suffix != _PARTIAL:
            raise InputError(f"{folder} holds other work ({entry.name}). Choose another folder.")


def require_small(path: Path, most_bytes: int, cure: str) -> None:
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is over {most_bytes:,} bytes. {cure}")


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def content_key(value: Any) -> str:
    """A short name for a JSON value, equal for equal values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def source_key(*patterns: str) -> str:
    """A key for these files of the package, and the shared code that they import, however indirectly.

    So changed code never serves stale data.
    """
    waiting, texts = [source for pattern in patterns for source in PACKAGE.glob(pattern)], {}
    while waiting:
        if (source := waiting.pop()) not in texts:
            texts[source] = source.read_text("utf-8")
            for module, names in _SHARED_IMPORT.findall(texts[source]):
                home = PACKAGE.joinpath(*module.split("."))
                files = [home / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
                waiting += filter(Path.is_file, [home.with_suffix(".py"), *files])
    return content_key([texts[source] for source in sorted(texts)])


def natural_order(path: Path) -> list[int | str]:
    """A sort key that puts frame2 before frame10."""
    pieces = re.split(r"(\d+)", path.as_posix().lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def claim_export(folder: Path, note: Path, source: str) -> None:
    """A command may be run again into its own folder, whose `note` names its source, and into no other."""
    if not (note.is_file() and read_json(note).get("source") == source):
        require_empty(folder)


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
