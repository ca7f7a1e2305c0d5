"""The tms study from end to end: heads, datasets, models, fields and placements."""

import json
import shutil

import nibabel
import numpy as np
import pytest
import torch
from conftest import as_options, cli, read_all
from layered_sphere import SPHERES, sphere_labels

import headforge
from headforge import InputError
from headforge.assets.anatomy.labels import MNI_TO_EMBEDDED, embedded_anatomy
from headforge.formats.nifti import write_volume
from headforge.formats.placements import read_placement
from headforge.geometry.volume import Volume
from headforge.measures.frames import pose_to_matrix, transform_points
from headforge.studies import tms
from headforge.studies.tms.fields import whole_head, window_points_mm
from headforge.studies.tms.predict import optimize
from headforge.studies.tms.predict.landmarks import from_mni
from headforge.studies.tms.predict.search import objective_v_m
from headforge.studies.tms.predict.targets import target_points_mm
from headforge.studies.tms.scenes.coils import load_coil
from headforge.studies.tms.synth.solving import conductor_of, fields_v_m
from headforge.studies.tms.t1 import normalised, outline, require_scalp
from headforge.studies.tms.tissues import LABEL_OF, is_brain
from headforge.studies.tms.train.networks import Segmenter, as_cells

TINY = {"heads": 4, "placements": 8, "solver_mm": 4, "window_mm": 4}
QUICK = {"samples": 240, "epochs": 1, "width": 8, "batch_size": 2}
QUICK |= {"baselines.anares.epochs": 2, "baselines.anares.width": 4, "baselines.rawres": "null"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tms")
    done = cli("run", "tms", "-o", folder, *as_options(TINY | {f"train.{k}": v for k, v in QUICK.items()}))
    assert done.returncode == 0, done.stderr
    headforge.export(folder / "dataset", folder / "files")
    return folder


def save(path, volume):
    write_volume(path, volume.values, volume.affine, "")
    return path


@pytest.fixture(scope="module")
def sphere(tmp_path_factory):
    return save(
        tmp_path_factory.mktemp("sphere") / "sphere.nii.gz", sphere_labels(SPHERES["10 mm of grey"], 4)
    )


def test_heads_differ_and_have_human_proportions(folder):
    dataset, volumes_ml = headforge.open_dataset(folder / "dataset"), []
    for head in range(4):
        materials, t1 = whole_head(dataset, head)
        labels = LABEL_OF[materials.values]
        volumes_ml.append(np.bincount(labels.ravel())[1:6] / 1000)
        white, grey, csf = (np.median(t1.values[labels == label]) for label in (1, 2, 3))
        assert white > grey > csf
        assert not labels[[0, -1]].any() and not labels[..., -1].any()
    assert np.all(
        (np.min(volumes_ml, 0) > [300, 400, 150, 300, 500])
        & (np.max(volumes_ml, 0) < [1100, 1000, 700, 1200, 2500])
    )
    assert np.ptp(volumes_ml, axis=0).min() > 20


def test_a_window_is_what_the_field_command_gives_along_the_coils_direction(folder):
    sample = headforge.open_dataset(folder / "dataset")[3]
    head = tms.load_head(folder / "files/head-0-00000/labels.nii.gz")
    result = tms.solve_field(
        head, placement=folder / "files/head-0-00000/placements.txt", marker="4", voxel_mm=4
    )
    points_mm, grey = window_points_mm(sample["placement"], 4, 4), sample["tissues"] == 2
    assert (points_mm[1, 0, 0] - points_mm[0, 0, 0]) / 4 == pytest.approx(
        sample["placement"][:3, 1], abs=1e-4
    )
    assert result["distance_mm"] == pytest.approx(4, abs=1.5)
    field = result["field"].linear(points_mm[grey])
    assert np.median(abs(np.linalg.norm(field, axis=1) / sample["strength"][grey] - 1)) < 0.01
    assert field.mean(0) @ sample["placement"][:3, 1] > 0.9 * np.linalg.norm(field.mean(0))


def test_another_t1_solves_nothing_again(folder, tmp_path):
    headforge.synth(
        "tms",
        tmp_path,
        overrides=TINY | {"t1.noise": [0, 0]},
        reuse=[folder / "dataset"],
        shard=(0, 4),
        workers=1,
    )
    for stage, shared in (("heads", True), ("fields", True), ("scans", False), ("views", False)):
        assert min(tmp_path.glob(f"{stage}-*/*")).samefile(min(folder.glob(f"dataset/{stage}-*/*"))) == shared


def test_every_route_is_scored_on_the_held_out_head(folder):
    scores = json.loads((folder / "metrics.json").read_text())
    assert list(scores["baselines"]) == ["mean", "uniform", "anares"]
    for result in (scores["metrics"], *scores["baselines"].values()):
        assert list(result["mre_grey_by_head"]) == ["head-0-00003"]
        assert 0.02 < result["mre_grey"] < 0.5 and 0.4 < result["placement_share"] < 1.001
    assert scores["metrics"]["mre_grey"] < scores["baselines"]["mean"]["mre_grey"]
    assert "not for planning treatment" in (folder / "report.html").read_text()


def test_the_segmenter_puts_each_voxels_answer_in_its_place():
    network, t1 = Segmenter(3).eval(), torch.rand(1, 16, 32, 48)
    assert torch.equal(as_cells(network(t1)[..., 4]), network.cell_logits(t1)[..., 4, :])


def test_a_t1_gives_one_field_however_it_is_stored(folder, tmp_path):
    image, fields = nibabel.load(folder / "files/head-0-00003/t1.nii.gz"), []
    turned = image.as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.Nifti1Image(turned.get_fdata(dtype=np.float32) * 7, turned.affine).to_filename(
        tmp_path / "t1.nii"
    )
    placement = headforge.open_dataset(folder / "dataset")[24]["placement"]
    for path, name in ((image.get_filename(), "first.nii.gz"), (tmp_path / "t1.nii", "f.nii.gz")):
        head = tms.load_head(path, folder / "model/baselines/anares")
        result = tms.solve_field(head, tmp_path / name, placement=placement)
        fields.append(result["field"].nearest(window_points_mm(placement, 4, 4)))
    assert fields[0].max() > 0.5 and nibabel.load(tmp_path / "f.nii.gz").shape == turned.shape
    np.testing.assert_allclose(*fields, rtol=1e-3)
    with pytest.raises(InputError, match="knows only"):
        tms.solve_field(head, placement=placement @ pose_to_matrix([0, 0, -10, 0, 0, 0]))


def test_a_t1_with_no_scalp_is_refused(folder):
    dataset = headforge.open_dataset(folder / "dataset")
    for materials, t1 in (whole_head(dataset, head) for head in range(4)):
        require_scalp(t1, outline(t1), "whole")
        for kept in (is_brain(LABEL_OF[materials.values]), LABEL_OF[materials.values] <= 3):
            bare = normalised(t1.like(t1.values * kept * (materials.values > 0)))
            with pytest.raises(InputError, match="skull stripping"):
                require_scalp(bare, outline(bare), "stripped")


def test_exported_heads_import_and_fine_tune(folder, tmp_path):
    rows = (folder / "files/heads.csv").read_text().splitlines()
    (folder / "files/mine.csv").write_text(
        "\n".join(["My heads", "", "T1;Labels", *rows[1:4], rows[1]]).replace(",", ";")
    )
    made = tms.import_scans(folder / "files/mine.csv", tmp_path / "d", overrides=TINY)
    assert len(made["heads"]) == 3
    assert read_all(tmp_path / "d", "strength").max() > 1
    changes = {"epochs": 1, "samples": 8, "baselines.mean": None}
    headforge.train(
        tmp_path / "d", tmp_path / "m", start_from=folder / "model/baselines/anares", overrides=changes
    )
    assert headforge.inspect(tmp_path / "m")["baselines"] == ["from_scratch", "before"]
    labels = nibabel.load(folder / "files/head-0-00000/labels.nii.gz")
    save(
        folder / "files/head-0-00000/moved.nii.gz",
        Volume(np.asarray(labels.dataobj), pose_to_matrix([25, 0, 0, 0, 0, 0]) @ labels.affine),
    )
    (folder / "files/bad.csv").write_text(
        "\n".join([rows[0], rows[1].replace("labels", "moved"), *rows[2:4]])
    )
    with pytest.raises(InputError, match="Register"):
        tms.import_scans(folder / "files/bad.csv", tmp_path / "bad", overrides=TINY)


@pytest.mark.parametrize("model", ["model", "model/baselines/anares"])
def test_networks_export_as_onnx(folder, model, tmp_path):
    headforge.export(folder / model, tmp_path)  # which compares onnxruntime with torch
    assert json.loads((tmp_path / "onnx.json").read_text())["input"] == "t1"


def test_the_best_place_on_a_sphere_is_over_the_target_and_points_the_way_asked(tmp_path):
    sphere = save(tmp_path / "sphere.nii", sphere_labels(SPHERES["10 mm of grey"], 2))
    tmp_path /= "best"
    target, way = 75 * np.array([-0.6, 0, 0.8]), np.array([0, -1, 0])
    options = [
        "--objective=direction",
        "--direction=0,-1,0",
        "--positions=400",
        "--voxel-mm=4",
        "--didt=50",
        "--radius=8",
    ]
    done = cli(
        "tms", "optimize", sphere, "--target", ",".join(map(str, target)), "-o", tmp_path, "--json", *options
    )
    result = json.loads(done.stdout)
    matrix = np.array(result["matsimnibs"])
    # The peak is narrow across the wings, and flat along the handle.
    assert np.all(abs(matrix[:3, 3] - target * 99 / 75) < [4, 6, 4]) and matrix[:3, 1] @ way > 0.96
    assert result["target_depth_mm"] == pytest.approx(20, abs=1.5) and not result["warnings"]
    for name in ("placement.txt", "brainsight.txt", "localite-ras.xml", "localite-lps.xml"):
        np.testing.assert_allclose(read_placement(tmp_path / name), matrix, atol=2e-4)
    head = tms.load_head(sphere)
    field = tms.solve_field(head, placement=matrix, didt_a_us=50, voxel_mm=4)["field"]
    points_mm = target_points_mm(head, target, space="world", label=None, radius_mm=8)
    assert (field.linear(points_mm) @ way).mean() == pytest.approx(result["target_v_per_m"], rel=0.03)


def test_no_placement_beats_the_search_on_a_folded_cortex(folder):
    head, coil = tms.load_head(folder / "files/head-0-00001/labels.nii.gz"), load_coil("magstim_70mm")
    result = tms.optimize_placement(head, "-37,-21,58", space="mni", radius_mm=8, positions=300, voxel_mm=4)
    points_mm = target_points_mm(head, "-37,-21,58", space="mni", label=None, radius_mm=8)
    rng, centre_mm = np.random.default_rng(0), np.array(result["matsimnibs"])[:3, 3]
    scalp_mm = head.scalp.towards(centre_mm - head.scalp.centre_mm + rng.normal(0, 6, (24, 3)))
    others = head.scalp.placements(scalp_mm, result["yaw_deg"] + rng.normal(0, 20, 24), 4)
    solved = [
        objective_v_m(one, None)
        for one in fields_v_m(conductor_of(head.labels, 4), coil, others, lambda _: points_mm)
    ]
    assert 0.95 < max(solved) / result["target_v_per_m"] < 1.01


def test_an_atlas_label_is_a_target_and_a_deep_one_is_called_out(tmp_path):
    labels = sphere_labels({5: 95, 2: 80}, 4)
    atlas = np.zeros(labels.shape, np.int16)
    atlas[22:26, 22:26, 40:42], atlas[22:26, 22:26, 32:34] = 7, 9
    head, path = (
        tms.load_head(save(tmp_path / "l.nii", labels)),
        save(tmp_path / "atlas.nii.gz", labels.like(atlas)),
    )
    (tmp_path / "atlas.nii.txt").write_text("7 Top_L 2001\r\n9 Deep 2002\r\n")
    top, deep = (
        tms.optimize_placement(head, path, label=name, positions=20, voxel_mm=4) for name in ("top_l", "9")
    )
    assert (top["target_mm"], top["warnings"]) == (pytest.approx([0, 0, 68]), [])
    assert deep["target_depth_mm"] == pytest.approx(58, abs=2) and "mm deep" in deep["warnings"][0]
    for label, message in ((None, "--label"), ("Tpo_L", "top_l"), ("8", "no voxel")):
        with pytest.raises(InputError, match=message):
            tms.optimize_placement(head, path, label=label)


@pytest.mark.parametrize("lowest", [0, 125])
def test_landmarks_follow_a_head_that_is_moved_stretched_and_cut_off(lowest, tmp_path):
    anatomy, move = embedded_anatomy(), pose_to_matrix([20, -30, 40, -15, 5, 8]) @ np.diag([1.06, 0.95, 1, 1])
    tissues = anatomy.tissues * (np.arange(anatomy.tissues.shape[2]) >= lowest).astype(np.uint8)
    labels = Volume(tissues, move @ anatomy.affine)
    head = tms.load_head(save(tmp_path / "l.nii", labels.nearest_on(*labels.upright_grid(3))))
    hand_mm = np.array([[-37.0, -21, 58]])
    assert np.linalg.norm(from_mni(head, hand_mm) - transform_points(move @ MNI_TO_EMBEDDED, hand_mm)) < 4
    c3 = np.linalg.inv(move @ MNI_TO_EMBEDDED) @ tms.solve_field(head, at="c3", voxel_mm=6)["matsimnibs"]
    assert np.linalg.norm(c3[:3, 3] - [-68, -11, 66]) < 8
    assert c3[0, 1] > 0.3 and c3[1, 1] > 0.5  # forward, and towards the midline


def test_an_m2m_folder_maps_mni_by_its_own_warp(sphere, tmp_path):
    shutil.copy(sphere, tmp_path / "final_tissues.nii.gz")
    grid = Volume(np.zeros((5, 5, 5)), np.diag([40.0, 40, 40, 1]) @ pose_to_matrix([-2, -2, -2, 0, 0, 0]))
    places = grid.points_mm(grid.values == 0).reshape(5, 5, 5, 3) * 0.9 + [1, 2, 3]
    save(tmp_path / "toMNI/MNI2Conform_nonl.nii.gz", grid.like(places.astype(np.float32)))
    assert from_mni(tms.load_head(tmp_path), np.array([[10.0, 20, 30]]))[0] == pytest.approx([10, 20, 30])


@pytest.mark.parametrize(
    ("pose", "options", "message"),
    [
        ([0, 0, 85, 180, 0, 0], {}, "inside the head"),
        ([0, 0, 99, 0, 0, 0], {}, "inside the head|faces away"),
        ([0, 0, 99, 180, 50, 0], {}, "inside the head"),
        ([0, 0, 300, 180, 0, 0], {}, "off it"),
        ([0, 0, 99, 180, 0, 0], {"didt_a_us": 1e6}, "A/µs"),
        ([0, 0, 99, 180, 0, 0], {"at": "C3"}, "either"),
        ([0, 0, 99, 180, 0, 0], {"voxel_mm": 0.1}, "--voxel-mm"),
    ],
)
def test_a_placement_or_a_dose_that_cannot_be_meant_is_refused(sphere, pose, options, message):
    with pytest.raises(InputError, match=message):
        tms.solve_field(tms.load_head(sphere), placement=pose_to_matrix(pose), **options)


def test_no_coil_goes_where_the_image_cuts_the_head_off(tmp_path):
    labels = sphere_labels(SPHERES["10 mm of grey"], 4)
    head = tms.load_head(
        save(tmp_path / "l.nii", labels.like(labels.values * (np.arange(48) >= 24).astype(np.uint8)))
    )
    result = tms.optimize_placement(head, (0, -75, 6), positions=200, voxel_mm=4)
    matrix = np.array(result["matsimnibs"])
    assert matrix[2, 3] > 0 and matrix[1, 2] > 0.9 and "cuts the head off" in result["warnings"][0]
    with pytest.raises(InputError, match="cuts the head off"):
        tms.solve_field(head, placement=pose_to_matrix([0, -88, -4, 0, 0, 0]))


def test_a_field_replaces_only_its_own_files(sphere, tmp_path):
    head, overhead = tms.load_head(sphere), pose_to_matrix([0, 0, 99, 180, 0, 0])
    for _ in range(2):
        tms.solve_field(head, tmp_path / "f.nii", placement=overhead, didt_a_us=2)
    before = (tmp_path / "f.nii").read_bytes()
    other = tms.load_head(save(tmp_path / "sphere.nii.gz", sphere_labels(SPHERES["10 mm of grey"], 3)))
    with pytest.raises(InputError, match="another head"):
        tms.solve_field(other, tmp_path / "f.nii", placement=overhead, didt_a_us=2)
    with pytest.raises(InputError, match="another dI/dt"):
        tms.solve_field(head, tmp_path / "f.nii", placement=overhead)
    assert (tmp_path / "f.nii").read_bytes() == before
    shutil.copy(sphere, tmp_path / "mine.nii.gz")
    for name in ("mine.nii.gz", "f.nii.gz"):  # the second for its picture
        with pytest.raises(InputError, match="would overwrite"):
            tms.solve_field(head, tmp_path / name, placement=overhead)


def test_a_search_that_ends_at_its_edge_is_widened_unless_its_reach_was_given(sphere, monkeypatch):
    head, lay_out, reaches_mm = tms.load_head(sphere), optimize.lay_out, []

    def watched(*arguments, **options):
        reaches_mm.append(options["reach_mm"])
        return lay_out(*arguments, **options)

    def search(**options):
        reaches_mm.clear()
        result = tms.optimize_placement(head, (0, 0, 75), positions=40, voxel_mm=6, **options)
        return list(reaches_mm), result["target_v_per_m"]

    monkeypatch.setattr(optimize, "lay_out", watched)
    reaches, best_v_m = search()
    assert reaches == [40]
    monkeypatch.setattr(optimize, "_EDGE_SHARE", -1)  # every placement now counts as at the edge
    reaches, widened_v_m = search()
    assert reaches == [40, 80]
    assert widened_v_m >= best_v_m
    assert search(reach_mm=30)[0] == [30]
