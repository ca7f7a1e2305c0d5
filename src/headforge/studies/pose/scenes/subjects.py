"""Whose heads are rendered: embedded people, or the user's scans."""

from itertools import islice
from pathlib import Path

import numpy as np

from headforge.assets.catalogue import Subject, embedded_subject, find_scans, matches
from headforge.assets.manifest import locate, read_manifest
from headforge.errors import InputError
from headforge.studies.pose.scenes.recipe import Recipe

_TRIES_PER_PERSON = 1000


def choose_subjects(recipe: Recipe) -> list[Subject]:
    """The different heads of a dataset. Sequences take them in turn."""
    wanted = min(recipe.subjects or recipe.sequences, recipe.sequences)
    if recipe.heads == "embedded":
        candidates = (
            embedded_subject(recipe.seed, index) for index in range(_TRIES_PER_PERSON * wanted)
        )
        subjects = list(islice((one for one in candidates if matches(one, recipe.select)), wanted))
    else:
        scans = [scan for scan in _scans(recipe) if matches(scan, recipe.select)]
        # A folder's order may follow age or date, and the last heads are the ones held out.
        order = np.random.default_rng(recipe.seed).permutation(len(scans))
        subjects = [scans[index] for index in order[:wanted]]
    if len(subjects) < (wanted if recipe.subjects else 1):
        raise InputError(
            f"heads={recipe.heads} has {len(subjects)} heads that match select={recipe.select}. "
            "Widen `select`, or lower `subjects`."
        )
    return subjects


def _scans(recipe: Recipe) -> list[Subject]:
    asset = read_manifest().get(recipe.heads)
    if asset is None:
        return find_scans(Path(recipe.heads), units=recipe.heads_units, axes=recipe.heads_axes)
    return find_scans(locate(recipe.heads), units=asset.units, axes=asset.axes or recipe.heads_axes)
