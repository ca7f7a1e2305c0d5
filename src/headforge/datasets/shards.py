"""One immutable HDF5 file of samples.

HDF5 leaves a file's first bytes to its writer. There a shard states its name, its length and its
checksum, so that a cut or misplaced file is found without opening it. Each sample is a chunk with
a checksum of its own, which is tested on every read. The shapes, types and places of the arrays have one too.
"""

import hashlib
import io
import json
import os
from pathlib import Path

import h5py
import numpy as np

from headforge.datasets.rows import StoredField
from headforge.files import content_key, write_atomically

_HEADER_BYTES = 512
_SMALLEST_CHUNK_BYTES = 4096


def write_shard(path: Path, fields: dict[str, np.ndarray], key: str | None = None) -> None:
    """Write one shard. `key` says which samples it holds, as `Description.shard_keys` gives it.

    If several write it at once, the first one's stays: another type of CPU may round differently.
    """
    # Built in memory: HDF5 does not recover from a full disk, but a plain write does.
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", userblock_size=_HEADER_BYTES) as shard:
        for name, values in fields.items():
            rows = min(len(values), max(1, _SMALLEST_CHUNK_BYTES // max(values[0].nbytes, 1)))
            chunk = (rows, *values.shape[1:]) if values.size else None
            shard.create_dataset(name, data=values, chunks=chunk, fletcher32=bool(chunk), track_times=False)
    with h5py.File(buffer) as shard:
        layout = _layout_key(StoredField.find_all(path, shard))
    body = buffer.getbuffer()[_HEADER_BYTES:]
    header = {
        "name": _name(path),
        "bytes": len(body),
        "sha256": hashlib.sha256(body).hexdigest(),
        "layout": layout,
    }
    if key:
        header["samples"] = key
    discard_if_damaged(path, key)
    write_atomically(path, [json.dumps(header).encode().ljust(_HEADER_BYTES), body], first_wins=True)


def discard_if_damaged(path: Path, key: str | None) -> None:
    if path.exists() and shard_fault(path, key, checksum=True):
        path.unlink(missing_ok=True)


def find_fields(path: Path) -> dict[str, StoredField]:
    """Where a shard's arrays lie. Raises OSError if HDF5's own structures, which say so, are damaged."""
    with h5py.File(path) as shard:
        fields = StoredField.find_all(path, shard)
    with path.open("rb", buffering=0) as stream:
        stated = json.loads(stream.read(_HEADER_BYTES)).get("layout")
    # Only a shard that states no layout, or another, has to be read whole.
    if stated != _layout_key(fields) and (fault := shard_fault(path, checksum=True)):
        raise OSError(f"{path} {fault}")
    return fields


def _layout_key(fields: dict[str, StoredField]) -> str:
    return content_key(
        {name: [one.shape, one.dtype.str, one.chunk_rows, one.offsets] for name, one in fields.items()}
    )


def read_shard(path: Path) -> dict[str, np.ndarray]:
    with h5py.File(path) as shard:
        return {name: values[:] for name, values in shard.items()}


def shard_fault(path: Path, key: str | None = None, *, checksum: bool = False) -> str | None:
    """What is wrong with a shard of the samples `key`, if anything. Only `checksum` reads it all."""
    if not path.is_file():
        return "is missing"
    with path.open("rb", buffering=0) as stream:
        try:
            header = json.loads(stream.read(_HEADER_BYTES))
            name, length, sha256 = header["name"], header["bytes"], header["sha256"]
        except ValueError, KeyError, TypeError:
            return "is truncated or damaged"
        if os.fstat(stream.fileno()).st_size != _HEADER_BYTES + length:
            return "is truncated or damaged"
        if name != _name(path):
            return f"is a copy of {name}"
        if key and header.get("samples", key) != key:
            return "holds other samples"
        if checksum and hashlib.file_digest(stream, "sha256").hexdigest() != sha256:
            return "fails its checksum"
    return None


def _name(path: Path) -> str:
    return "/".join(path.parts[-2:])
