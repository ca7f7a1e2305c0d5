"""Whose heads are rendered: embedded people, or the user's scans."""

from itertools import islice

import numpy as np

from headforge.assets.catalogue import Subject, embedded_subject, find_scans, matches, require_metadata
from headforge.assets.headspace import find_headspace
from headforge.assets.manifest import locate, read_manifest
from headforge.errors import InputError
from headforge.files import as_path
from headforge.studies.pose.scenes.recipe import Recipe

_TRIES_PER_PERSON = 1000


def choose_subjects(recipe: Recipe) -> list[Subject]:
    """The different heads of a dataset. Sequences take them in turn."""

    def is_wanted(subject: Subject) -> bool:
        return subject.name not in recipe.exclude and matches(subject, recipe.select)

    count = min(recipe.subjects or recipe.sequences, recipe.sequences)
    subjects: list[Subject]
    if recipe.heads == "embedded":
        require_metadata([embedded_subject(recipe.seed, 0)], recipe.select)
        people = (embedded_subject(recipe.seed, index) for index in range(_TRIES_PER_PERSON * count))
        subjects = list(islice(filter(is_wanted, people), count))
    else:
        scans = _scans(recipe)
        require_metadata(scans, recipe.select)
        # A folder's order may follow age or date, and the last heads are the ones held out.
        shuffled = (scans[index] for index in np.random.default_rng(recipe.seed).permutation(len(scans)))
        subjects = list(islice(filter(is_wanted, shuffled), count))
    if len(subjects) < (count if recipe.subjects else 1):
        raise InputError(
            f"heads={recipe.heads} has {len(subjects)} heads that match select={recipe.select}. "
            "Widen `select`, or lower `subjects`."
        )
    return subjects


def _scans(recipe: Recipe) -> list[Subject]:
    path, units, axes = as_path(recipe.heads), str(recipe.heads_units), recipe.heads_axes
    if asset := read_manifest().get(recipe.heads):
        path, units, axes = locate(recipe.heads), asset.units, asset.axes or axes
    return find_headspace(path, units=units) or find_scans(path, units=units, axes=axes)
