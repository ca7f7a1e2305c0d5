"""Whether this machine can run the GPU's kernels."""

from importlib.util import find_spec

import numba

from headforge.errors import InputError, import_extra, install_command


def require_gpu() -> None:
    """Check for numba's CUDA target and for a GPU. Call this before importing the kernels.

    Raises
    ------
    InputError
        If either is missing. The message says which.
    """
    if getattr(numba.config, "ENABLE_CUDASIM", False):  # numba's simulator needs neither
        return
    # numba has an older target of its own under the same import name, which it no longer develops.
    if find_spec("numba_cuda") is None:
        raise InputError(f"The GPU solver needs the package numba-cuda. Run {install_command('cuda')}.")
    cuda = import_extra("numba.cuda", extra="cuda")
    if not cuda.is_available():
        raise InputError(
            "The GPU solver finds no NVIDIA GPU, or no CUDA compiler. Check that `nvidia-smi` lists a GPU, "
            f"and run {install_command('cuda')}."
        )
