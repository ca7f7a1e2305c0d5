"""`assets_manifest.yaml`: where each asset is, and whose it is."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from headforge.errors import InputError
from headforge.files import PACKAGE, SHIPPED, file_sha256
from headforge.formats.yaml_text import parse_yaml

MANIFEST = SHIPPED / "assets_manifest.yaml"


class Asset(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: Path | None
    embedded: bool = False
    source: str
    licence: str
    credit: str
    sha256: str | None = None
    units: str
    axes: str | None = None

    def provenance(self) -> dict[str, Any]:
        return self.model_dump(include={"source", "licence", "credit", "sha256"})


def read_manifest() -> dict[str, Asset]:
    try:
        entries = parse_yaml(MANIFEST.read_bytes(), str(MANIFEST))
        return {name: Asset.model_validate(entry) for name, entry in entries.items()}
    except ValidationError as error:
        raise InputError(f"{MANIFEST} cannot be read: {error}") from None


def locate(name: str) -> Path:
    """The file or folder of a manifest entry, checked against its checksum if it has one."""
    asset = read_manifest()[name]
    if asset.path is None:
        raise InputError(f"{MANIFEST}: set `path` under `{name}` to your copy, or use heads=PATH.")
    path = (PACKAGE if asset.embedded else MANIFEST.parent) / asset.path.expanduser()
    if not path.exists():
        raise InputError(f"{MANIFEST}: `{name}` points at {path}, which does not exist.")
    if asset.sha256 and path.is_file() and file_sha256(path) != asset.sha256:
        raise InputError(f"{path} does not match its checksum in {MANIFEST}. Restore the file.")
    return path
