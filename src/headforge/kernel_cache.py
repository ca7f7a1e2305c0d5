"""The disk cache of compiled kernels.

numba ties a cached kernel to the one file that defines it. But a kernel also compiles in the helpers and
constants that it imports, so here it is tied to every headforge module that its own imports, however
indirectly. Otherwise an edit or a `git pull` would leave the old physics running.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

from headforge.files import source_key


class KernelCache(FunctionCache):
    """numba's cache of one function, in files that are named after all the source that it can compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._source_hash = source_key(Path(function.__code__.co_filename).absolute())
        # The hash is in the names, since numba writes a new index before it replaces the old machine code.
        name = f"{self._impl.filename_base}.{self._source_hash}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._source_hash)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store newly compiled code, and delete what was compiled from other source."""
        super().save_overload(signature, compiled)
        for path in Path(self.cache_path).glob(f"{self._impl.filename_base}.*nb[ic]"):
            if self._source_hash not in path.name:
                path.unlink(missing_ok=True)
