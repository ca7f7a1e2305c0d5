import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import h5py
import numpy as np
import pytest
import torch
from conftest import CHECKOUT, TINY, TINY_BRAIN, as_options, cli, file_bytes, read_all
from hypothesis import given
from hypothesis import strategies as st

import headforge
from headforge import InputError
from headforge.datasets.dataset import Dataset
from headforge.datasets.description import Description, FieldInfo, Group, Splits, new_stage
from headforge.datasets.shards import find_fields, read_shard, write_shard
from headforge.datasets.splits import split_groups
from headforge.jobs.workers import Cores


@pytest.fixture
def copy(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "copy")


def test_plain_h5py_opens_a_shard(dataset):
    with h5py.File(min(dataset.glob("sensor-*/*.h5"))) as shard:
        assert shard["images"].shape == (20, 2, 240, 320)
        np.testing.assert_array_equal(shard["images"][3], headforge.open_dataset(dataset)[3]["images"])


def test_killed_runs_with_any_workers_end_as_an_unbroken_one(dataset, tmp_path):
    folder, recipe = tmp_path / "d", headforge.open_dataset(dataset).description.recipe
    arguments = ["synth", "pose", "-o", folder, *as_options(TINY | {"train": recipe["train"]})]
    for workers, shards in ((2, 1), (1, 5), (3, 8)):
        command = [sys.executable, "-m", "headforge", *arguments, f"--workers={workers}"]
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while len(list(folder.glob("*/*.h5"))) < shards and process.poll() is None:
            time.sleep(0.01)
        process.kill()
        process.wait()
    assert cli(*arguments).returncode == 0
    assert file_bytes(folder) == file_bytes(dataset)


def test_parts_made_apart_form_the_same_dataset(dataset, tmp_path):
    headforge.synth("pose", tmp_path, overrides=TINY, shard=(1, 2), reuse=[dataset])
    with pytest.raises(InputError, match=r"000000\.h5 is missing"):
        headforge.open_dataset(tmp_path)
    result = headforge.synth("pose", tmp_path, overrides=TINY, shard=(0, 2), reuse=[dataset])
    assert (result["shards_made"], result["shards_reused"]) == (0, 4)
    np.testing.assert_array_equal(read_all(tmp_path, "images"), read_all(dataset, "images"))


def test_another_noise_level_reuses_the_renders_and_another_seed_does_not(dataset, tmp_path):
    headforge.synth("pose", tmp_path / "quiet", overrides=TINY | {"noise": 0}, reuse=[dataset])
    assert min(tmp_path.glob("quiet/render-*/*.h5")).samefile(min(dataset.glob("render-*/*.h5")))
    np.testing.assert_array_equal(read_all(tmp_path / "quiet", "images"), read_all(dataset, "clean_images"))
    headforge.synth("pose", tmp_path / "other", overrides=TINY | {"seed": 1}, reuse=[dataset], shard=(0, 7))
    assert min(tmp_path.glob("other/render-*")).name != min(dataset.glob("render-*")).name


