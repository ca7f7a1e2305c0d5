"""What the commands do, as Python functions. Each takes paths and returns plain data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from headforge import learning
from headforge.datasets import description as dataset_files
from headforge.datasets.dataset import find_faults, open_dataset
from headforge.errors import InputError
from headforge.files import PathLike, require_empty, write_json
from headforge.jobs.recipes import Overrides, find_file, read_yaml, study_layers
from headforge.jobs.runner import generate
from headforge.jobs.slurm import choose_workers
from headforge.learning import stored
from headforge.learning.device_request import predicting_on
from headforge.progress import log
from headforge.studies import study_part
from headforge.torchrun import RANKS

_REPORT_FILES = ("report.html", "metrics.json")


def load_recipe(recipe: PathLike, overrides: Overrides = (), start: Path = Path()) -> Any:
    """A study's name, a shipped recipe's name or a file, laid over the study's defaults."""
    path = find_file(recipe, "synth")
    values = read_yaml(path)
    if not isinstance(study := values.get("study"), str):
        raise InputError(f"{path} does not name its study. Add a line like `study: pose`.")
    scenes = study_part(study, "scenes")
    return scenes.resolve_recipe(study_layers(study, overrides, (path.parent, values), start), str(recipe))


def synth(
    recipe: PathLike,
    output: PathLike,
    *,
    overrides: Overrides = (),
    workers: int | None = None,
    shard: tuple[int, int] = (0, 1),
    reuse: Sequence[PathLike] = (),
    slurm: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Generate a dataset, or the rest of one. Stages that a dataset in `reuse` has are not redone.

    `workers` is how many cores to use. `slurm`, even if empty, sends the work to a cluster.
    """
    resolved = load_recipe(recipe, overrides)
    plan = study_part(resolved.study, "synth").plan_dataset(resolved)
    with choose_workers(Path(output), workers, slurm) as where:
        made = generate(plan, Path(output), where, shard=shard, reuse=list(map(Path, reuse)))
    sizes = plan.description.shard_sizes
    return {"dataset": str(output), "samples": sum(sizes), "shards": len(sizes), "shards_made": made}


def train(
    dataset: PathLike,
    output: PathLike,
    *,
    model: PathLike | None = None,
    start_from: PathLike | None = None,
    device: str = "auto",
    overrides: Overrides = (),
) -> dict[str, Any]:
    """Train a model and its baselines, or go on from where that stopped. `start_from` fine-tunes."""
    data = open_dataset(dataset)
    parent = stored.read_model(Path(start_from), data.description.study) if start_from else None
    trainer = study_part(data.description.study, "train")
    recipe = trainer.resolve_training(model, data.description.recipe.get("train", {}), overrides, parent)
    where = learning.choose_device(device)
    trainer.train_model(
        learning.Job(dataset=data, recipe=recipe, parent=parent, folder=Path(output), device=where)
    )
    return inspect(output)


def evaluate(
    model: PathLike,
    dataset: PathLike,
    *,
    split: str = "test",
    output: PathLike | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Score a model and its baselines.

    Parameters
    ----------
    model
        A model's folder, or `shipped`.
    dataset
        A dataset of the same study.
    split
        `test`, `validation` or `all`.
    output
        A folder to write report.html and metrics.json to.
    device
        Where the networks run: `cpu`, `cuda`, or `auto`, which takes a GPU only for large work.

    Returns
    -------
    dict
        The model's scores under `metrics`, and each baseline's under `baselines`.
    """
    if split not in ("test", "validation", "all"):
        raise InputError(f"There is no split `{split}` to score. Choose test, validation or all.")
    if device == "cuda":
        learning.find_device(device)  # a missing GPU is refused at once, whether or not this model needs it
    if output:
        require_empty(Path(output), but=(*_REPORT_FILES, "dataset", "model"))
    data = open_dataset(dataset)
    trained = stored.read_model(Path(model), data.description.study)
    report = Path(output) / _REPORT_FILES[0] if output else None
    with predicting_on(device):
        scores = study_part(trained.study, "eval").evaluate_model(trained, data, split, report)
    if output:
        write_json(Path(output) / _REPORT_FILES[1], scores)
        log.info("Report: %s", report)
    return scores


def run(
    recipe: PathLike,
    output: PathLike | None = None,
    *,
    overrides: Overrides = (),
    workers: int | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Generate, train and evaluate into `output`, by default runs/<the recipe's name>."""
    if RANKS > 1:
        raise InputError("Under torchrun, use `headforge train`. Run `synth` before it, and `eval` after.")
    folder = Path(output) if output else Path("runs", Path(recipe).stem)
    resolved = load_recipe(recipe, overrides)
    # A slip in the training keys or the device should not wait for the rendering.
    study_part(resolved.study, "train").resolve_training(None, resolved.train, (), None)
    learning.choose_device(device)
    require_empty(folder, but=(*_REPORT_FILES, "dataset", "model"))
    synth(recipe, folder / "dataset", overrides=overrides, workers=workers)
    train(folder / "dataset", folder / "model", device=device)
    return evaluate(folder / "model", folder / "dataset", output=folder, device=device)


def inspect(path: PathLike) -> dict[str, Any]:
    """What a dataset or a model holds. `faults` names each file that fails its checksum."""
    folder = Path(path)
    if stored.is_model(folder):
        return stored.summarise(folder)
    description = dataset_files.read_description(folder)
    faults = find_faults(folder, description, checksum=True)
    return {
        "kind": "dataset",
        "study": description.study,
        "format_version": description.format_version,
        "samples": sum(description.shard_sizes),
        "shards": len(description.shard_sizes),
        "groups": len(description.groups),
        "subjects": len({group.subject for group in description.groups}),
        "fields": {
            name: info.model_dump() for stage in description.stages for name, info in stage.fields.items()
        },
        "split_by": description.splits.by,
        "leaky": description.splits.leaky,
        "splits": {name: description.splits.count(name) for name in description.splits.spans},
        "intact": not faults,
        "faults": faults,
    }


def export(path: PathLike, output: PathLike) -> dict[str, Any]:
    """Write a dataset as plain files, or a model as ONNX."""
    source, folder = Path(path), Path(output)
    if stored.is_model(source):
        model = stored.read_model(source)
        study_part(model.study, "predict").export_model(model, folder)
    else:
        data = open_dataset(source)
        study_part(data.description.study, "synth").export_dataset(data, folder)
    return {"output": str(folder)}
