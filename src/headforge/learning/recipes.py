"""Training recipes: what every study's has, and how one is put together."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from headforge.errors import InputError
from headforge.files import SHIPPED
from headforge.jobs.recipes import Overrides, find_file, merge, override_layers, read_yaml, validate
from headforge.learning.loop import LoopSettings
from headforge.learning.stored import StoredModel


def _not_one(folds: int) -> int:
    if folds == 1:
        raise ValueError("one fold leaves nothing to train on: use 0, or 2 and more")
    return folds


Folds = Annotated[int, Field(ge=0, le=20), AfterValidator(_not_one)]


class TrainingRecipe(LoopSettings):
    """A study narrows `model`, and the keys of `baselines`, to its own kinds."""

    model: str
    baselines: dict[Any, dict[str, Any] | None]

    def baseline_recipes(self) -> dict[str, Self]:
        own: dict[str, Any] = self.model_dump() | {"baselines": {}}
        return {
            kind: validate(type(self), merge(own, changes) | {"model": kind}, f"baselines.{kind}")
            for kind, changes in self.baselines.items()
            if changes is not None
        }


def training_resolver[Training: TrainingRecipe](
    schema: type[Training], study: str, kinds: Sequence[str], shape_keys: Sequence[str]
) -> Callable[..., Training]:
    """A study's `resolve_training`. A model that is fine-tuned keeps its `shape_keys`."""

    def named(name: str | Path) -> dict[str, Any]:
        if name in kinds:
            if (SHIPPED / "train" / f"{study}-{name}.yaml").is_file():
                return read_yaml(find_file(f"{study}-{name}", "train", shipped_only=True))
            return {"model": name, "baselines": {name: None}}
        if not Path(name).suffix and not str(name).startswith(study):
            raise InputError(f"There is no model `{name}`. Choose {', '.join(kinds)}, or a recipe file.")
        return read_yaml(find_file(name, "train"))

    def resolve_training(
        name: str | Path | None,
        dataset_changes: dict[str, Any],
        overrides: Overrides,
        parent: StoredModel | None,
    ) -> Training:
        """The defaults, the dataset recipe's `train` section, the named model's recipe, then `overrides`."""
        layers = [layer.get("train", layer) for layer in override_layers(overrides)]
        if not all(isinstance(layer, dict) for layer in layers):
            raise InputError("--set train: name a key in it, like train.epochs=10.")
        values = merge(read_yaml(find_file(study, "train", shipped_only=True)), dataset_changes)
        inherited = {key: parent.recipe[key] for key in shape_keys} if parent else {}
        # A recipe file keeps its keys when `--set model=` swaps its model.
        protocol = named(name) if name and name not in kinds else {}
        chosen = [name, inherited.get("model"), values["model"], kinds[0]]
        name = next(
            (layer["model"] for layer in reversed(layers) if "model" in layer), next(filter(None, chosen))
        )
        if not isinstance(name, str | Path):
            raise InputError(f"`model` must be one of {', '.join(kinds)}, not {name}.")
        values = merge(merge(values, named(name)), protocol)
        if values["model"] == dataset_changes.get("model"):  # then that section was written for this model
            values = merge(values, dataset_changes)
        for layer in [inherited, *layers]:
            values = merge(values, layer)
        recipe = validate(schema, values, "The training recipe")
        if parent and any(recipe.model_dump(mode="json")[key] != value for key, value in inherited.items()):
            raise InputError(f"--from {parent.folder} fixes {inherited}. Leave those keys as they are.")
        recipe.baseline_recipes()
        return recipe

    return resolve_training
