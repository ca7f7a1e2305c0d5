"""What the commands do, as Python functions. Each takes paths and returns plain data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from headforge import learning
from headforge.datasets.dataset import find_faults, open_dataset
from headforge.datasets.description import Description, read_description
from headforge.datasets.folder import require_same_or_smaller
from headforge.errors import InputError, TrainingDivergedError
from headforge.files import PathLike, as_path, as_paths, optional_path, write_json
from headforge.jobs.extension import plan_beside, why_not_reused
from headforge.jobs.recipes import Overrides, find_file, read_yaml, study_layers
from headforge.jobs.runner import Plan, generate
from headforge.jobs.slurm import choose_workers
from headforge.learning import stored
from headforge.learning.device_request import predicting_on
from headforge.learning.stored import StoredModel
from headforge.outputs import (
    RECORD_FILE,
    Inputs,
    claim_folder,
    describe_job,
    exclusive_use,
    require_free_or_own,
)
from headforge.progress import log
from headforge.studies import study_part
from headforge.torchrun import RANK, RANKS

_RUN_FOLDERS = ("dataset", "model")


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
    reuse: PathLike | Sequence[PathLike] = (),
    slurm: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Generate a dataset, make the rest of one, or extend one.

    Parameters
    ----------
    recipe, overrides
        A study's name, a shipped recipe's name or a file; and changes to its keys.
    output
        The dataset's folder. If it holds the same dataset with fewer subjects, that is extended.
    workers
        How many cores to use.
    shard
        (I, N): make only every Nth shard, from the Ith.
    reuse
        Other datasets. A stage that one of them has is not computed again.
    slurm
        A cluster profile's keys. Even an empty mapping sends the work to the cluster.

    Returns
    -------
    dict
        The numbers of `samples` and `shards`; `shards_made` and `shards_reused` by this call; the
        `stages_reused` within shards that were made; and `not_reused`, why a dataset in `reuse` gave nothing.
    """
    folder = as_path(output)
    others = as_paths(reuse)
    plan = _plan(load_recipe(recipe, overrides), folder, others)
    reasons = list(filter(None, (why_not_reused(plan.description, other) for other in others)))
    for reason in reasons:
        log.warning("%s", reason)
    with choose_workers(folder, workers, slurm) as where:
        tally = generate(plan, folder, where, shard=shard, reuse=others)
    sizes = plan.description.shard_sizes
    return {
        "dataset": str(output),
        "samples": sum(sizes),
        "shards": len(sizes),
        "shards_made": tally.made,
        "shards_reused": tally.reused,
        "stages_reused": tally.stages_reused,
        "not_reused": reasons,
    }


def _plan(recipe: Any, folder: Path, reuse: Sequence[Path] = ()) -> Plan:
    return plan_beside(study_part(recipe.study, "synth").plan_dataset, recipe, folder, reuse)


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
    folder = as_path(output)
    parent = stored.read_model(as_path(start_from), data.description.study) if start_from else None
    trainer = study_part(data.description.study, "train")
    recipe = trainer.resolve_training(model, data.description.recipe.get("train", {}), overrides, parent)
    job = learning.Job(
        dataset=data, recipe=recipe, parent=parent, folder=folder, device=learning.choose_device(device)
    )
    inputs = _training_inputs(data.description, recipe, parent)
    # Under torchrun, only the first process writes.
    with claim_folder(None if RANK else folder, inputs, record_name=stored.JOB_FILE) as claim:
        try:
            trainer.train_model(job)
        except InputError as error:
            # The message asks for another recipe, which must be let in unless that would lose progress.
            if isinstance(error, TrainingDivergedError) and not RANK:
                stored.discard_checkpoints(folder)
            if not stored.has_progress(folder):
                claim.release(["recipe"])
            raise
    return inspect(output)


def _training_inputs(description: Description, recipe: Any, parent: StoredModel | None) -> Inputs:
    return {
        "dataset": description.key,
        "starting model": parent and parent.weights_sha256,
        "recipe": recipe.model_dump(mode="json"),
    }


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
    data = open_dataset(dataset)
    trained = stored.read_model(as_path(model), data.description.study)
    folder = optional_path(output)
    report = folder and folder / "report.html"
    with claim_folder(folder, _evaluation_inputs(trained, data.description, split), beside=_RUN_FOLDERS):
        with predicting_on(device):
            scores = study_part(trained.study, "eval").evaluate_model(trained, data, split, report)
        if folder:
            write_json(folder / "metrics.json", scores)
            log.info("Report: %s", report)
    return scores


def _evaluation_inputs(model: StoredModel | None, description: Description, split: str) -> Inputs:
    return describe_job(
        "eval", {"model": model and model.identity(), "dataset": description.key, "split": split}
    )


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
    folder = as_path(output) if output else Path("runs", Path(recipe).stem)
    dataset, model = (folder / name for name in _RUN_FOLDERS)
    resolved = load_recipe(recipe, overrides)
    # All that can be refused is refused before anything is computed or written.
    training = study_part(resolved.study, "train").resolve_training(None, resolved.train, (), None)
    learning.choose_device(device)
    cores = choose_workers(dataset, workers, None)
    with exclusive_use(folder, RECORD_FILE):
        plan = _plan(resolved, dataset)
        trained = stored.read_model(model) if (model / stored.FILE_NAME).is_file() else None
        cure = f"Choose another folder; or use `synth -o {dataset}`, and then `train` into a new folder."
        require_same_or_smaller(dataset, plan.description)
        require_free_or_own(
            model, _training_inputs(plan.description, training, None), record_name=stored.JOB_FILE, cure=cure
        )
        require_free_or_own(
            folder, _evaluation_inputs(trained, plan.description, "test"), beside=_RUN_FOLDERS
        )
        with cores:
            generate(plan, dataset, cores)
        train(dataset, model, device=device)
        return evaluate(model, dataset, output=folder, device=device)


def inspect(path: PathLike) -> dict[str, Any]:
    """What a dataset or a model holds. `faults` names each file that fails its checksum."""
    folder = as_path(path)
    if stored.is_model(folder):
        return stored.summarise(folder)
    description = read_description(folder)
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
    source = as_path(path)
    folder = as_path(output)
    if stored.is_model(source):
        model = stored.read_model(source)
        with claim_folder(folder, describe_job("export", {"model": model.identity()})):
            study_part(model.study, "predict").export_model(model, folder)
    else:
        data = open_dataset(source)
        with claim_folder(folder, describe_job("export", {"dataset": data.description.key})):
            study_part(data.description.study, "synth").export_dataset(data, folder)
    return {"output": str(folder)}
