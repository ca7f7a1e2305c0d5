"""Finding a Blender to run scripts in: the program, or a Python that has the bpy wheel."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib import util
from pathlib import Path

from headforge.errors import InputError

HOW_TO_INSTALL = (
    "Put `blender` on the PATH, set HEADFORGE_BLENDER to it or to a Python that has the bpy wheel, "
    "or run `make install EXTRAS=blender` in the headforge checkout."
)
# A bpy wheel fits only its Blender's own Python, so `make` gives it an environment inside ours.
_WHEEL_PYTHON = Path(sys.prefix, "bpy", "bin", "python")


@dataclass(frozen=True)
class Blender:
    """A Blender's version, and the start of a command that runs a script in it."""

    version: str
    launcher: tuple[str, ...]
    is_wheel: bool

    def command(self, script: Path, *arguments: str) -> list[str]:
        """What runs `script`, which finds the `arguments` after a `--`."""
        return [*self.launcher, str(script), "--", *arguments]


def find_blender() -> Blender:
    """HEADFORGE_BLENDER, else the installed bpy wheel, else `blender` on the PATH.

    The variable names the program, or a Python that has the wheel, or is `bpy` for the installed wheel.
    """
    name = os.environ.get("HEADFORGE_BLENDER") or ("bpy" if wheel_python() else "blender")
    return _probe((name == "bpy" and wheel_python()) or name)


def wheel_python() -> str | None:
    """The Python of this installation that has the bpy wheel, if there is one."""
    return sys.executable if util.find_spec("bpy") else shutil.which(_WHEEL_PYTHON)


@cache
def _probe(name: str) -> Blender:
    program = shutil.which(name)
    if program is None:
        raise InputError(f"Cycles needs Blender, and `{name}` was not found. {HOW_TO_INSTALL}")
    answer = _output(program, "--version")
    if answer.startswith("Python"):
        version = _output(program, "-c", "from importlib.metadata import version; print(version('bpy'))")
        if not version:
            raise InputError(f"{program} has no bpy wheel. {HOW_TO_INSTALL}")
        # -P keeps the script's own folder off the import path.
        return Blender(version, (program, "-P"), is_wheel=True)
    match = re.search(r"Blender (\d[\d.]*)", answer)
    if match is None:
        raise InputError(f"{program} does not answer as Blender does. {HOW_TO_INSTALL}")
    # Without the exit code, Blender reports success after a script's exception.
    options = ("--background", "--factory-startup", "--python-exit-code", "1", "--python")
    return Blender(match[1], (program, *options), is_wheel=False)


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
