"""The disk cache of compiled kernels.

numba ties a cached kernel to the one file that defines it. But a kernel also compiles in the helpers and
constants that it imports, so here it is tied to every headforge module that its own imports, however
indirectly. Otherwise an edit or a `git pull` would leave the old physics running.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^\s*(?:from|import) headforge([\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


class KernelCache(FunctionCache):
    """numba's cache of one function, in files that are named after all the source that it can compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._source_hash = _source_hash(Path(function.__code__.co_filename))
        # The hash is in the names, since numba writes a new index before it replaces the old machine code.
        name = f"{self._impl.filename_base}.{self._source_hash}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._source_hash)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store newly compiled code, and delete what was compiled from other source."""
        super().save_overload(signature, compiled)
        for path in Path(self.cache_path).glob(f"{self._impl.filename_base}.*nb[ic]"):
            if self._source_hash not in path.name:
                path.unlink(missing_ok=True)


@cache
def _source_hash(module: Path) -> str:
    hashes: dict[Path, str] = {}
    waiting = [module]
    while waiting:
        source = waiting.pop()
        if source not in hashes:
            hashes[source], imported = _read_module(source)
            waiting += imported
    return hashlib.sha256("".join(sorted(hashes.values())).encode()).hexdigest()[:16]


@cache
def _read_module(source: Path) -> tuple[str, list[Path]]:
    """The hash of a module's text, and the files of the headforge modules that it imports."""
    content = source.read_bytes()
    candidates = []
    for module, names in _IMPORT.findall(content.decode()):
        home = _PACKAGE.joinpath(*module.split("."))
        if home.is_dir():
            candidates += [home / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
        else:
            candidates.append(home.with_suffix(".py"))
    return hashlib.sha256(content).hexdigest(), list(filter(Path.is_file, candidates))
