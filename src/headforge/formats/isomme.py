"""ISO-MME (ISO/TS 13499) crash test channels: a text file each, with `key :value` lines and then samples."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.files import natural_order

_CHANNEL_SUFFIX = re.compile(r"\.\d{3,4}")


@dataclass(frozen=True)
class Channel:
    path: Path
    header: dict[str, str]  # with keys in lower case

    @property
    def code(self) -> str:
        return self.header.get("channel code", "").upper()

    def samples(self) -> np.ndarray:
        lines = [
            line for line in self.path.read_text("latin-1").split("\n") if line.strip() and ":" not in line
        ]
        if len(lines) != self._number("number of samples"):
            raise InputError(f"{self.path} holds {len(lines)} samples, unlike its header. Export it again.")
        try:
            return np.array([line.replace("NOVALUE", "nan").replace(",", ".") for line in lines], float)
        except ValueError as error:
            raise InputError(f"{self.path}: {error}. Mend that line.") from None

    def times_s(self, test: list[Channel]) -> np.ndarray:
        if self.header.get("reference channel", "").lower() != "explicit":
            steps = np.arange(len(self.samples()))
            return self._number("time of first sample") + self._number("sampling interval") * steps
        name = self.header.get("reference channel name", "").upper()
        if (clock := next((channel for channel in test if channel.code == name), None)) is None:
            raise InputError(f"{self.path} takes its time from the channel {name}. Put that beside it.")
        return clock.samples()

    def _number(self, key: str) -> float:
        try:
            return float(self.header[key].replace(",", "."))
        except KeyError, ValueError:
            raise InputError(f"{self.path} gives no number for `{key}`. Mend its header.") from None


def is_isomme(path: Path) -> bool:
    return path.suffix.lower() in (".mme", ".chn") or bool(_CHANNEL_SUFFIX.fullmatch(path.suffix))


def read_channels(path: Path) -> list[Channel]:
    """The headers of the whole test that a .mme, .chn or channel file belongs to."""
    path.stat()
    folders = [path.parent, *(folder for folder in path.parent.iterdir() if folder.name.lower() == "channel")]
    files = [
        file for folder in folders for file in folder.iterdir() if _CHANNEL_SUFFIX.fullmatch(file.suffix)
    ]
    own = [file for file in files if file.stem.lower() == path.stem.lower()]
    return [Channel(file, _header(file)) for file in sorted(own, key=natural_order)]


def _header(path: Path) -> dict[str, str]:
    with path.open(encoding="latin-1") as stream:
        lines = takewhile(lambda line: ":" in line or not line.strip(), stream)
        return {
            key.strip().lower(): value.strip() for key, _, value in (line.partition(":") for line in lines)
        }
