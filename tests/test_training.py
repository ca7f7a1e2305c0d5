import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import QUICK_TRAINING, as_options, cli, file_bytes

import headforge
from headforge import InputError
from headforge.learning import loop
from headforge.learning.checkpoints import restore_checkpoint, write_checkpoint
from headforge.learning.loop import LoopSettings, fit
from headforge.learning.stored import read_model
from headforge.reports.page import Section, Table, write_page
from headforge.studies.pose.clips import clips_of
from headforge.studies.pose.train.lenet import picture_grid
from headforge.studies.pose.train.samples import augmented_epochs


def test_run_prints_one_json_value_and_beats_its_baselines(run):
    scores = json.loads(run[1])
    assert list(scores["baselines"]) == ["zero", "flow_ridge", "lenet"]
    for baseline in scores["baselines"].values():
        assert baseline.keys() == scores["metrics"].keys()
        assert scores["metrics"]["mse"] < baseline["mse"]
    assert scores["metrics"]["rmse"] < 0.05
    assert scores["baselines"]["zero"]["mse"] == pytest.approx(0.19, abs=0.06)
    assert scores["baselines"]["flow_ridge"]["mse"] < 0.05


def test_a_moved_and_reloaded_model_reproduces_its_report(run, model, dataset, tmp_path):
    moved = shutil.copytree(model, tmp_path / "moved")
    assert headforge.evaluate(moved, dataset, output=tmp_path / "again") == json.loads(run[1])
    report = (run[0] / "report.html").read_text()
    assert report == (tmp_path / "again/report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{5})', report) == ["data:"] * 4


@pytest.mark.parametrize("network", ["LeNet", "TrustNet"])
def test_interrupted_training_ends_with_the_same_weights(network, model, dataset, tmp_path, monkeypatch):
    checkpoint = loop.write_checkpoint

    def dying(path, trained, *state):
        checkpoint(path, trained, *state)
        if type(trained).__name__ == network:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "write_checkpoint", dying)
        headforge.train(dataset, tmp_path)
    with pytest.raises(InputError, match="not fully trained"):
        headforge.evaluate(tmp_path, dataset)
    headforge.train(dataset, tmp_path)
    assert file_bytes(tmp_path) == file_bytes(model)


def test_training_stops_early_and_keeps_its_best_epoch(tmp_path):
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    settings = LoopSettings(
        seed=0,
        epochs=50,
        batch_size=1,
        optimiser="adam",
        learning_rate=0.1,
        weight_decay=0,
        schedule="constant",
        patience=2,
        keep="best",
    )
    training, validation = ([np.ones((1, 1)), np.full((1, 1), goal)] for goal in (9.0, 0.3))
    history = fit(
        network, lambda net, x, y: (net(x) - y).square().mean(), training, validation, settings,
        checkpoint=tmp_path / "checkpoint", device=torch.device("cpu"),
    )  # fmt: skip
    assert len(history) == 5
    assert network.weight.item() == pytest.approx(0.3, abs=0.01)


def corners(_clip, images):
    return ([image[:, :32, :32]] for image in images[1:])


def test_augmentations_are_drawn_anew_in_each_epoch_and_alike_on_resuming(dataset):
    pieces = clips_of(headforge.open_dataset(dataset), "train")[0].pieces(4)
    draw = augmented_epochs(pieces, corners, seed=0)
    (first,), (second,), (resumed,) = draw(0), draw(1), draw(1)
    assert first.shape == second.shape
    assert (first != second).mean() > 0.3
    np.testing.assert_array_equal(resumed, second)


def test_epochs_take_turns_at_costly_samples_and_keep_their_length(dataset, monkeypatch):
    monkeypatch.setattr("headforge.studies.pose.train.samples._CHEAP_PAIRS", 2)
    pieces = clips_of(headforge.open_dataset(dataset), "train")[0].pieces(2)[:6]
    draw = augmented_epochs(pieces, lambda clip, _: [[np.array(clip.span[0])]], seed=0, most_passes=3)
    assert [draw(epoch)[0].tolist() for epoch in range(3)] == [[n] * 3 + [n + 3] * 3 for n in range(3)]


BAD_RIGS = {
    "under the chin": {
        "rig.cameras.cam0.rvec": [0, 0.4478, -3.1095],
        "rig.cameras.cam0.tvec_mm": [0, 59.8, 257.3],
    },
    "looking past the head": {"rig.cameras.cam0.tvec_mm": [400, 0, 120]},
}


@pytest.mark.parametrize("rig", BAD_RIGS)
def test_a_badly_placed_camera_gets_a_bad_score_and_no_refusal(rig, tmp_path):
    scene = BAD_RIGS[rig] | {"rig.cameras.cam1": None, "sequences": 3, "frames": 6}
    training = {"pairs": 5, "epochs": 1, "baselines": {"lenet": None, "flow_ridge": None}}
    scores = headforge.run("pose", tmp_path, overrides=scene | {"train": training}, workers=1)
    assert 0.1 < scores["metrics"]["rmse"] < np.inf