def test_a_full_disk_leaves_no_shard(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    done = cli("synth", "pose", "-o", tmp_path, "--set=sequences=1", "--set=frames=20", preexec_fn=small_disk)
    assert done.returncode == 2
    assert "000000.h5" in done.stderr
    assert [path.name for path in file_bytes(tmp_path)] == ["dataset.json"]


@pytest.mark.parametrize("damage", ["cut", "empty", "delete", "swap"])
def test_a_bad_shard_is_named_and_then_made_again(damage, copy, dataset):
    first, shard = sorted(copy.glob("sensor-*/*.h5"))[1:3]
    shard.write_bytes({"cut": shard.read_bytes()[:-1], "swap": first.read_bytes()}.get(damage, b""))
    if damage == "delete":
        shard.unlink()
    with pytest.raises(InputError, match=shard.name):
        headforge.open_dataset(copy)
    assert headforge.synth("pose", copy, overrides=TINY)["shards_made"] == 1
    assert shard.read_bytes() == (dataset / shard.relative_to(copy)).read_bytes()


def test_a_flipped_bit_is_found_by_reading_and_by_inspect(copy):
    shard = min(copy.glob("sensor-*/*.h5"))
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    with pytest.raises(InputError, match=shard.name):
        read_all(copy, "images")
    done = cli("inspect", copy)
    assert (done.returncode, "fails its checksum" in done.stderr) == (2, True)


def test_a_folder_with_other_work_is_left_alone(copy, dataset, tmp_path):
    with pytest.raises(InputError, match="another seed"):
        headforge.synth("pose", copy, overrides=TINY | {"seed": 1})
    for write in (headforge.export, headforge.train, lambda _, to: headforge.synth("pose", to)):
        with pytest.raises(InputError, match="other work"):
            write(dataset, tmp_path)
    assert file_bytes(copy) == file_bytes(dataset)
    assert list(tmp_path.iterdir()) == [copy]


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 60), st.sampled_from(["auto", "random"]))
def test_splits_share_no_frame_and_no_head_unless_they_say_so(sequences, heads, frames, by):
    groups = [
        Group(name=str(i), span=(i * frames, (i + 1) * frames), subject=str(i % heads))
        for i in range(sequences)
    ]
    splits = split_groups(groups, by=by, validation=0.2, test=0.1, seed=0)
    members = [
        [i for start, stop in spans for i in range(start + splits.leaky, stop)]
        for spans in splits.spans.values()
    ]
    everything = [i for i in range(sequences * frames) if not splits.leaky or i % frames]
    assert sorted(itertools.chain(*members)) == everything
    assert splits.leaky == (by == "random")
    if by == "auto" and min(sequences, heads) >= 3:
        owners = [{groups[i // frames].subject for i in member} for member in members]
        assert all(owners)
        assert sum(map(len, owners)) == min(sequences, heads)


@given(
    st.lists(st.integers(1, 70), min_size=1, max_size=3),
    st.sampled_from(["u1", "f2", "f4", "i8", "?"]),
    st.sampled_from([0, 255, None]),
    st.data(),
)
def test_direct_reads_give_what_hdf5_wrote(tmp_path_factory, shape, dtype, fill, data):
    values = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    if fill is not None:  # the ends of the checksum's range
        values.view("u1")[:] = 1 if dtype == "?" else fill
    write_shard(path := tmp_path_factory.mktemp("s") / "0.h5", {"before": np.arange(9), "x": values})
    start = data.draw(st.integers(0, shape[0] - 1))
    stop = data.draw(st.integers(start + 1, shape[0]))
    read = find_fields(path)["x"].read(start, stop)
    assert (read.shape, read.tobytes()) == (values[start:stop].shape, values[start:stop].tobytes())


def test_of_two_writers_the_first_ones_shard_stays(tmp_path):
    for value in (1, 2):
        write_shard(tmp_path / "0.h5", {"x": np.array([value])})
    assert read_shard(tmp_path / "0.h5")["x"] == [1]
    assert os.listdir(tmp_path) == ["0.h5"]  # noqa: PTH208


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_loader_workers_give_a_split_whole_and_in_order(dataset, start):
    whole, split = (
        headforge.open_dataset(dataset),
        headforge.open_dataset(dataset, "train", fields=["images"]),
    )
    assert list(split[-1]) == ["images"]  # read before the workers start
    loader = torch.utils.data.DataLoader(split, 7, num_workers=2, multiprocessing_context=start)
    loaded = torch.cat([batch["images"] for batch in loader])
    np.testing.assert_array_equal(loaded, whole.take("images", whole.samples("train")))
    for wrong in ({"split": "val"}, {"fields": ["image"]}):
        with pytest.raises(InputError, match="Choose"):
            headforge.open_dataset(dataset, **wrong)


def test_the_manuals_training_loop_runs(dataset):
    manual = (CHECKOUT / "docs/clusters.md").read_text()
    code = manual.split("```python")[1].split("```")[0].replace("runs/pose/dataset", str(dataset))
    exec(code, names := {})
    assert names["loss"].isfinite()


def test_processes_that_share_a_folder_make_one_processs_data(tmp_path):
    headforge.synth("brain", tmp_path / "alone", overrides=TINY_BRAIN, workers=1)
    command = [sys.executable, "-m", "headforge", "synth", "brain", "-o", tmp_path / "shared"]
    parts = [subprocess.Popen([*command, *as_options(TINY_BRAIN), f"--shard={i}/3"]) for i in range(3)]
    assert [part.wait() for part in parts] == [0, 0, 0]
    assert file_bytes(tmp_path / "shared") == file_bytes(tmp_path / "alone")


def test_a_call_whose_worker_dies_is_tried_again_and_stops_no_other(tmp_path):
    def call(name, deaths):
        with (tmp_path / name).open("a") as tries:
            tries.write("x")
        if (tmp_path / name).stat().st_size <= deaths:
            os.kill(os.getpid(), signal.SIGKILL)

    with Cores(2) as cores:
        assert cores.run([partial(call, "once", 1), partial(call, "never", 0)], "") is None
        assert "died" in cores.run([partial(call, "always", 9), partial(call, "beside", 0)], "")
    tries = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert tries == {"once": 2, "never": 1, "always": 3, "beside": 1}


def test_no_flipped_bit_in_a_shards_own_structures_changes_a_value(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 2))
    stage = new_stage("x", 1, None, {"x": FieldInfo(unit="", axes=[])})
    splits = Splits(by="head", leaky=False, spans={})
    description = Description(
        study="x", recipe={}, provenance={}, stages=[stage], shard_sizes=[3], groups=[], splits=splits
    )
    path = stage.shard_path(tmp_path, 0)
    write_shard(path, {"x": values})
    whole, refused = path.read_bytes(), 0
    for place in range(512, 2100):  # the superblock, the array's header, and the index of its chunks
        damaged = bytearray(whole)
        damaged[place] ^= 1 << (place % 8 if whole[place] != 0x11 else 0)
        path.write_bytes(damaged)
        try:
            np.testing.assert_array_equal(Dataset(tmp_path, description).read("x", 0, 3), values)
        except InputError:
            refused += 1
    assert refused > 50
