"""Starting a dataset in a folder, going on with it, or extending it."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from headforge.datasets.dataset import find_faults
from headforge.datasets.description import FILE_NAME, Description, Stage, read_description
from headforge.errors import InputError
from headforge.files import write_json
from headforge.outputs import claim_shared_folder, contents_of, require_empty

# The larger dataset's description while its new shards are made. Until then the smaller one stays whole.
EXTENSION_FILE = "extension.json"


def require_own_folder(folder: Path, stages: Sequence[Stage]) -> None:
    """Refuse a folder that holds anything but these stages, which another writer may have begun."""
    if not (folder / FILE_NAME).is_file():
        require_empty(folder, but=(FILE_NAME, *(stage.folder_name for stage in stages)))
    elif read_description(folder).stages != stages:
        raise InputError(f"{folder} holds another dataset. Choose another folder.")


def require_same_or_smaller(folder: Path, description: Description) -> None:
    """Refuse a folder that holds anything but this dataset or its first samples. Nothing is written."""
    if (folder / FILE_NAME).is_file():
        _read_same_or_smaller(folder, description)
    else:
        require_own_folder(folder, description.all_stages)


def claim_dataset(folder: Path, description: Description) -> bool:
    """Start this dataset in `folder`, go on with it, or begin to extend the smaller one that is there.

    Returns whether the folder still has an earlier description, which `finish_dataset` is to replace.
    """
    if not (folder / FILE_NAME).is_file():
        stage_folders = [stage.folder_name for stage in description.all_stages]
        claim_shared_folder(folder, FILE_NAME, description.model_dump(mode="json"), beside=stage_folders)
    existing = _read_same_or_smaller(folder, description)
    if existing.shard_sizes == description.shard_sizes:
        return existing.recipe != description.recipe or (folder / EXTENSION_FILE).exists()
    path = folder / EXTENSION_FILE
    write_json(path, description.model_dump(mode="json"), first_wins=True)
    begun = read_description(folder, EXTENSION_FILE)
    if begun.contents != description.contents:
        raise InputError(
            f"{folder} is being extended to {sum(begun.shard_sizes):,} samples. "
            f"Rerun that command to finish it, or delete {path} to give it up."
        )
    return True


def finish_dataset(folder: Path, description: Description) -> None:
    """Make `description` the folder's, unless it is of an extension that still lacks shards."""
    existing = read_description(folder)
    is_extension = existing.shard_sizes != description.shard_sizes
    if not description.begins_with(existing) or (is_extension and find_faults(folder, description)):
        return
    write_json(folder / FILE_NAME, description.model_dump(mode="json"))
    with suppress(InputError, FileNotFoundError):  # there is none, or another process has just removed it
        if read_description(folder, EXTENSION_FILE).contents == description.contents:
            (folder / EXTENSION_FILE).unlink()


def _read_same_or_smaller(folder: Path, description: Description) -> Description:
    existing = read_description(folder)
    if not (existing.stages == description.stages and description.begins_with(existing)):
        raise InputError(
            f"{folder} holds a dataset made with {difference(existing, description)}. Choose another folder."
        )
    return existing


def release_if_empty(folder: Path, description: Description) -> None:
    """Give up a folder that has no sample yet, so that the corrected command can take it."""
    stage_folders = [stage.folder_name for stage in description.all_stages]
    has_samples = any(any((folder / stage.folder_name).glob("*.h5")) for stage in description.stages)
    # Without the description, anything else of the dataset's would count as someone's work.
    if has_samples or contents_of(folder, but=(FILE_NAME, *stage_folders)):
        return
    for name in stage_folders:
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / FILE_NAME).unlink(missing_ok=True)


def difference(other: Description, wanted: Description) -> str:
    """Why `other` does not hold the samples of `wanted`, as words that follow "made with"."""
    if other.study != wanted.study:
        return f"the {other.study} study"
    versions = {stage.name: stage.version for stage in wanted.all_stages}
    outdated = [one.name for one in other.all_stages if versions.get(one.name, one.version) != one.version]
    if outdated:
        return f"another version of headforge's {' and '.join(outdated)} stage"
    recipes = [one.recipe_as_written() for one in (other, wanted)]
    changed = [key for key, value in recipes[1].items() if key != "train" and recipes[0].get(key) != value]
    return f"another {', '.join(changed)}" if changed else "other input files, or another version of Blender"
