"""MATLAB files."""

import warnings
import zlib
from pathlib import Path
from typing import Any

from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque, MatReadError

from headforge.errors import InputError
from headforge.files import require_small

MAX_MATLAB_BYTES = 2_000_000_000


def read_matlab(path: Path) -> dict[str, Any]:
    """Its variables, with structs as dicts and struct or cell arrays as lists."""
    require_small(path, MAX_MATLAB_BYTES, "Split it.")
    try:
        with warnings.catch_warnings(action="ignore"):
            variables = loadmat(path, simplify_cells=True)
    except NotImplementedError:
        raise InputError(f"{path} is in MATLAB's format 7.3. Save it again with save(..., '-v7').") from None
    except MatReadError, ValueError, TypeError, OSError, IndexError, zlib.error:
        raise InputError(f"{path} is no MATLAB file, or is damaged. Save it again.") from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def require_no_objects(path: Path, variables: dict[str, Any]) -> None:
    """For when the wanted data was not found: it may be inside an object."""
    for name, value in variables.items():
        if isinstance(value, MatlabOpaque):
            raise InputError(
                f"{path}: `{name}` is a MATLAB object, such as a table, which only MATLAB can decode. "
                f"There, save it with writetable({name}, 'impact.csv'), "
                f"or as a struct with table2struct({name}, 'ToScalar', true)."
            )
