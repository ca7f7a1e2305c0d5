"""Finding a Blender to run scripts in."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib import metadata, util
from pathlib import Path

from headforge.errors import InputError, install_command

HOW_TO_INSTALL = f"Put `blender` on the PATH, set HEADFORGE_BLENDER, or run {install_command('blender')}."


@dataclass(frozen=True)
class Blender:
    version: str
    launcher: tuple[str, ...]

    def command(self, script: Path, *arguments: str) -> list[str]:
        return [*self.launcher, str(script), "--", *arguments]


def find_blender() -> Blender:
    """HEADFORGE_BLENDER (a program, or `bpy`), else the bpy wheel, else `blender` on the PATH."""
    return _probe(os.environ.get("HEADFORGE_BLENDER") or ("bpy" if util.find_spec("bpy") else "blender"))


@cache
def _probe(name: str) -> Blender:
    if name == "bpy" and util.find_spec("bpy"):
        # -P keeps the script's own folder off the import path.
        return Blender(metadata.version("bpy"), (sys.executable, "-P"))
    program = shutil.which(name)
    if program is None:
        raise InputError(f"Cycles needs Blender, and `{name}` was not found. {HOW_TO_INSTALL}")
    answer = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    version = re.search(r"Blender (\d[\d.]*)", answer.stdout)
    if version is None:
        raise InputError(f"{program} does not answer as Blender does. {HOW_TO_INSTALL}")
    # Without the exit code, Blender reports success after a script's exception.
    options = ("--background", "--factory-startup", "--python-exit-code", "1", "--python")
    return Blender(version[1], (program, *options))
