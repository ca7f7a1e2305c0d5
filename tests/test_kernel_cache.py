"""Compiled kernels follow all the source that they compile, wherever headforge is installed."""

import os
import shutil
import subprocess
import sys

import pytest

from headforge.files import PACKAGE

FILES = {
    "kernels/constant.py": "FACTOR = 2.0\n",
    "kernels/helper.py": (
        "from headforge.compiled import inlined\n"
        "from headforge.kernels import constant\n"
        "@inlined\n"
        "def scaled(x):\n"
        "    return constant.FACTOR * x\n"
    ),
    "physics/outer.py": (
        "from headforge.compiled import kernel\n"
        "from headforge.kernels.helper import (\n"
        "    scaled,\n"
        ")\n"
        "@kernel\n"
        "def outer(x):\n"
        "    return scaled(x) + 1\n"
    ),
}
CALL = "from headforge.physics.outer import outer; print(outer(1.0), len(outer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    home = shutil.copytree(
        PACKAGE, tmp_path / "src/headforge", ignore=shutil.ignore_patterns("__pycache__", "data")
    )
    for name, text in FILES.items():
        (home / name).write_text(text)
    return home


def python(package, *arguments, **variables):
    environment = {
        name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    environment |= {"PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True).strip()


def test_a_kernel_is_compiled_again_when_anything_that_it_imports_changes(package):
    assert python(package, "-c", CALL) == "3.0 0"
    (package / "cli/main.py").write_text("# unrelated\n")
    assert python(package, "-c", CALL) == "3.0 1"
    (package / "kernels/constant.py").write_text("FACTOR = 5.0\n")
    assert python(package, "-c", CALL) == "6.0 0"
    assert len(list(package.glob("physics/__pycache__/outer.*.nbc"))) == 1


def test_everything_runs_where_no_cache_can_be_written(package, dataset):
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    home = str(package / "__init__.py")
    assert python(package, "-c", CALL, HOME=home) == "3.0 0"
    assert "intact: True" in python(package, "-m", "headforge", "inspect", dataset, HOME=home)
    check = "import pytest, headforge.health as h; pytest.raises(h.InputError, h._kernel_cache)"
    python(package, "-c", check, HOME=home)
