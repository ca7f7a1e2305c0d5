"""Who owns an output: no job loses another's result, or its own."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import TINY_BRAIN, file_bytes

import headforge
from headforge import InputError
from headforge.assets.anatomy.labels import embedded_anatomy
from headforge.formats.nifti import write_volume
from headforge.outputs import claim_files, claim_folder
from headforge.studies import brain, hood
from headforge.studies.brain.maps import write_kinematics
from headforge.studies.brain.predict import files as brain_files
from headforge.studies.hood.predict import points as hood_points

COARSE = {"head.voxel_mm": 12}
SPIN = np.outer(np.sin(np.linspace(0, np.pi, 41)) ** 2, [20, -10, 5])
QUICK_BRAIN = {"epochs": 2, "width": 8, "oscillators": 4, "baselines.tnn": None, "baselines.cnn": None}


def test_a_folder_is_refused_while_its_job_runs_and_free_once_that_is_killed(tmp_path):
    code = (
        "import pathlib, sys; from headforge.outputs import claim_folder\n"
        "with claim_folder(pathlib.Path(sys.argv[1]), {'seed': 1}):\n"
        "    print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as job:
        job.stdout.readline()
        for seed in (1, 2):
            with pytest.raises(InputError, match="Another job"), claim_folder(tmp_path, {"seed": seed}):
                pass
        job.kill()
    with claim_folder(tmp_path, {"seed": 2}):
        (tmp_path / "result").touch()
    with pytest.raises(InputError, match="another seed"), claim_folder(tmp_path, {"seed": 1}):
        pass


def test_a_job_that_wrote_nothing_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), claim_folder(tmp_path / "out", {"seed": 1}):
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), claim_files({tmp_path / "a": {"seed": 1}}, tmp_path / "a"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_finished_jobs_steps_are_forgotten_with_its_results(tmp_path):
    with claim_folder(tmp_path, {"seed": 1}) as claim:
        claim.store("step", 1.5)
        (tmp_path / "result").touch()
    (tmp_path / "result").unlink()
    with pytest.raises(KeyboardInterrupt), claim_folder(tmp_path, {"seed": 2}) as claim:
        assert claim.recall("step") is None
        claim.store("step", 2.5)
        raise KeyboardInterrupt
    with pytest.raises(InputError, match="another seed"), claim_folder(tmp_path, {"seed": 3}):
        pass


def test_a_half_written_step_is_done_again(tmp_path):
    with claim_folder(tmp_path, {}) as claim:
        (tmp_path / "result").touch()
        claim.store("first", 1.5)
        claim.store("second", 2.5)
    (journal,) = tmp_path.glob("*.jsonl")
    journal.write_bytes(journal.read_bytes()[:-2])
    with claim_folder(tmp_path, {}) as claim:
        assert (claim.recall("first"), claim.recall("second")) == (1.5, None)
        claim.store("second", 3.5)
    with claim_folder(tmp_path, {}) as claim:
        assert claim.recall("second") == 3.5


@pytest.fixture(scope="module")
def brain_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("brain")
    (folder / ".DS_Store").touch()
    overrides = TINY_BRAIN | {f"train.{key}": value for key, value in QUICK_BRAIN.items()}
    headforge.run("brain", folder, overrides=overrides | {"train.folds": 2}, workers=1)
    return folder, overrides | {"train.folds": 2}


def test_eval_replaces_only_its_own_report_and_lists_its_inputs(brain_run, tmp_path):
    model, dataset = brain_run[0] / "model", brain_run[0] / "dataset"
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"other work \(report\.html\)"):
        headforge.evaluate(model, dataset, output=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
    headforge.evaluate(model, dataset, output=brain_run[0])
    assert (
        json.loads((model / "model.json").read_text())["weights_sha256"]
        in (brain_run[0] / "report.html").read_text()
    )
    with pytest.raises(InputError, match="another split"):
        headforge.evaluate(model, dataset, split="all", output=brain_run[0])


@pytest.mark.parametrize("change", [{"train.epochs": 3}, {"sources": 13}, {"seed": 1}])
def test_a_refused_run_changes_nothing(change, brain_run):
    folder, overrides = brain_run
    before = file_bytes(folder)
    with pytest.raises(InputError, match="Choose another folder"):
        headforge.run("brain", folder, overrides=overrides | change)
    assert file_bytes(folder) == before


def test_the_advice_after_divergence_can_be_followed(brain_run, tmp_path):
    dataset = brain_run[0] / "dataset"
    with pytest.raises(InputError, match="Lower `learning_rate`"):
        headforge.train(dataset, tmp_path / "again", overrides={"learning_rate": 1e30, "folds": 0})
    for name in ("again", "fresh"):
        headforge.train(dataset, tmp_path / name, overrides={"learning_rate": 1e-3, "folds": 0})
    assert file_bytes(tmp_path / "again") == file_bytes(tmp_path / "fresh")


def test_a_dataset_that_failed_before_its_first_sample_frees_its_folder(tmp_path, monkeypatch):
    def refuse(*_):
        raise InputError("Check its units.")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="units"):
        patch.setattr("headforge.studies.brain.synth.simulate.solve", refuse)
        headforge.synth("brain", tmp_path, overrides=TINY_BRAIN, workers=1)
    assert (
        headforge.synth("brain", tmp_path, overrides=TINY_BRAIN | {"seed": 1}, workers=1)["shards_made"] == 3
    )


@pytest.mark.parametrize("part", ["baselines/zero", "folds/2", "baselines/zero/folds/1"])
def test_inspect_names_a_deleted_submodel(part, brain_run, tmp_path):
    model = shutil.copytree(brain_run[0] / "model", tmp_path / "model")
    shutil.rmtree(model / part)
    assert headforge.inspect(model)["faults"] == [f"{model / part / 'model.json'} is missing"]


def test_a_leak_is_marked_everywhere_and_found_through_any_ancestor(brain_run, tmp_path):
    first = brain_run[0] / "dataset"
    assert "leaky" not in json.loads((brain_run[0] / "metrics.json").read_text())
    headforge.synth(
        "brain", tmp_path / "other", overrides=brain_run[1] | {"seed": 5, "train.folds": 0}, workers=1
    )
    headforge.train(tmp_path / "other", tmp_path / "child", start_from=brain_run[0] / "model")
    headforge.train(tmp_path / "other", tmp_path / "grandchild", start_from=tmp_path / "child")
    assert "leaky" not in headforge.evaluate(tmp_path / "grandchild", first)
    command = [
        sys.executable,
        "-m",
        "headforge",
        "eval",
        tmp_path / "grandchild",
        first,
        "--split=all",
        "-o",
        tmp_path / "report",
    ]
    assert "leaky: training saw" in subprocess.check_output(command, text=True)
    assert json.loads((tmp_path / "report/metrics.json").read_text())["leaky"] is True


def test_a_validation_subject_is_leaky_in_an_extended_dataset_too(brain_run, tmp_path):
    overrides = brain_run[1] | {"sources": 13}
    headforge.synth("brain", tmp_path, overrides=overrides, reuse=brain_run[0] / "dataset", workers=1)
    assert "leaky" not in headforge.evaluate(brain_run[0] / "model", tmp_path)
    assert "tuned on" in headforge.evaluate(brain_run[0] / "model", tmp_path, split="validation")["leaks"][0]


@pytest.fixture
def recordings(tmp_path):
    for number in (1, 2, 3):
        write_kinematics(tmp_path / f"in/{number}", SPIN / number)
    return tmp_path / "in"


def test_brain_predict_resumes_and_keeps_its_maps(recordings, tmp_path, monkeypatch):
    predict, solved = brain_files._predict_one, []

    def until_the_third(predictor, recording, *more):
        if "in/3" in recording.place and not (tmp_path / "go on").exists():
            raise KeyboardInterrupt
        solved.append(recording.place)
        return predict(predictor, recording, *more)

    monkeypatch.setattr(brain_files, "_predict_one", until_the_third)
    with pytest.raises(KeyboardInterrupt):
        brain.predict_files(recordings, tmp_path / "out", maps=True, overrides=COARSE)
    kept = {path: path.stat().st_ino for path in tmp_path.glob("out/*/*")}
    (tmp_path / "go on").touch()
    rows = brain.predict_files(recordings, tmp_path / "out", maps=True, overrides=COARSE)
    assert len(solved) == 3
    assert kept and kept == {path: path.stat().st_ino for path in kept}
    assert rows == brain.predict_files(recordings, tmp_path / "out", overrides=COARSE)
    assert rows[0]["mps95"] > rows[1]["mps95"] > rows[2]["mps95"]


def test_brain_predict_refuses_another_anatomy_or_an_edited_recording(recordings, tmp_path):
    file, output = recordings / "1/kinematics.csv", tmp_path / "out"
    brain.predict_files(file, output, overrides=COARSE)
    assert "voxel_mm" in (output / "kinematics/report.html").read_text()
    before, anatomy = file_bytes(output), embedded_anatomy()
    labels = np.array([0, 41, 42, 0, 0, 0, 0], np.uint8)[anatomy.tissues[::3, ::3, ::3]]
    write_volume(tmp_path / "own.nii", labels, np.diag([3.0, 3, 3, 1]), "")
    own = {"head.labels": tmp_path / "own.nii", "head.white_labels": [41], "head.grey_labels": [42]}
    with pytest.raises(InputError, match="another anatomy"):
        brain.predict_files(file, output, overrides=COARSE | own)
    write_kinematics(file.parent, 1.1 * SPIN)
    with pytest.raises(InputError, match="another recording"):
        brain.predict_files(file, output, overrides=COARSE)
    assert file_bytes(output) == before


def test_a_recording_that_failed_may_be_corrected(recordings, tmp_path):
    (recordings / "2/kinematics.csv").write_text("no table")
    assert brain.predict_files(recordings, tmp_path / "out", overrides=COARSE)[1]["error"]
    write_kinematics(recordings / "2", SPIN)
    assert brain.predict_files(recordings, tmp_path / "out", overrides=COARSE)[1]["mps95"] > 0


def test_a_name_in_latin_1_costs_no_result(recordings, tmp_path):
    (recordings / "1/kinematics.csv").rename(recordings / "M\udcfcller.csv")
    command = [
        sys.executable,
        "-m",
        "headforge",
        "brain",
        "predict",
        recordings,
        "-o",
        tmp_path / "out",
        "--maps",
    ]
    printed = subprocess.check_output(
        [*command, "--set=head.voxel_mm=12"], text=True, env={"PYTHONIOENCODING": "utf-8"}
    )
    assert "ller.csv" in printed
    assert len((tmp_path / "out/summary.csv").read_text("utf-8").splitlines()) == 4
    assert len(list(tmp_path.glob("out/*/report.html"))) == 3


def test_one_path_serves_as_a_list_and_a_tilde_is_the_home(recordings, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(recordings)
    rows = brain.predict_files("~/in/1/kinematics.csv", "~/out", overrides="head.voxel_mm=12")
    assert [row["file"] for row in rows] == [str(recordings / "1/kinematics.csv")]
    assert (tmp_path / "out/summary.csv").exists()


def test_hood_map_resumes_and_refuses_other_inputs(tmp_path, monkeypatch):
    overrides = {"vehicles": 3, "points": 1, "setting": "draft", "voxels.range_mm": 100}
    headforge.synth("hood", tmp_path / "dataset", overrides=overrides, workers=1)
    headforge.export(tmp_path / "dataset", tmp_path / "decks")
    deck, output = min(tmp_path.glob("decks/*.k")), tmp_path / "map"
    (tmp_path / "points.csv").write_text("x,y\n600,0\n600,150\n")
    options = {"points": tmp_path / "points.csv", "setting": "draft"}
    solve, calls = hood_points.solve, []

    def interrupted_once(structure, launch, meshing):
        calls.append(launch)
        if launch.focus_mm[1] > 100 and not (tmp_path / "go on").exists():
            raise KeyboardInterrupt
        return solve(structure, launch, meshing)

    monkeypatch.setattr(hood_points, "solve", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        hood.map_hood(hood.load_design(deck), output, **options)
    (tmp_path / "go on").touch()
    result = hood.map_hood(hood.load_design(deck), output, **options)
    assert len(calls) == 3
    assert result["points"] == hood.map_hood(hood.load_design(deck), **options)["points"]
    assert (result["euro_ncap"], result["c_ncap"], result["un_r127"]) == (None, None, None)
    assert f"{deck.name} (SHA-256" in (output / "report.html").read_text()

    before = file_bytes(output)
    hood.inspect_deck(deck, tmp_path / "roles.yaml")
    with pytest.raises(InputError, match="another setting"):
        hood.map_hood(hood.load_design(deck), output, **options | {"setting": "standard"})
    with pytest.raises(InputError, match="another roles"):
        hood.map_hood(hood.load_design(deck, roles=tmp_path / "roles.yaml"), output, **options)
    deck.write_text(f"$ edited\n{deck.read_text()}")
    with pytest.raises(InputError, match="another deck"):
        hood.map_hood(hood.load_design(deck), output, **options)
    assert file_bytes(output) == before