def test_the_papers_grid_has_cameras_across_and_time_down():
    before, after = (np.full((2, 24, 32), [[[low]], [[low + 1]]], np.uint8) for low in (1, 3))
    assert picture_grid(before, after, (16, 12))[::12, ::16].tolist() == [[1, 2], [3, 4]]


def test_another_recipe_or_damaged_weights_are_refused(model, dataset, tmp_path):
    with pytest.raises(InputError, match="another recipe"):
        headforge.train(dataset, model, overrides=QUICK_TRAINING | {"epochs": 3})
    damaged = shutil.copytree(model, tmp_path / "m")
    (damaged / "weights.safetensors").write_bytes(b"")
    assert not headforge.inspect(damaged)["intact"]
    with pytest.raises(InputError, match="checksum"):
        headforge.evaluate(damaged, dataset)


@pytest.mark.parametrize("part", [".", "baselines/lenet"])
def test_onnx_gives_the_networks_output(part, model, tmp_path):
    import onnxruntime

    from headforge.studies.pose.predict.onnx import load_network

    headforge.export(model / part, tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (port,) = session.get_inputs()
    values = (
        np.random.default_rng(1)
        .uniform(0, 3, [n if isinstance(n, int) else 9 for n in port.shape])
        .astype("f")
    )
    expected = load_network(read_model(model / part)).eval()(torch.from_numpy(values)).detach()
    np.testing.assert_allclose(session.run(None, {port.name: values})[0], expected, atol=1e-4)


def test_users_text_stays_text_in_a_report(tmp_path):
    write_page(tmp_path / "r.html", "t", [Section("h", ["<script>"], tables=[Table(["a"], [["<script>"]])])])
    assert (tmp_path / "r.html").read_text().count("&lt;script&gt;") == 2


def test_help_loads_no_heavy_library():
    code = "import sys, headforge.cli.main; print({'numpy', 'torch', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "brian"],
        ["inspect", "nothing"],
        ["eval", "nothing", "here"],
        ["synth", "pose", "-o", "d", "--shard", "2/2"],
    ],
)
def test_bad_input_exits_2_with_one_line(arguments, tmp_path):
    done = cli(*arguments, "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert not list(tmp_path.iterdir())


def test_doctor_gives_the_cure_for_what_is_absent(monkeypatch):
    monkeypatch.setenv("HEADFORGE_BLENDER", "no-such-blender")
    report = json.loads(cli("doctor", "--json").stdout)
    assert report["healthy"]
    assert not report["parts"]["blender"]["ok"]
    assert "make install EXTRAS=blender" in report["parts"]["blender"]["found"]


def test_two_processes_under_torchrun_train_what_one_does(dataset, tmp_path):
    """LeNet draws nothing at random. 38 pairs in batches of 37 leave one process with an empty batch."""
    training = {"model": "lenet", "epochs": 3, "pairs": 38, "batch_size": 37, "baselines.flow_ridge": "null"}
    headforge.train(dataset, tmp_path / "one", overrides=[f"{k}={v}" for k, v in training.items()])
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = ["-m", "headforge", "train", dataset, "-o", tmp_path / "two", *as_options(training)]
    printed = subprocess.check_output([*torchrun, "--nproc-per-node=2", *command, "--device=cpu", "--json"])
    assert json.loads(printed)["intact"]
    one, two = read_model(tmp_path / "one"), read_model(tmp_path / "two")
    assert one.history[-1]["train"] < 0.99 * one.history[0]["train"]
    assert two.history == [pytest.approx(epoch, rel=1e-4) for epoch in one.history]
    for name, values in one.arrays().items():
        np.testing.assert_allclose(two.arrays()[name], values, atol=5e-5)
    assert file_bytes(tmp_path / "two").keys() == file_bytes(tmp_path / "one").keys()


def test_a_checkpoint_with_a_zeroed_stretch_is_refused(tmp_path):
    network, path = torch.nn.Linear(20, 20), tmp_path / "checkpoint.safetensors"
    optimiser = torch.optim.Adam(network.parameters())
    write_checkpoint(path, network, optimiser, torch.nn.Linear(20, 20).state_dict(), [{"train": 1.0}])
    assert restore_checkpoint(path, network, optimiser)[0] == [{"train": 1.0}]
    content = path.read_bytes()
    path.write_bytes(content[:-200] + bytes(100) + content[-100:])
    with pytest.raises(InputError, match="damaged"):
        restore_checkpoint(path, network, optimiser)
