"""Reading samples straight from a shard's bytes.

h5py finds the chunks once. After that a read holds no lock and no open file, so threads and forked
loader workers can share a dataset. Each chunk is still tested against its HDF5 checksum.
"""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from headforge.compiled import kernel

_CHECKSUM_BYTES = 4
_BLOCK_WORDS = 256  # a block's weighted sum fits 32 bits


@dataclass(frozen=True)
class StoredField:
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    chunk_rows: int
    offsets: np.ndarray  # of each chunk, in the file

    @classmethod
    def find_all(cls, path: Path, shard: h5py.File) -> dict[str, StoredField]:
        """Where each array of the open `shard` lies in its file, which is or will be at `path`."""
        fields = {}
        for name, field in shard.items():
            chunks: list = []
            if field.chunks:
                field.id.chunk_iter(chunks.append)
            offsets = np.array([chunk.byte_offset for chunk in sorted(chunks)], np.int64)
            fields[name] = cls(path, field.shape, field.dtype, (field.chunks or field.shape)[0], offsets)
        return fields

    def read(self, start: int, stop: int) -> np.ndarray:
        """Raises OSError for a chunk that fails its checksum."""
        first, end = start // self.chunk_rows, -(-stop // self.chunk_rows)
        values = np.empty(((end - first) * self.chunk_rows, *self.shape[1:]), self.dtype)
        chunks = values.reshape(end - first, values.size // (end - first)).view(np.uint8)
        with self.path.open("rb", buffering=0) as stream:
            for chunk, offset in zip(chunks, self.offsets[first:end], strict=False):
                stream.seek(offset)
                stream.readinto(chunk)
                stated = stream.read(_CHECKSUM_BYTES)
                halves = int.from_bytes(stated[:2], "little"), int.from_bytes(stated[2:], "little")
                if fletcher_sums(chunk) != (halves[0] % 65535, halves[1] % 65535):
                    raise OSError(f"{self.path} fails its checksum")
        return values[start - first * self.chunk_rows :][: stop - start]


@kernel
def fletcher_sums(content: np.ndarray) -> tuple[int, int]:
    """Fletcher-32's two sums over big-endian words. Modulo 65535, swapping bytes multiplies by 256."""
    words, plain, running = content[: len(content) // 2 * 2].view(np.uint16), 0, 0
    for first in range(0, len(words), _BLOCK_WORDS):
        block, total, weighted = words[first : first + _BLOCK_WORDS], np.uint32(0), np.uint32(0)
        for index in range(len(block)):
            total = np.uint32(total + block[index])
            weighted = np.uint32(weighted + np.uint32(np.uint32(index) * block[index]))
        plain += int(total)
        running = (running + len(block) * plain - int(weighted)) % 65535
    if len(content) % 2:
        plain += int(content[-1])
        running += plain
    return 256 * plain % 65535, 256 * running % 65535
