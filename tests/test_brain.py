import csv
import json
import shutil
from itertools import pairwise

import nibabel
import numpy as np
import pytest
import torch
from conftest import as_options, cli, file_bytes, read_all
from scipy import ndimage

import headforge
from headforge import InputError
from headforge.assets.anatomy.labels import Region, Tissue, embedded_anatomy
from headforge.assets.anatomy.outline import grown
from headforge.formats.kinematics import Hints
from headforge.formats.nifti import write_volume
from headforge.learning import loop
from headforge.measures.frames import pose_to_matrix
from headforge.studies import brain
from headforge.studies.brain.basis import Basis
from headforge.studies.brain.kinematics import MIRRORED_SPIN, onset_of, peak_speed, points_backwards, spin_up
from headforge.studies.brain.maps import write_kinematics
from headforge.studies.brain.scenes.impacts import Impact
from headforge.studies.brain.synth.cases import find_cases
from headforge.studies.brain.synth.head import build_head
from headforge.studies.brain.train.paper import task_shares
from headforge.studies.brain.train.paper_networks import paper_input
from headforge.studies.brain.train.recurrence import Recurrence
from headforge.workflow import load_recipe

COARSE = {"head.voxel_mm": 10}
SMALL = COARSE | {"sources": 40, "compression.modes": 48, "compression.pilot": 16, "split.test": 0.1}
QUICK = {"epochs": 25, "oscillators": 16, "width": 32, "learning_rate": 0.01, "batch_size": 8}
ALONE = {"baselines.tnn": None, "baselines.cnn": None}
PAPER = {
    "baselines.tnn.frames": 4,
    "baselines.tnn.epochs": 1,
    "baselines.cnn.frames": 300,
    "baselines.cnn.epochs": 2,
}
SPIN = np.outer(np.interp(np.arange(71), [5, 17, 70], [0, 20, 14]), [0.6, 0.48, 0.64])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("brain")
    training = {f"train.{key}": value for key, value in (QUICK | PAPER).items()}
    done = cli("run", "brain", "-o", folder, "--json", *as_options(SMALL | training))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == json.loads((folder / "metrics.json").read_text())
    return folder


@pytest.fixture(scope="module")
def solver():
    return brain.Predictor(overrides=COARSE)


@pytest.fixture(scope="module")
def surrogate(folder):
    return brain.Predictor(folder / "model")


def recording(home, spin=SPIN):
    write_kinematics(home, spin)
    return home / "kinematics.csv"


def impacts(count, variant=0, **overrides):
    recipe = load_recipe("brain", overrides)
    return [Impact(recipe, source, variant, None).spin_rad_s() for source in range(count)]


def test_the_embedded_head_is_whole_and_of_a_typical_size():
    anatomy = embedded_anatomy()
    assert 1450 < anatomy.brain.sum() / 1000 < 1580
    assert set(np.unique(anatomy.regions)) == {0, *Region}
    inside = np.isin(anatomy.tissues, (Tissue.WHITE, Tissue.GREY, Tissue.CSF))
    assert set(np.unique(anatomy.tissues[ndimage.binary_dilation(inside) & ~inside])) == {Tissue.BONE}
    np.testing.assert_allclose(anatomy.brain_points_mm().mean(0), 0, atol=0.5)


def test_augmentation_scales_mirrors_and_shifts_as_the_paper_does():
    spins = impacts(30, **{"augment.peak_rad_s": [2, 40], "augment.onset_ms": [31, 31]})
    assert 2 <= min(map(peak_speed, spins)) < 10 and 32 < max(map(peak_speed, spins)) <= 40
    assert not any(map(points_backwards, spins))
    assert all(
        spin.shape == (101, 3) and (spin[:32] == spin[0]).all() and onset_of(spin) < 33 for spin in spins
    )


def test_six_variants_are_the_six_orders_of_the_axes_within_the_generators_limits():
    plain = {"augment": {"turn_deg": 0, "peak_rad_s": None, "mirror": False, "onset_ms": [0, 0]}}
    variants = [impacts(1, variant, **plain)[0] for variant in range(6)]
    assert len({tuple(np.argsort(spin[20])) for spin in variants}) == 6
    np.testing.assert_allclose(np.sort(variants, 2), [np.sort(variants[0], 1)] * 6)
    sources = np.array(impacts(100, **plain))
    assert 45 < peak_speed(sources) <= 60.01 and 15_000 < peak_speed(spin_up(sources)) <= 20_001


