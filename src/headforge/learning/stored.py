"""A model on disk: `model.json`, safetensors weights, and its baselines as models of their own."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from safetensors.numpy import load_file, save

from headforge.datasets.description import Description
from headforge.errors import InputError
from headforge.files import (
    PACKAGE,
    SHIPPED,
    file_sha256,
    read_record,
    write_atomically,
    write_json,
)
from headforge.learning.history import History, has_converged

FORMAT_VERSION = 1
FILE_NAME, WEIGHTS_FILE, JOB_FILE = "model.json", "weights.safetensors", "training.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
SHIPPED_MODEL = "shipped"  # in place of a folder: the study's model in the package
_SHIPPED_MODELS = PACKAGE / "assets" / "data" / "models"


class StoredModel(BaseModel):
    format_version: int = FORMAT_VERSION
    study: str
    kind: str
    recipe: dict[str, Any]
    data: dict[str, Any]  # the provenance of what it was trained on
    fitted: dict[str, Any]  # its normalisation, training range and the like
    history: History = []  # one entry an epoch
    device: str | None = None  # what it was trained on; version 0.1 did not record it
    baselines: list[str] = []
    submodels: list[str] = []  # the folders of its other models; version 0.1 did not record them
    weights_sha256: str = ""
    folder: Path = Field(default=Path(), exclude=True)

    def arrays(self) -> dict[str, np.ndarray]:
        if fault := self.fault():
            raise InputError(f"{fault}. Restore it, or train the model again.")
        return load_file(self.folder / WEIGHTS_FILE)

    def fault(self) -> str | None:
        path = self.folder / WEIGHTS_FILE
        if not path.is_file():
            return f"{path} is missing"
        return None if file_sha256(path) == self.weights_sha256 else f"{path} fails its checksum"

    def identity(self) -> str:
        """The model as an input of a job: its kind, and the checksum of its weights."""
        return f"{self.kind} (SHA-256 {self.weights_sha256})"

    def lineage(self) -> list[dict[str, Any]]:
        """The dataset, subjects and provenance of its own training, and of each ancestor's."""
        own = {key: self.data[key] for key in ("dataset", "subjects", "provenance")}
        own["validation_subjects"] = self.data.get("validation_subjects", [])
        return [own, *self.data.get("ancestors", [])]

    def was_trained_on(self, description: Description) -> bool:
        return self.data["dataset"] == description.key

    def has_converged(self) -> bool:
        """Epochs on a sliver of the data flatten out too, once the learning rate is spent."""
        return has_converged(self.history) and not self.fitted.get("starved")

    def submodel_folders(self) -> list[Path]:
        """Where its baselines are, its folds, and whatever other models belong to it."""
        found = [
            path.parent for pattern in ("*", "folds/*") for path in self.folder.glob(f"{pattern}/{FILE_NAME}")
        ]
        folders = [baseline_folder(self.folder, name) for name in self.baselines]
        folders += [self.folder / name for name in self.submodels]
        return sorted({*folders, *found})

    def read_baselines(self) -> dict[str, StoredModel]:
        return {name: read_model(baseline_folder(self.folder, name)) for name in self.baselines}


def baseline_folder(model: Path, name: str) -> Path:
    return model / "baselines" / name


def fold_folder(model: Path, fold: int) -> Path:
    return model / "folds" / str(fold + 1)


def write_model(folder: Path, model: StoredModel, arrays: dict[str, np.ndarray]) -> None:
    """`model.json` comes last: a folder that has it is complete."""
    write_atomically(folder / WEIGHTS_FILE, save({k: np.ascontiguousarray(v) for k, v in arrays.items()}))
    model = model.model_copy(update={"weights_sha256": file_sha256(folder / WEIGHTS_FILE)})
    write_json(folder / FILE_NAME, model.model_dump(mode="json"))


def add_submodel(folder: Path, name: str) -> None:
    """Record that the finished model in `folder` has gained another, in its subfolder `name`."""
    model = read_model(folder)
    if name not in model.submodels:
        model.submodels.append(name)
        write_json(folder / FILE_NAME, model.model_dump(mode="json"))


def locate_model(folder: Path, study: str = "pose") -> Path:
    """`folder`, unless it is the word `shipped` and no model of the user's has that name."""
    if str(folder) != SHIPPED_MODEL or _holds_a_model(folder):
        return folder
    if not (_SHIPPED_MODELS / study).is_dir():
        raise InputError(f"No {study} model ships with headforge. {how_to_build(study)}")
    return _SHIPPED_MODELS / study


def is_model(folder: Path) -> bool:
    """Whether `folder` names a model, finished or not."""
    return str(folder) == SHIPPED_MODEL or _holds_a_model(folder)


def _holds_a_model(folder: Path) -> bool:
    return (folder / FILE_NAME).exists() or (folder / JOB_FILE).exists()


def read_model(folder: Path, study: str | None = None) -> StoredModel:
    """With `study`, a model of another study is refused."""
    folder = locate_model(folder, study or "pose")
    path = folder / FILE_NAME
    if not path.is_file():
        if (folder / JOB_FILE).is_file():
            raise InputError(f"{folder} is not fully trained. Rerun its `headforge train` to finish it.")
        raise InputError(f"{folder} is no model: it has no {FILE_NAME}. {how_to_build(study or 'pose')}")
    model = read_record(path, StoredModel, FORMAT_VERSION).model_copy(update={"folder": folder})
    if study and model.study != study:
        raise InputError(f"{folder} is a {model.study} model, not a {study} one. {how_to_build(study)}")
    return model


def how_to_build(study: str) -> str:
    """A shipped recipe's first line says how long it takes."""
    about = (SHIPPED / "synth" / f"{study}.yaml").read_text("utf-8").partition("\n")[0]
    return (
        f"`headforge run {study}` builds runs/{study}/model{''.join(re.findall(r' in about [^.,]+', about))}."
    )


def has_progress(folder: Path) -> bool:
    """Whether `folder` holds a finished model, or a checkpoint that a rerun would go on from."""
    return (folder / FILE_NAME).exists() or any(folder.rglob(f"*{CHECKPOINT_FILE}"))


def discard_checkpoints(folder: Path) -> None:
    """Delete the checkpoints of the model in `folder`, and those of its baselines and folds."""
    for checkpoint in list(folder.rglob(f"*{CHECKPOINT_FILE}")):
        checkpoint.unlink()


def _faults(model: StoredModel) -> list[str]:
    """Those of its own weights, and of every model within its folder."""
    faults = list(filter(None, [model.fault()]))
    for folder in model.submodel_folders():
        try:
            faults += (
                _faults(read_model(folder))
                if (folder / FILE_NAME).exists()
                else [f"{folder / FILE_NAME} is missing"]
            )
        except InputError as error:
            faults.append(str(error).removesuffix("."))
    return faults


def summarise(folder: Path) -> dict[str, Any]:
    model = read_model(folder)
    faults = _faults(model)
    return {
        "kind": "model",
        "study": model.study,
        "format_version": model.format_version,
        "model": model.kind,
        "epochs": len(model.history),
        "trained_on": model.data["dataset"],
        "device": model.device or "not recorded",
        "baselines": model.baselines,
        "intact": not faults,
        "faults": faults,
    }
