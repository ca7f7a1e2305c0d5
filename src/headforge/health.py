"""`headforge doctor`: what is installed, and the command that mends what is not."""

import platform
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from headforge.errors import InputError, install_command


def doctor() -> dict[str, Any]:
    """`healthy` is whether all that is required works. An optional part has a `cure` if it does not."""
    reinstall = "Run `make install` in the checkout."
    checks: list[tuple[str, bool, Callable[[], str], str]] = [
        ("python", True, platform.python_version, ""),
        (
            "numerics",
            True,
            partial(_versions, "numpy", "scipy", "numba", "h5py", "cv2", "trimesh"),
            reinstall,
        ),
        ("torch", True, partial(_versions, "torch", "torchvision"), reinstall),
        ("trees", True, partial(_versions, "sklearn", "xgboost"), reinstall),
        ("embedded heads", True, _embedded_heads, reinstall),
        (
            "gpu",
            False,
            _gpu,
            "Training uses the CPU. For a GPU, install its driver and a CUDA build of torch.",
        ),
        (
            "kernel cache",
            False,
            _kernel_cache,
            "Every command compiles anew. Set NUMBA_CACHE_DIR to a folder that only you can write to.",
        ),
        ("blender", False, _blender, ""),
        ("open3d", False, partial(_versions, "open3d"), f"For Headspace, run {install_command('scans')}."),
        (
            "onnx",
            False,
            partial(_versions, "onnxruntime", "onnxscript"),
            f"To export models, run {install_command('onnx')}.",
        ),
    ]

    def examine(entry: tuple[str, bool, Callable[[], str], str]) -> tuple[str, dict[str, Any]]:
        name, required, check, cure = entry
        try:
            return name, {"ok": True, "required": required, "found": check()}
        except InputError as error:
            return name, {"ok": False, "required": required, "found": str(error), "cure": cure}

    with ThreadPoolExecutor(4) as pool:
        parts = dict(pool.map(examine, checks))
    return {"healthy": all(part["ok"] or not part["required"] for part in parts.values()), "parts": parts}


def _ask_python(code: str, python: str = sys.executable) -> str:
    """In a process of its own, since a broken library may crash the one that imports it."""
    done = subprocess.run([python, "-P", "-c", code], capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(
            done.stderr.strip().rpartition("\n")[2] or f"It crashes with code {done.returncode}."
        )
    return done.stdout.strip().rpartition("\n")[2]


def _versions(*modules: str) -> str:
    return _ask_python(f"print(*(m + ' ' + __import__(m).__version__ for m in {modules!r}), sep=', ')")


def _gpu() -> str:
    return _ask_python(
        "import sys, torch\n"
        "from headforge import InputError\n"
        "from headforge.learning.devices import find_device\n"
        "if not torch.cuda.is_available():\n"
        "    sys.exit('None.')\n"
        "try:\n"
        "    print(torch.cuda.get_device_name(find_device('cuda')))\n"
        "except InputError as error:\n"
        "    sys.exit(str(error).removeprefix('--device cuda: '))\n"
    )


def _embedded_heads() -> str:
    from headforge.assets.manifest import locate

    return f"{locate('embedded').name} and {locate('anatomy').name} match their checksums"


def _kernel_cache() -> str:
    return _ask_python(
        "import sys\n"
        "from headforge.datasets.rows import fletcher_sums\n"
        "if not fletcher_sums.stats.cache_path:\n"
        "    sys.exit('Neither the installation nor the home folder is writable.')\n"
        "print('writable')\n"
    )


def _blender() -> str:
    from headforge.physics.render.blender import find_blender

    blender = find_blender()
    if not blender.is_wheel:
        return f"{blender.version} at {blender.launcher[0]}"
    try:
        return "bpy " + _ask_python("import bpy; print(bpy.app.version_string)", blender.launcher[0])
    except InputError as error:
        libraries = "libx11-6 libxi6 libxrender1 libxfixes3 libxkbcommon0 libsm6 libgl1"
        raise InputError(f"{error}. On Debian, run `apt-get install {libraries}`.") from None