def test_the_papers_input_hides_the_future_and_its_tasks_run_backwards():
    spin = torch.arange(101.0)[None, :, None].expand(2, -1, 3)
    inputs = paper_input(spin, torch.tensor([31, 90]))
    picture = inputs[0, :606].reshape(6, 101)
    assert picture[:, 31].tolist() == pytest.approx([31] * 3 + [10] * 3) and not picture[:, 32:].any()
    assert inputs[:, 606:].argmax(1).tolist() == [5, 0]
    assert task_shares(3, "sequential") == {3: 1, 2: 0.5, 1: 0.25, 0: 0.25}


def test_the_hand_written_gradient_of_the_recurrence_is_right():
    torch.manual_seed(0)
    inputs = [(0.5 * torch.randn(shape).double()).requires_grad_() for shape in ((5, 2, 10), (4, 10), (3, 4))]
    assert torch.autograd.gradcheck(Recurrence.apply, (*inputs, torch.randn(2, 4).double()))


def test_a_source_stays_in_one_split_and_the_pilot_in_training(folder):
    dataset = headforge.open_dataset(folder / "dataset")
    train, validation, test = (dataset.samples(split) for split in ("train", "validation", "test"))
    assert len({*train // 2}) + len({*validation // 2}) + len({*test // 2}) == 40
    assert set(dataset.description.provenance["pilot"]) <= set(train)


def test_stored_coefficients_restore_the_solvers_strain_to_the_stated_error(folder, solver):
    dataset = headforge.open_dataset(folder / "dataset")
    basis, sample = Basis.from_arrays(dataset.common("head") | dataset.common("basis")), dataset[-1]
    true = solver.predict(sample["angular_velocity"])
    errors = np.sqrt(np.square(basis.strain(sample["coefficients"]) - true.mps).mean(1))
    assert errors[np.square(true.mps).sum(1).argmax()] == pytest.approx(
        sample["compression_mps_rmse"], rel=1e-2
    )
    assert errors.max() < 0.05 * true.mps95 and sample["mps95"] == pytest.approx(true.mps95)
    np.testing.assert_allclose(basis.project(basis.expand(np.eye(48))), np.eye(48), atol=1e-3)


def test_shards_made_apart_equal_those_of_one_run(folder, tmp_path):
    for part in (1, 0):
        headforge.synth("brain", tmp_path, overrides=SMALL, workers=1, shard=(part, 2))
    np.testing.assert_array_equal(
        read_all(tmp_path, "coefficients"), read_all(folder / "dataset", "coefficients")
    )


def test_the_model_learns_and_the_report_shows_the_papers_networks(folder):
    scores = json.loads((folder / "metrics.json").read_text())
    own, zero, cnn = scores["metrics"], scores["baselines"]["zero"], scores["baselines"]["cnn"]
    assert own["mps_rmse"] < 0.25 * zero["mps_rmse"] and cnn["mps_rmse"] < zero["mps_rmse"]
    assert own.keys() == scores["baselines"]["tnn"].keys() and cnn["frames_ms"] == [31, 90]
    assert (
        "Attention of tnn" in (report := (folder / "report.html").read_text()) and "not converged" in report
    )


def test_the_model_is_causal_mirror_symmetric_and_at_rest_until_it_is_struck(surrogate):
    mesh, whole = surrogate.grid.mesh, surrogate.predict(SPIN)
    assert whole.source == "model" and not whole.mps[:6].max() > 1e-6
    np.testing.assert_allclose(surrogate.predict(SPIN[:30]).mps, whole.mps[:30], atol=1e-5)
    mirrored = surrogate.predict(SPIN * MIRRORED_SPIN)
    np.testing.assert_allclose(
        mesh.volume(mirrored.peak_mps)[:, ::-1], mesh.volume(whole.peak_mps), atol=1e-5
    )


def test_an_impact_out_of_range_goes_to_the_models_own_solver(surrogate, solver):
    result = surrogate.predict(3.6 * SPIN)
    assert result.source == "solver" and "speed of 72 rad/s" in result.why_not_model
    np.testing.assert_allclose(result.mps, solver.predict(3.6 * SPIN).mps, atol=1e-4)


def test_a_killed_training_resumes_to_the_same_weights(folder, tmp_path, monkeypatch):
    options = {"overrides": QUICK | ALONE | {"epochs": 3}}
    headforge.train(folder / "dataset", tmp_path / "whole", **options)
    save = loop.write_checkpoint
    monkeypatch.setattr(loop, "write_checkpoint", lambda *arguments: (save(*arguments), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        headforge.train(folder / "dataset", tmp_path / "killed", **options)
    monkeypatch.undo()
    headforge.train(folder / "dataset", tmp_path / "killed", **options)
    assert file_bytes(tmp_path / "killed") == file_bytes(tmp_path / "whole")


def test_five_folds_of_baseline_training_hold_out_each_free_source_once(folder, tmp_path):
    overrides = {"folds": 5, "strategy": "baseline", "frames": 20, "epochs": 1, "baselines.zero": None}
    headforge.train(folder / "dataset", tmp_path, model="cnn", overrides=overrides)
    held = [
        json.loads(path.read_text())["fitted"]["held_out"] for path in tmp_path.glob("folds/*/model.json")
    ]
    pilot = headforge.open_dataset(folder / "dataset").description.provenance["pilot"]
    free = [sample for sample in range(66) if sample & ~1 not in pilot]
    assert sorted(sample for fold in held for sample in fold) == free
    assert all(sample ^ 1 in fold for fold in held for sample in fold)
    assert (
        len(headforge.evaluate(tmp_path, folder / "dataset")["metrics"]["cross_validation"]["mps_rmse"]) == 5
    )
    paper = brain.Predictor(tmp_path)
    assert [paper.predict(spin).source for spin in (SPIN[:55], SPIN)] == ["model", "solver"]


def test_onnx_stepped_frame_by_frame_gives_the_models_displacement(folder, surrogate, tmp_path):
    import onnxruntime

    headforge.export(folder / "model", tmp_path)
    session, about = (
        onnxruntime.InferenceSession(tmp_path / "model.onnx"),
        json.loads((tmp_path / "onnx.json").read_text()),
    )
    output = np.zeros(about["state_size"])
    for before, now in pairwise(SPIN[:31]):
        inputs = np.float32(np.r_[before, now, output[: about["state_size"]]])
        output = session.run(None, {about["input"]: inputs[None]})[0][0]
    volume = (
        nibabel.load(tmp_path / "modes.nii.gz").get_fdata().swapaxes(3, 4) @ output[about["state_size"] :]
    )
    expected = surrogate.grid.mesh.volume(
        surrogate.predict(SPIN).displacement_mm[30], of_nodes=True, outside=np.nan
    )
    np.testing.assert_allclose(volume, expected, atol=1e-2)


def test_solver_and_model_write_maps_on_one_grid(folder, tmp_path):
    path = recording(tmp_path)
    done = cli(
        "brain", "predict", path, "-o", tmp_path / "a", "--json", "--displacement", *as_options(COARSE)
    )
    (solved,), (modelled,) = (
        json.loads(done.stdout),
        brain.predict_files([path], tmp_path / "b", model=folder / "model"),
    )
    assert (solved["source"], modelled["source"], solved["peak_rad_s"]) == (
        "solver",
        "model",
        pytest.approx(20),
    )
    assert modelled["mps95"] == pytest.approx(solved["mps95"], rel=0.2)
    one, other, peak = (
        nibabel.load(tmp_path / name)
        for name in ("a/kinematics/mps.nii.gz", "b/kinematics/mps.nii.gz", "a/kinematics/peak_mps.nii.gz")
    )
    assert one.shape == other.shape == (*peak.shape, 71) and (one.affine == other.affine).all()
    assert np.nanpercentile(peak.get_fdata(), 95) == pytest.approx(solved["mps95"])
    assert nibabel.load(tmp_path / "a/kinematics/displacement.nii.gz").shape[3:] == (71, 3)
    assert "no diagnostic device" in (tmp_path / "a/kinematics/report.html").read_text()


def test_a_bad_file_costs_only_its_own_row_and_names_stay_text(tmp_path):
    files = [
        recording(tmp_path / "=a,b"),
        tmp_path / "absent.csv",
        recording(tmp_path / "c", SPIN.clip(0, 11)),
    ]
    names = [path.relative_to(tmp_path) for path in files]
    done = cli("brain", "predict", *names, "-o", "out", "--json", *as_options(COARSE), cwd=tmp_path)
    good, bad, clipped = json.loads(done.stdout)
    assert done.returncode == 2 and "absent.csv" in done.stderr and "Traceback" not in done.stderr
    assert bad["mps95"] is None and 0 < clipped["mps95"] < good["mps95"] and "clipped" in clipped["flags"][0]
    rows = list(csv.DictReader((tmp_path / "out/summary.csv").open(encoding="utf-8")))
    assert [row["file"] for row in rows] == ["'=a,b/kinematics.csv", "absent.csv", "c/kinematics.csv"]
    assert not list(tmp_path.glob("out/*/*"))


def test_equal_names_get_their_own_maps_and_other_results_are_not_overwritten(tmp_path):
    files, output = [recording(tmp_path / "a"), recording(tmp_path / "b", SPIN / 2)], tmp_path / "out"
    assert len({row["maps"] for row in brain.predict_files(files, output, maps=True, overrides=COARSE)}) == 2
    with pytest.raises(InputError, match="another recording"):
        brain.predict_files(files[:1], output, overrides=COARSE)
    with pytest.raises(InputError, match="another recording"):
        brain.predict_files(files, output, axes="sae", overrides=COARSE)
    row = brain.predict_files([*files, recording(tmp_path / "c")], output, overrides=COARSE)[0]
    peak = nibabel.load(output / "kinematics/peak_mps.nii.gz").get_fdata()
    assert np.nanpercentile(peak, 95) == pytest.approx(row["mps95"])  # neither lost nor stale


def test_a_users_labels_in_another_voxel_order_and_pitch_give_the_same_strain(solver, tmp_path):
    anatomy, reorder = embedded_anatomy(), np.eye(4)[:, [2, 0, 1, 3]] * [3, 3, 3, 1]
    labels = np.array([0, 41, 42, 0, 0, 0, 0], np.uint8)[anatomy.tissues[::3, ::3, ::3]].transpose(2, 0, 1)
    write_volume(
        tmp_path / "l.nii.gz", labels, pose_to_matrix([9, -30, 4, -20, 0, 0]) @ anatomy.affine @ reorder, ""
    )
    own = COARSE | {"head.labels": tmp_path / "l.nii.gz"}
    with pytest.raises(InputError, match="no human brain"):
        brain.Predictor(overrides=own)
    own |= {"head.white_labels": [41], "head.grey_labels": [42]}
    assert brain.Predictor(overrides=own).predict(SPIN).mps95 == pytest.approx(
        solver.predict(SPIN).mps95, rel=0.05
    )
    assert len(build_head(load_recipe("brain", own).head).body.springs) > 100  # its falx
    assert any(map(points_backwards, impacts(10, **own)))
    for flip in ([-1, -1, 1, 1], [-1, 1, -1, 1], [1, -1, -1, 1]):
        write_volume(tmp_path / "l.nii.gz", labels, np.diag(flip) @ anatomy.affine @ reorder, "")
        with pytest.raises(InputError, match="faces backwards"):
            brain.Predictor(overrides=own)


def test_recordings_can_be_the_sources(tmp_path):
    for index, factor in enumerate((0, 0, 1, 2)):  # a repeat counts once, and displaces no other
        recording(tmp_path / f"in/{index}", SPIN * [1, factor, 1])
    overrides = SMALL | {
        "recordings.files": [str(tmp_path / "in")],
        "augment.peak_rad_s": None,
        "variants": 6,
    }
    assert headforge.synth("brain", tmp_path / "d", overrides=overrides, workers=1)["samples"] == 18
    assert peak_speed(read_all(tmp_path / "d", "angular_velocity")) == pytest.approx(
        peak_speed(SPIN * [1, 2, 1]), rel=0.01
    )


def test_an_export_imports_whole_and_fine_tunes(folder, tmp_path):
    headforge.export(folder / "dataset", tmp_path / "files")
    for home in sorted((tmp_path / "files").glob("impact-*"))[20:]:
        shutil.rmtree(home)
    brain.import_displacements(tmp_path / "files", tmp_path / "d", voxel_mm=10)
    dataset, imported = headforge.open_dataset(folder / "dataset"), headforge.open_dataset(tmp_path / "d")
    basis, own = Basis.from_arrays(dataset.common("head") | dataset.common("basis")), imported[0]
    original = dataset[int(imported.description.groups[0].name.removeprefix("impact-"))]
    np.testing.assert_array_almost_equal(own["displacement"], basis.expand(original["coefficients"]), 4)
    np.testing.assert_allclose(own["angular_velocity"], original["angular_velocity"], atol=1e-5)
    headforge.train(
        tmp_path / "d", tmp_path / "m", start_from=folder / "model", overrides=ALONE | {"epochs": 3}
    )
    scores = headforge.evaluate(tmp_path / "m", tmp_path / "d", output=tmp_path / "r")
    assert scores["metrics"]["mps_rmse"] < 0.5 * scores["baselines"]["from_scratch"]["mps_rmse"]
    with pytest.raises(InputError, match="out of the model's range"):
        brain.Predictor(tmp_path / "m").predict(5 * SPIN)


def simulations(folder, deform, start_s=0.0):
    """Three impacts on scattered nodes, in the SAE frame that their kinematics declare."""
    nodes_mm = np.random.default_rng(0).permutation(embedded_anatomy().brain_points_mm(3))[:3000]
    nodes_mm, times_s = nodes_mm[:, [1, 0, 2]] * [1, 1, -1], np.arange(0, 0.0701, 0.002)
    for index in range(1, 4):
        path = recording(folder / str(index))
        path.write_text("Axes: SAE J211\n" + path.read_text())
        moved_mm = index * times_s[:, None, None] * deform(nodes_mm)
        np.savez(
            path.with_name("displacement"),
            time_s=start_s + times_s,
            nodes_mm=nodes_mm,
            displacement_mm=moved_mm,
        )
    return folder


def test_scattered_nodes_in_another_frame_are_resampled_exactly_if_the_field_is_linear(tmp_path):
    source = simulations(tmp_path / "in", lambda nodes_mm: nodes_mm * [0, 0, 1])
    assert 700 < brain.import_displacements(source, tmp_path / "d", voxel_mm=10)["voxels"] < 1520
    np.testing.assert_allclose(np.sort(read_all(tmp_path / "d", "mps95")), [0.07, 0.14, 0.21], atol=1e-3)
    np.testing.assert_allclose(read_all(tmp_path / "d", "angular_velocity")[0], SPIN * [1, -1, -1], atol=1e-4)
    assert headforge.train(tmp_path / "d", tmp_path / "m", overrides=QUICK | {"epochs": 1})["baselines"] == [
        "zero"
    ]


@pytest.mark.parametrize(
    ("deform", "start_s", "message"),
    [
        (lambda nodes_mm: nodes_mm * [0, 0, 1e-3], 0, "Give millimetres"),
        (lambda nodes_mm: np.cross([0, 0, 0.5], nodes_mm), 0, "rigid body"),
        (lambda nodes_mm: nodes_mm * [0, 0, 1], 0.02, "start together"),
    ],
)
def test_implausible_displacements_are_refused_before_anything_is_written(deform, start_s, message, tmp_path):
    with pytest.raises(InputError, match=message):
        brain.import_displacements(simulations(tmp_path / "in", deform, start_s), tmp_path / "d")
    assert not (tmp_path / "d").exists()


def test_a_copied_simulation_keeps_its_originals_source(tmp_path):
    shutil.copytree(simulations(tmp_path, lambda nodes_mm: nodes_mm * [0, 0, 1]) / "2", tmp_path / "copy")
    assert sorted(case.source for case in find_cases(tmp_path, Hints())) == ["1", "2", "2", "3"]


@pytest.mark.parametrize(("by_mm", "voxel_mm"), [(0, 1), (2, 4 / 3), (5, 1), (14, 1), (10, 2)])
def test_a_mask_grows_by_euclidean_distance(by_mm, voxel_mm):
    mask = np.random.default_rng(0).random((40, 30, 12)) < 0.001
    assert np.array_equal(
        grown(mask, by_mm, voxel_mm), ndimage.distance_transform_edt(~mask, voxel_mm) <= by_mm
    )
