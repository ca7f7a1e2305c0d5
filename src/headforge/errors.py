"""The one error that a user can mend."""

import difflib
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class InputError(Exception):
    """Bad input. The message names the file, the place and the cure."""


class TrainingDivergedError(InputError):
    """The loss stopped being finite, so this training recipe can never finish."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that is spelled most like `word`, whatever the letter case."""
    spellings = {choice.casefold(): choice for choice in choices}
    return spellings[difflib.get_close_matches(word.casefold(), list(spellings), n=1, cutoff=0)[0]]


def install_command(extra: str) -> str:
    return f'pip install ".[{extra}]" (in the headforge checkout)'


def import_extra(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"This needs {module} ({error}). Run {install_command(extra)}.") from None
