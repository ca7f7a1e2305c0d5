"""Raising a dataset's size makes only the new samples, and moves none to another split."""

import shutil

import numpy as np
import pytest
from conftest import file_bytes
from hypothesis import given
from hypothesis import strategies as st
from stage_outputs import RECIPES

import headforge
from headforge import InputError
from headforge.datasets.description import Group
from headforge.datasets.splits import split_groups, split_subjects
from headforge.studies.pose.synth import plan_dataset
from headforge.workflow import load_recipe

CHEAPER = {"hood": {"setting": "draft"}, "pose": {"passes": [], "rig.cameras.cam1": None}}
SIZE_KEYS = {
    "pose": "sequences",
    "brain": "sources",
    "hood": "vehicles",
    "tms": "heads",
    "assault": "impacts",
}


def members(folder):
    dataset = headforge.open_dataset(folder)
    return {split: set(dataset.samples(split).tolist()) for split in ("train", "validation", "test")}


def shards(folder):
    return {path.relative_to(folder): path.stat().st_ino for path in folder.glob("*/*.h5")}


@pytest.mark.parametrize("study", SIZE_KEYS)
def test_a_larger_size_extends_the_dataset(study, tmp_path):
    small = RECIPES[study] | CHEAPER.get(study, {})
    large = small | {SIZE_KEYS[study]: small[SIZE_KEYS[study]] + 1}
    folder = tmp_path / "dataset"
    first = headforge.synth(study, folder, overrides=small, workers=1)
    kept, splits = shards(folder), members(folder)
    second = headforge.synth(study, folder, overrides=large, workers=1)
    assert (second["shards_made"], second["shards_reused"]) == (1, first["shards"])
    assert kept.items() <= shards(folder).items()
    assert all(splits[name] <= now for name, now in members(folder).items())
    assert headforge.inspect(folder)["intact"]
    assert headforge.inspect(folder)["samples"] == second["samples"] > first["samples"]
    assert headforge.synth(study, folder, overrides=large, workers=1)["shards_made"] == 0
    with pytest.raises(InputError, match=f"another {SIZE_KEYS[study]}"):
        headforge.synth(study, folder, overrides=small)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    make_blows(folder, impacts=4)
    return folder


def make_blows(folder, *, reuse=(), shard=(0, 1), **keys):
    overrides = RECIPES["assault"] | keys
    return headforge.synth("assault", folder, overrides=overrides, reuse=reuse, shard=shard, workers=1)


def test_the_smaller_dataset_stays_whole_until_the_larger_one_is(small, tmp_path):
    folder = shutil.copytree(small, tmp_path / "dataset")
    make_blows(folder, impacts=13, shard=(0, 2))
    assert len(headforge.open_dataset(folder)) == 4
    with pytest.raises(InputError, match="being extended to 13 samples"):
        make_blows(folder, impacts=5)
    make_blows(folder, impacts=13, shard=(1, 2))

    # The same comes of --reuse, and of the recipe that the dataset states.
    assert make_blows(tmp_path / "reusing", impacts=13, reuse=small)["shards_made"] == 2
    make_blows(tmp_path / "anew", impacts=13, split={"earlier_sizes": [4]})
    assert file_bytes(folder) == file_bytes(tmp_path / "reusing") == file_bytes(tmp_path / "anew")


def test_shards_of_an_extension_that_was_given_up_are_not_taken_for_another(small, tmp_path):
    folder = shutil.copytree(small, tmp_path / "dataset")
    make_blows(folder, impacts=30, shard=(1, 30))
    (folder / "extension.json").unlink()
    make_blows(folder, impacts=6)
    make_blows(tmp_path / "anew", impacts=6, reuse=small)
    assert file_bytes(folder) == file_bytes(tmp_path / "anew")


def test_synth_says_what_it_reused_and_why_not(small, tmp_path):
    finer = make_blows(tmp_path / "a", draft_voxel_mm=14, reuse=small)
    assert (finer["shards_made"], finer["not_reused"]) == (1, [])
    assert finer["stages_reused"] == ["impacts", "simulated_cohort"]
    other = make_blows(tmp_path / "b", seed=9, reuse=small)
    assert (other["shards_reused"], other["stages_reused"]) == (0, [])
    assert "another seed" in other["not_reused"][0]


def test_a_pose_sequence_that_changes_its_split_is_not_taken_for_the_same():
    three, four = (plan_dataset(load_recipe("pose", {"sequences": count, "frames": 2})) for count in (3, 4))
    assert three.description.stages == four.description.stages
    keys = zip(three.description.shard_keys(), four.description.shard_keys(), strict=False)
    assert [one == other for one, other in keys][:2] == [True, False]  # the second moves into training


@given(
    st.lists(st.integers(3, 60), min_size=2, max_size=5, unique=True).map(sorted),
    st.sampled_from(["head", "sequence", "stretch", "random", "source", "random source"]),
    st.integers(3, 60),
)
def test_no_sample_changes_its_split_however_a_dataset_grows(counts, by, heads):
    def split(count):
        shares = {
            "validation": 0.15,
            "test": 0.2,
            "seed": 1,
            "earlier_sizes": [5 * c for c in counts if c < count],
        }
        if by.endswith("source"):
            return split_subjects(list(map(str, range(count))), [5] * count, by=by.split()[0], **shares)[1]
        groups = [Group(name=str(i), span=(5 * i, 5 * i + 5), subject=str(i % heads)) for i in range(count)]
        return split_groups(groups, by=by, **shares)

    first, last = split(counts[0]), split(counts[-1])
    assert all(set(first.spans[name]) <= set(last.spans[name]) for name in first.spans)
    if by in ("sequence", "source"):
        np.testing.assert_allclose(last.count("test") / 5, 0.2 * counts[-1], atol=1)
