"""The Headspace layout: subjects/00001/ with a mesh, and perhaps landmarks and metadata."""

import io
import os
import re
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from headforge.assets.alignment import align_by_landmarks, align_by_registration
from headforge.assets.catalogue import Subject
from headforge.assets.decimation import decimate
from headforge.assets.scans import MM_PER_UNIT, read_scan_mm
from headforge.errors import InputError
from headforge.files import content_key, file_sha256, natural_order, write_atomically
from headforge.formats.meshes import mesh_files
from headforge.geometry.mesh import Mesh
from headforge.progress import log

TRIANGLES = 40_000
PREPARATION_VERSION = 1  # raise it when a change to reading, aligning or decimating scans changes a head
_FACE_SIZES = (0.55, 1.45)  # against the average adult's


@dataclass(frozen=True, kw_only=True)
class HeadspaceScan(Subject):
    path: Path
    landmarks: Path | None
    units: str

    def key(self) -> str:
        files = [*mesh_files(self.path), *filter(None, [self.landmarks])]
        return content_key([self.units, *map(file_sha256, files)])

    def build(self) -> Mesh:
        """Aligned and decimated once, then read from the cache."""
        cached = cache_folder() / f"{self.key()}-{PREPARATION_VERSION}.npz"
        if cached.exists():
            with np.load(cached, allow_pickle=False) as arrays:
                return Mesh(**arrays)
        mesh = self._prepare()
        content = io.BytesIO()
        np.savez(content, **{field.name: getattr(mesh, field.name) for field in fields(mesh)})
        with suppress(OSError):  # a read-only home costs only time
            write_atomically(cached, content.getvalue())
        return mesh

    def _prepare(self) -> Mesh:
        scan = decimate(read_scan_mm(self.path, units=self.units), TRIANGLES)
        if self.landmarks and (fit := self._fit_landmarks(self.landmarks)):
            move, size = fit
            if not _FACE_SIZES[0] < size < _FACE_SIZES[1]:
                raise InputError(f"{self.path}: its face is {size:.2g} times an adult's. Check its scale.")
            return scan.moved(move)
        registered = align_by_registration(scan)
        if registered is None:
            raise InputError(
                f"{self.path}: no face of a human size was found in it. Give it a landmark file."
            )
        return scan.moved(registered)

    def _fit_landmarks(self, path: Path) -> tuple[np.ndarray, float] | None:
        # The indices count the file's own vertices, which reading a mesh reorders.
        vertices = np.loadtxt(re.findall(rb"^v[ \t]+(.*)", self.path.read_bytes(), re.M), usecols=(0, 1, 2))
        vertices_mm = vertices * MM_PER_UNIT[self.units]
        try:
            indices = np.array(re.findall(rb"[-+.\deE]+", path.read_bytes()), float).astype(int)
        except ValueError:
            indices = np.zeros(0, int)
        fit = align_by_landmarks(vertices_mm, indices) if len(indices) == 68 else None
        if fit is None:
            log.warning("%s does not hold 68 vertices that form a face: aligning by registration", path)
        return fit


def cache_folder() -> Path:
    return Path(os.environ.get("HEADFORGE_CACHE") or Path.home() / ".cache/headforge") / "heads"


def find_headspace(path: Path, *, units: str) -> list[Subject]:
    """The subjects, if `path` is a Headspace folder or its `subjects`; else none."""
    root = path / "subjects" if (path / "subjects").is_dir() else path
    meshes = sorted(root.glob("[0-9]" * 5 + "/" + "[0-9]" * 12 + ".[oO][bB][jJ]"), key=natural_order)
    first_of = {mesh.parent: mesh for mesh in reversed(meshes)}  # a subject may have been scanned twice
    return [
        HeadspaceScan(
            name=folder.name,
            metadata=_read_metadata(folder),
            path=mesh,
            landmarks=_landmark_file(mesh),
            units=units,
        )
        for folder, mesh in sorted(first_of.items())
    ]


def _landmark_file(mesh: Path) -> Path | None:
    return next(
        (
            file
            for name in (mesh.stem, mesh.parent.name)
            if (file := mesh.with_name(f"ldmks{name}.txt")).is_file()
        ),
        None,
    )


def _read_metadata(folder: Path) -> dict[str, Any]:
    """Every `key:value` that has a value, with `sex` and `age_years` as the embedded heads have them."""
    files = [
        file
        for file in sorted(folder.iterdir())
        if re.fullmatch(r"subject\.txt|.*person.*\.txt", file.name.lower())
    ]
    lines = (
        line.partition(":") for file in files for line in file.read_text("utf-8-sig", "replace").splitlines()
    )
    metadata: dict[str, Any] = {
        key.strip().lower(): value.strip() for key, _, value in lines if value.strip()
    }
    if sex := {"f": "female", "m": "male"}.get(metadata.get("gender", "").lower()[:1]):
        metadata["sex"] = sex
    if age := re.fullmatch(r"\d+([.,]\d+)?", metadata.get("age", "")):
        metadata["age"] = metadata["age_years"] = float(age[0].replace(",", "."))
    return metadata
