"""One immutable HDF5 file of samples.

HDF5 leaves a file's first bytes to its writer. There a shard states its name, its length and its
checksum, so that a cut or misplaced file is found without opening it. Each sample is a chunk with
a checksum of its own, which HDF5 tests on every read.
"""

import hashlib
import io
import json
import os
from pathlib import Path

import h5py
import numpy as np

from headforge.files import write_atomically

_HEADER_BYTES = 512
_SMALLEST_CHUNK_BYTES = 4096


def write_shard(path: Path, fields: dict[str, np.ndarray]) -> None:
    """If several write it at once, the first one's stays: another type of CPU may round differently."""
    # Built in memory: HDF5 does not recover from a full disk, but a plain write does.
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", userblock_size=_HEADER_BYTES) as shard:
        for name, values in fields.items():
            rows = min(len(values), max(1, _SMALLEST_CHUNK_BYTES // max(values[0].nbytes, 1)))
            chunk = (rows, *values.shape[1:]) if values.size else None
            shard.create_dataset(name, data=values, chunks=chunk, fletcher32=bool(chunk), track_times=False)
    body = buffer.getbuffer()[_HEADER_BYTES:]
    header = {"name": _name(path), "bytes": len(body), "sha256": hashlib.sha256(body).hexdigest()}
    discard_if_damaged(path)
    write_atomically(path, [json.dumps(header).encode().ljust(_HEADER_BYTES), body], first_wins=True)


def discard_if_damaged(path: Path) -> None:
    if path.exists() and shard_fault(path, checksum=True):
        path.unlink(missing_ok=True)


def read_shard(path: Path) -> dict[str, np.ndarray]:
    with h5py.File(path) as shard:
        return {name: values[:] for name, values in shard.items()}


def shard_fault(path: Path, *, checksum: bool = False) -> str | None:
    """What is wrong with a shard, if anything. Only `checksum` reads it all."""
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
        if checksum and hashlib.file_digest(stream, "sha256").hexdigest() != sha256:
            return "fails its checksum"
    return None


def _name(path: Path) -> str:
    return "/".join(path.parts[-2:])
