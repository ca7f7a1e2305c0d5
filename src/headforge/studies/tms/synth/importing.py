"""A dataset from the user's own T1 and label pairs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, as_path, file_sha256, natural_order
from headforge.formats.tables import find_headers
from headforge.geometry.volume import Volume
from headforge.jobs.recipes import Overrides, study_layers
from headforge.jobs.runner import generate
from headforge.jobs.workers import Cores
from headforge.studies.tms.scenes.recipe import resolve_recipe
from headforge.studies.tms.synth.own import labels_file, read_labels, read_t1
from headforge.studies.tms.synth.plan import VERSIONS, plan_subjects
from headforge.studies.tms.t1 import normalised, outline, require_scalp
from headforge.studies.tms.tissues import is_brain

_LEAST_OVERLAP = 0.85


@dataclass(frozen=True)
class Scanned:
    name: str
    index: int
    t1_path: Path
    labels_path: Path

    def materials(self) -> Volume:
        labels = read_labels(self.labels_path)
        upright = labels.nearest_on(*labels.upright_grid(1))
        return upright.cropped(upright.values > 0, margin=4)

    def t1(self, materials: Volume) -> Volume:
        t1 = normalised(read_t1(self.t1_path))
        require_scalp(t1, solid := outline(t1), str(self.t1_path))
        seen, labelled = solid.nearest_on(materials.affine, materials.shape).values, materials.values > 0
        upper = np.s_[..., materials.shape[2] // 2 :]
        overlap = (seen & labelled)[upper].sum() / (seen | labelled)[upper].sum()
        if overlap < _LEAST_OVERLAP or not is_brain(materials.values).any():
            raise InputError(
                f"{self.t1_path} and {self.labels_path} do not show one whole head in one place. "
                "Register them."
            )
        return t1.nearest_on(materials.affine, materials.shape)


def import_scans(
    source: PathLike, output: PathLike, *, overrides: Overrides = (), workers: int | None = None
) -> dict[str, Any]:
    """`source` is a table with the columns `t1` and `labels`, or a folder of SimNIBS `m2m` folders."""
    source = as_path(source)
    pairs = _from_folder(source) if source.is_dir() else _from_table(source)
    # A head that is listed twice must not stand in two splits.
    distinct = {file_sha256(t1): (file_sha256(labels), t1, labels) for t1, labels in pairs}
    if len(distinct) < 3:
        raise InputError(f"{source} has {len(distinct)} different heads. The splits need three or more.")
    layers = [*study_layers("tms", overrides), (Path(), {"heads": len(distinct)})]
    recipe = resolve_recipe(layers, "--set")
    keys = np.random.default_rng(recipe.seed).permutation(sorted(distinct)).tolist()
    subjects = [Scanned(f"scan-{key[:10]}", index, *distinct[key][1:]) for index, key in enumerate(keys)]
    heads = [[distinct[key][0] for key in keys], VERSIONS["imported"]]
    plan = plan_subjects(recipe, subjects, heads, keys, {})
    with Cores(workers) as cores:
        generate(plan, as_path(output), cores)
    names = {subject.name: str(subject.t1_path) for subject in subjects}
    return {"dataset": str(output), "samples": len(subjects) * recipe.placements, "heads": names}


def _from_folder(folder: Path) -> list[tuple[Path, Path]]:
    homes = sorted((one for one in folder.glob("m2m_*") if one.is_dir()), key=natural_order)
    return [(home / "T1.nii.gz", labels_file(home)) for home in homes]


def _from_table(path: Path) -> list[tuple[Path, Path]]:
    """Paths start at the table's folder."""
    if not (found := find_headers(path, lambda row: {"t1", "labels"} <= {cell.lower() for cell in row})):
        raise InputError(f"{path} needs a row of headings with `t1` and `labels`.")
    sheet, header = found[0]
    table, pairs = sheet.table_under(header), []
    headings = [heading.lower() for heading in table.headings]
    columns = (table.cells(headings.index(name)) for name in ("t1", "labels"))
    for line, *names in zip(table.lines, *columns, strict=True):
        if not all(names):
            raise InputError(f"{path}, line {line} lacks a T1 or its labels.")
        t1, labels = (path.parent / as_path(name) for name in names)
        pairs.append((t1, labels_file(labels)))
    return pairs
