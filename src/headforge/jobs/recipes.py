"""Recipes: YAML files laid over shipped defaults, then `--set` overrides, then validation."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from headforge.errors import InputError, nearest
from headforge.files import SHIPPED, as_path, require_small
from headforge.formats.yaml_text import key_paths, parse_yaml

MAX_RECIPE_BYTES = 1_000_000
Overrides = Mapping[str, Any] | Sequence[str]
Layer = tuple[Path, dict[str, Any]]  # the folder that its relative paths start at, and its values


class Settings(BaseModel):
    """A part of a recipe. Its defaults stand in the shipped YAML, and nowhere else."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SplitShares(Settings):
    """A study narrows `by` to what it can split by."""

    by: str
    validation: Annotated[float, Field(gt=0, lt=0.5)]
    test: Annotated[float, Field(gt=0, le=0.5)]
    # The numbers of samples that the dataset had before each extension. `synth` fills them in.
    earlier_sizes: Annotated[
        tuple[Annotated[int, Field(ge=1, le=10**10)], ...], Field(exclude_if=lambda sizes: not sizes)
    ] = ()


Seed = Annotated[int, Field(ge=0, le=2**63 - 1)]
TrainingSeed = Annotated[int, Field(ge=0, le=2**31 - 1)]  # scikit-learn and XGBoost take no more
Number = TypeVar("Number")


def _rises(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("write the lower end first")
    return ends


Range = Annotated[tuple[Number, Number], AfterValidator(_rises)]


def find_file(name: str | Path, folder: str, *, shipped_only: bool = False) -> Path:
    """`name` as a path, or else as one of the YAML files shipped in `folder`."""
    shipped = {path.stem: path for path in sorted((SHIPPED / folder).glob("*.yaml"))}
    path = as_path(name)
    if path.is_file() and not shipped_only:
        return path
    if path.stem in shipped and path.parent in (Path(), Path(folder)):
        return shipped[path.stem]
    raise InputError(f"There is no file {name}, and {folder}/ ships only {', '.join(shipped)}.")


def path_from(folder: Path, name: str) -> str:
    """`name` as a path that starts at `folder`, if there is such a file."""
    path = folder / as_path(name)
    return str(path.resolve()) if path.exists() else name


def recipe_resolver[Validated: Settings](
    schema: type[Validated], study: str, *, paths: Sequence[str] = (), scenes: Sequence[str] = ()
) -> Callable[[Sequence[Layer], str], Validated]:
    """A study's `resolve_recipe`, which lays each layer over those before it.

    The dotted keys in `paths` name files, from their layer's folder. A key in `scenes` may name a YAML
    file, whose contents later layers then change.
    """

    def resolve_recipe(layers: Sequence[Layer], source: str) -> Validated:
        values: dict[str, Any] = {}
        for folder, layer in layers:
            for key in paths:
                layer = _with_paths(layer, key.split("."), folder)
            values = merge(values, layer)
            for key in scenes:
                if isinstance(layer.get(key), str):
                    values[key] = read_yaml(find_file(path_from(folder, layer[key]), "scenes"))
        recipe = validate(schema, values, source)
        _require_training_keys(values["train"], study, source)
        return recipe

    return resolve_recipe


def _with_paths(value: Any, keys: list[str], folder: Path) -> Any:
    if keys:
        has_it = isinstance(value, dict) and keys[0] in value
        return value | {keys[0]: _with_paths(value[keys[0]], keys[1:], folder)} if has_it else value
    if isinstance(value, list):
        return [path_from(folder, str(one)) for one in value]
    return path_from(folder, value) if isinstance(value, str) else value


def _require_training_keys(changes: Mapping[str, Any], study: str, source: str) -> None:
    """Check a dataset recipe's `train` section without importing torch."""
    known = read_yaml(find_file(study, "train", shipped_only=True))
    if key := min(changes.keys() - known, default=None):
        raise InputError(f"{source}: unknown key `train.{key}`. Did you mean `train.{nearest(key, known)}`?")


def read_yaml(path: Path) -> dict[str, Any]:
    require_small(path, MAX_RECIPE_BYTES, "That is too large for a recipe.")
    content = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold `key: value` lines.")
    return content


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_sections = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_sections else value
    return merged


def override_layers(overrides: Overrides) -> list[dict[str, Any]]:
    """`["a.b=1"]` or `{"a.b": 1}` as `[{"a": {"b": 1}}]`."""
    if isinstance(overrides, str):
        overrides = [overrides]
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_split, overrides)
    layers = []
    for key, value in pairs:
        layer: Any = str(value) if isinstance(value, Path) else value
        for part in reversed(key.split(".")):
            layer = {part: layer}
        layers.append(layer)
    return layers


def study_layers(
    study: str, overrides: Overrides, recipe: Layer | None = None, start: Path = Path()
) -> list[Layer]:
    """A study's defaults, a recipe, then the overrides, whose paths begin at `start`."""
    defaults = find_file(study, "synth", shipped_only=True)
    changes = [(start, layer) for layer in override_layers(overrides)]
    return [(defaults.parent, read_yaml(defaults)), *([recipe] if recipe else []), *changes]


def _split(assignment: str) -> tuple[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--set {assignment}: write it as KEY=VALUE.")
    # Anything else stays text, which validation converts: a path may hold `#` or `: `.
    structured = text.lstrip().startswith(("[", "{")) or text == "null"
    return key.strip(), parse_yaml(text, f"--set {key}") if structured else text


def validate[Validated: Settings](
    schema: type[Validated], values: Mapping[str, Any], source: str
) -> Validated:
    try:
        return schema.model_validate(values)
    except ValidationError as failure:
        errors = failure.errors()
    unknown = {".".join(map(str, e["loc"])) for e in errors if e["type"] == "extra_forbidden"}
    if unknown:
        key, keys = min(unknown), [".".join(path) for path in key_paths(dict(values))]
        known = [name for name in keys if not any(f"{name}.".startswith(f"{u}.") for u in unknown)]
        same_leaf = [name for name in known if name.endswith(f".{key}")]
        raise InputError(
            f"{source}: unknown key `{key}`. "
            f"Did you mean `{nearest(key, same_leaf or [*known, *schema.model_fields])}`?"
        )
    error = errors[0]
    place, problem = ".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ")
    given = "" if isinstance(error["input"], dict) else f" (got {error['input']!r})"
    raise InputError(f"{source}: {f'`{place}`: ' if place else ''}{problem}{given}.")
