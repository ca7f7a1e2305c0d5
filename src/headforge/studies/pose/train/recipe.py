"""The keys of a training recipe. `train/pose.yaml` holds their defaults and meanings."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PositiveInt

from headforge.errors import InputError
from headforge.jobs.recipes import Overrides, find_file, merge, override_layers, read_yaml, validate
from headforge.learning.loop import LoopSettings
from headforge.learning.stored import StoredModel

Kind = Literal["keyframe", "lenet", "flow_ridge", "zero"]
PictureSide = Annotated[int, Field(ge=16, le=640)]
_SHAPE_KEYS = ("model", "channels", "picture_px")


class Training(LoopSettings):
    model: Kind
    pairs: PositiveInt
    augment: bool
    channels: Annotated[int, Field(ge=2, le=256)]
    picture_px: tuple[PictureSide, PictureSide]
    baselines: dict[Kind, dict[str, Any] | None]

    def baseline_recipes(self) -> dict[str, "Training"]:
        own: dict[str, Any] = self.model_dump() | {"baselines": {}}
        return {
            kind: validate(Training, merge(own, changes) | {"model": kind}, f"baselines.{kind}")
            for kind, changes in self.baselines.items()
            if changes is not None
        }


def resolve_training(
    name: str | Path | None, dataset_changes: dict[str, Any], overrides: Overrides, parent: StoredModel | None
) -> Training:
    """The defaults, the dataset recipe's `train` section, the named model's recipe, then `overrides`."""
    layers = [layer.get("train", layer) for layer in override_layers(overrides)]
    if not all(isinstance(layer, dict) for layer in layers):
        raise InputError("--set train: name a key in it, like train.epochs=10.")
    values = merge(read_yaml(find_file("pose", "train", shipped_only=True)), dataset_changes)
    inherited = {key: parent.recipe[key] for key in _SHAPE_KEYS} if parent else {}
    chosen = [name, inherited.get("model"), values["model"], "keyframe"]
    name = next(
        (layer["model"] for layer in reversed(layers) if "model" in layer), next(filter(None, chosen))
    )
    values = merge(values, _named(name))
    if values["model"] == dataset_changes.get("model"):  # then that section was written for this model
        values = merge(values, dataset_changes)
    for layer in [inherited, *layers]:
        values = merge(values, layer)
    recipe = validate(Training, values, "The training recipe")
    if parent and any(recipe.model_dump(mode="json")[key] != value for key, value in inherited.items()):
        raise InputError(f"--from {parent.folder} fixes {inherited}. Leave those keys as they are.")
    recipe.baseline_recipes()
    return recipe


def _named(name: str | Path) -> dict[str, Any]:
    if name == "lenet":
        return read_yaml(find_file("pose-lenet", "train", shipped_only=True))
    if name in get_args(Kind):
        return {"model": name, "baselines": {name: None}}
    if not Path(name).suffix and not str(name).startswith("pose"):
        raise InputError(f"There is no model `{name}`. Choose {', '.join(get_args(Kind))}, or a recipe file.")
    return read_yaml(find_file(name, "train"))
