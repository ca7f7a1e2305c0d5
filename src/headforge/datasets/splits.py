"""Dividing sequences of samples into training, validation and test."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from operator import attrgetter

import numpy as np

from headforge.datasets.description import Group, Span, Splits
from headforge.errors import InputError

NAMES = ("train", "validation", "test")


def split_groups(
    groups: list[Group],
    *,
    by: str,
    validation: float,
    test: float,
    seed: int,
    earlier_sizes: Sequence[int] = (),
) -> Splits:
    """Hold out the last heads, the last sequences, each sequence's last stretch, or random steps.

    Parameters
    ----------
    groups
        The sequences.
    by
        `head`, `sequence`, `stretch` or `random`. `auto` is the first that the dataset is large enough for.
    validation, test
        The shares to hold out.
    seed
        For the random split.
    earlier_sizes
        The numbers of samples that the dataset had before each extension. What it had keeps its split.
    """
    batches = _batches(groups, earlier_sizes)
    owner_of: dict[str, Callable[[Group], str]] = {
        "head": attrgetter("subject"),
        "sequence": attrgetter("name"),
    }
    counts = {kind: len(set(map(owner, batches[0]))) for kind, owner in owner_of.items()}
    if by == "auto":
        by = next((kind for kind, count in counts.items() if count >= 3), "stretch")
    if by not in owner_of:
        return _split_within_groups(groups, by, validation, test, seed)
    if counts[by] < 3:
        raise InputError(f"split.by={by} needs three of them, not {counts[by]}. Use split.by=auto.")
    return Splits(by=by, leaky=False, spans=_hold_out_last(batches, owner_of[by], validation, test))


def split_subjects(
    names: list[str],
    sizes: list[int],
    *,
    by: str,
    validation: float,
    test: float,
    seed: int,
    earlier_sizes: Sequence[int] = (),
) -> tuple[list[Group], Splits]:
    """Hold out the last subjects, of `sizes` samples each. `random` deals out single samples, and leaks."""
    subjects = np.repeat(names, sizes).tolist()
    leaky = by == "random"
    starts = np.arange(len(subjects) + 1) if leaky else np.cumsum([0, *sizes])
    groups = [
        Group(name=f"impacts-{first:06d}", span=(first, end), subject=subjects[first])
        for first, end in pairwise(starts.tolist())
    ]
    if len(groups) < 3:
        raise InputError(f"split.by={by} needs three of them, not {len(groups)}. Ask for more.")
    batches = _batches(groups, earlier_sizes)
    if leaky:
        rng = np.random.default_rng(seed)
        batches = [[batch[index] for index in rng.permutation(len(batch))] for batch in batches]
    spans = _hold_out_last(batches, attrgetter("name"), validation, test)
    return groups, Splits(by=by, leaky=leaky, spans={name: sorted(spans[name]) for name in spans})


def cut_into_shards(count: int, most: int, earlier_sizes: Sequence[int]) -> list[range]:
    """Runs of at most `most` of `count` samples. Each extension starts a shard, so no earlier one changes."""
    ends = sorted({0, count, *(size for size in earlier_sizes if size < count)})
    return [
        range(first, min(first + most, stop))
        for start, stop in pairwise(ends)
        for first in range(start, stop, most)
    ]


def _batches(groups: list[Group], earlier_sizes: Sequence[int]) -> list[list[Group]]:
    """The groups of the first dataset, and then those of each extension."""
    sizes = sorted(earlier_sizes)
    return [list(batch) for _, batch in groupby(groups, lambda group: bisect_right(sizes, group.span[0]))]


def _hold_out_last(
    batches: list[list[Group]], owner_of: Callable[[Group], str], validation: float, test: float
) -> dict[str, list[Span]]:
    """Each batch's last new owners are held out: as many as bring the whole nearest to the shares."""
    split_of: dict[str, int] = {}
    spans: dict[str, list[Span]] = {name: [] for name in NAMES}
    for batch in batches:
        new = [owner for owner in dict.fromkeys(map(owner_of, batch)) if owner not in split_of]
        wanted = _assign(len(split_of) + len(new), validation, test)
        lacking = np.bincount(wanted, minlength=3) - np.bincount(list(split_of.values()), minlength=3)
        assigned = np.repeat(range(3), lacking.clip(0))
        split_of |= zip(new, assigned[len(assigned) - len(new) :].tolist(), strict=True)
        for group in batch:
            spans[NAMES[split_of[owner_of(group)]]].append(group.span)
    return spans


def _split_within_groups(groups: list[Group], by: str, validation: float, test: float, seed: int) -> Splits:
    spans: dict[str, list[Span]] = {name: [] for name in NAMES}
    rng = np.random.default_rng(seed)
    leaky = by == "random"
    for start, stop in (group.span for group in groups):
        # The random split deals out steps, so a frame stands in each split that has a step of it.
        assigned = _assign(stop - start - leaky, validation, test)
        if leaky:
            rng.shuffle(assigned)
        firsts = np.flatnonzero(np.diff(assigned, prepend=-1)).tolist()
        for first, end in zip(firsts, [*firsts[1:], len(assigned)], strict=False):
            spans[NAMES[assigned[first]]].append((start + first, start + end + leaky))
    return Splits(by=by, leaky=leaky, spans=spans)


def _assign(count: int, validation: float, test: float) -> np.ndarray:
    """Indices into `NAMES`, in order. A share above zero gets at least one, if training does."""
    held = [max(round(share * count), share > 0) for share in (validation, test)]
    while count and sum(held) >= count:
        held[held[1] > held[0]] -= 1
    return np.repeat(range(3), [count - sum(held), *held]) if count else np.zeros(0, int)
