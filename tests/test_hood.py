"""The hood study from end to end: vehicles, voxels, datasets, models and maps."""

import csv
import json

import numpy as np
import pytest
import torch
from conftest import cli, read_all
from plates import PLASTIC, plate
from safetensors.torch import save_file
from scipy.optimize import linprog
from torchvision.models import get_model

import headforge
from headforge.errors import InputError
from headforge.formats.decks.writing import write_dyna
from headforge.geometry.relief import Relief
from headforge.geometry.structure import areas_mm2
from headforge.learning.inflate import inflated
from headforge.physics.voxeliser import Voxeliser
from headforge.studies import hood
from headforge.studies.hood.predict.points import Answer, Predictor
from headforge.studies.hood.scenes.front import build_front
from headforge.studies.hood.scenes.vehicle import read_families, vehicle_of
from headforge.studies.hood.synth import stages
from headforge.studies.hood.synth.aiming import Shot, Target
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.grid import Top
from headforge.studies.hood.train.networks import BACKBONES

TINY = {"vehicles": 6, "points": 2, "setting": "draft", "voxels.range_mm": 200, "split.validation": 0.15}
QUICK = {"epochs": 3, "folds": 2, "width": 4, "baselines.resnet50": None, "baselines.maps": None}


def test_vehicles_repeat_vary_and_are_sound():
    families, styles = read_families("hood_families"), set()
    for index in range(40):
        vehicle = vehicle_of(families, 0, index)
        front, again = build_front(vehicle), build_front(vehicle_of(families, 0, index))
        assert np.array_equal(front.nodes_mm, again.nodes_mm)
        styles |= {vehicle.family, vehicle.metal, vehicle.inner.style}
        areas = areas_mm2(front.nodes_mm[front.shells])
        mass_kg = (areas * front.thickness_mm * front.metal_values("density_kg_mm3"))[
            front.has_role("outer", "inner")
        ].sum()
        assert 3 < mass_kg < 24 and areas[~front.has_role("rigid")].min() > 30
        inner_mm = front.nodes_mm[np.unique(front.shells[front.has_role("inner")])]
        assert not np.any(Relief(front, "rigid").under(inner_mm)[0] > inner_mm[:, 2] - 2)
        assert not np.any(Relief(front, "outer").under(inner_mm)[0] < inner_mm[:, 2] - 1e-6)
    assert styles == {"sedan", "suv", "van", "sports", "steel", "aluminium", "ribs", "pockets", "cones"}


def test_the_grid_follows_a_taut_tape_and_the_centreline_lands_69_mm_early():
    flat = plate(1000, 850, (10, 10), 1, PLASTIC)
    flat.nodes_mm[:] += [800, 0, 400]
    top = Top(Design(structure=flat))
    grid_mm = top.grid_mm()
    assert np.unique(grid_mm[:, 0]) == pytest.approx(np.arange(800, 1300, 100), abs=1)  # 3-4-5 to its edge
    assert np.unique(grid_mm[:, 1]) == pytest.approx(np.arange(-400, 500, 100))
    launch = Target(flat).along_centreline(np.array([900, 0, 400.0]), Shot())
    assert 900 - launch.contact_mm[0] == pytest.approx(83 / np.tan(np.radians(50)), abs=0.01)
    assert Target(flat).first_touching(np.array([900, 30, 400.5]), Shot()).contact_mm == pytest.approx(
        [900, 30, 400], abs=0.01
    )
    high = Top(Design(structure=flat, ground_mm=-800))
    assert [high.headform_at(np.array([x, 0, 0])) for x in (750, 780)] == ["child", "adult"]


def test_grid_rows_stay_apart_where_the_centreline_drops_onto_the_cowl():
    families = read_families("hood_families")
    for index in range(12):
        rows_mm = np.unique(
            Top(Design(structure=build_front(vehicle_of(families, 0, index)))).grid_mm()[:, 0]
        )
        assert np.diff(rows_mm).min() > 80


def test_overlap_marks_exactly_the_voxels_that_a_triangle_meets():
    rng = np.random.default_rng(0)
    for corners in rng.uniform(-6, 6, (5, 3, 3)):
        voxels = Voxeliser(corners, np.array([[0, 1, 2]]), np.array([5], np.uint8)).by_overlap(
            np.zeros(3), 8, 4
        )
        for index in np.ndindex(voxels.shape):
            low = 2.0 * np.array(index) - 4
            meeting = linprog(
                np.zeros(3), np.vstack([corners.T, -corners.T]), [*low + 2, *-low], np.ones((1, 3)), [1]
            )
            assert voxels[index] == 5 * meeting.success


def test_node_marking_stretches_the_nodes_box_over_the_voxels():
    points = np.array([[-10, 0, 0], [30, 8, 1], [0, 2, 4], [500, 0, 0.0]])
    voxels = Voxeliser(points, np.array([[0, 1, 2], [1, 2, 3]]), np.array([1, 2], np.uint8)).by_nodes(
        np.zeros(3), 100, 5
    )
    assert {tuple(at): voxels[tuple(at)] for at in np.argwhere(voxels)} == {
        (0, 0, 0): 1,
        (4, 4, 1): 3,
        (1, 1, 4): 3,
    }


@pytest.mark.parametrize("name", BACKBONES.values())
def test_each_backbone_takes_the_papers_smallest_cube_and_an_odd_one(name):
    network = inflated(name).eval()
    assert any(isinstance(layer, torch.nn.Conv3d) for layer in network.modules())
    for side in (5, 15):
        assert network(torch.rand(2, 3, side * side, side)).shape == (2, 1)


def test_inflated_weights_see_a_stack_of_pictures_as_the_original_saw_one(tmp_path):
    original = get_model("shufflenet_v2_x1_0").eval()
    save_file(original.state_dict(), tmp_path / "weights.safetensors")
    network, picture = (
        inflated("shufflenet_v2_x1_0", tmp_path / "weights.safetensors").eval(),
        torch.rand(1, 3, 12, 12),
    )
    slices = network.conv1(picture.repeat(1, 1, 12, 1)).unflatten(2, (6, 6))
    assert torch.allclose(slices[:, :, 3], original.conv1(picture), atol=1e-5)
    with pytest.raises(InputError, match="does not hold"):
        inflated("squeezenet1_1", tmp_path / "weights.safetensors")


@pytest.fixture(scope="module")
def hood_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hood")
    overrides = TINY | {f"train.{key}": value for key, value in QUICK.items()}
    return folder, headforge.run("hood", folder, overrides=overrides, workers=1)


def test_a_run_scores_unseen_vehicles_beside_its_baselines(hood_run):
    folder, scores = hood_run
    dataset = headforge.open_dataset(folder / "dataset")
    assert not set(dataset.subjects()[dataset.samples("train")]) & set(
        dataset.subjects()[dataset.samples("test")]
    )
    assert all(one.keys() == scores["metrics"].keys() for one in scores["baselines"].values())
    assert len(scores["metrics"]["cross_validation"]["relative_error"]) == 2
    hic15, curves = read_all(folder / "dataset", "hic15"), read_all(folder / "dataset", "acceleration")
    assert (hic15 > 100).all() and read_all(folder / "dataset", "energy_error").max() < 0.02
    assert (hic15 < 0.015 * np.nanmax(curves, axis=1) ** 2.5).all()
    voxels = np.unpackbits(read_all(folder / "dataset", "voxels"), axis=-1, count=10)
    assert voxels[:, 1, 4:6, 4:6, 4:6].any((1, 2, 3)).all() and (voxels[:, 0] >= voxels[:, 1:].max(1)).all()
    page = (folder / "report.html").read_text()
    assert "Mesh error at the draft setting" in page and "homologation" in page


def test_other_voxels_simulate_nothing_and_train_the_papers_networks(hood_run, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "solve", None)
    changes = {"voxels.range_mm": 100, "voxels.resolution_mm": 10, "voxels.marking": "nodes"}
    headforge.synth(
        "hood", tmp_path / "data", overrides=TINY | changes, reuse=[hood_run[0] / "dataset"], workers=1
    )
    assert np.array_equal(read_all(tmp_path / "data", "hic15"), read_all(hood_run[0] / "dataset", "hic15"))
    headforge.train(
        tmp_path / "data",
        tmp_path / "model",
        model="squeezenet",
        overrides={"epochs": 2, "channels": "I", "loss": "mse"},
    )
    assert np.isfinite(headforge.evaluate(tmp_path / "model", tmp_path / "data")["metrics"]["relative_error"])
    with pytest.raises(InputError, match="takes the voxels"):
        headforge.evaluate(tmp_path / "model", hood_run[0] / "dataset")


@pytest.fixture(scope="module")
def exported(hood_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("decks")
    headforge.export(hood_run[0] / "dataset", folder)
    return folder


def test_an_export_imports_as_the_same_data_and_fine_tunes(hood_run, exported, tmp_path):
    original = hood_run[0] / "dataset"
    assert (
        hood.import_results(exported / "impacts.csv", tmp_path / "data", overrides={"voxels.range_mm": 200})[
            "vehicles"
        ]
        == 6
    )
    for field, tolerance in (
        ("hic15", 1e-6),
        ("point", 1e-3),
        ("headform", 0),
        ("speed", 0),
        ("numbers", 0.01),
    ):
        assert read_all(tmp_path / "data", field) == pytest.approx(read_all(original, field), abs=tolerance)
    headforge.train(
        tmp_path / "data",
        tmp_path / "model",
        start_from=hood_run[0] / "model",
        overrides=QUICK | {"folds": 3},
    )
    assert {"before", "from_scratch"} <= headforge.evaluate(tmp_path / "model", tmp_path / "data")[
        "baselines"
    ].keys()


def test_a_map_of_an_exported_deck_repeats_its_labels_and_compares_designs(hood_run, exported, tmp_path):
    rows = list(csv.DictReader((exported / "impacts.csv").open()))
    row = next(row for row in rows if float(row["speed_km_h"]) == 40)
    (tmp_path / "points.csv").write_text(
        f"Points\nX [m];Y [m]\n{float(row['x_mm']) / 1000};{float(row['y_mm']) / 1000}\n".replace(".", ",")
    )
    front = hood.load_design(exported / row["deck"]).structure
    front.thickness_mm[front.has_role("outer", "inner")] *= 2.5
    write_dyna(tmp_path / "<b>heavy.k", front, "heavy")
    options = [
        "--points",
        tmp_path / "points.csv",
        "--compare",
        tmp_path / "<b>heavy.k",
        "--setting",
        "draft",
    ]
    done = cli("hood", "map", exported / row["deck"], "-o", tmp_path / "map", *options, "--json")
    result = json.loads(done.stdout)
    assert "minutes" in done.stderr
    assert result["points"][0]["hic15"] == pytest.approx(float(row["hic15"]), rel=0.03)
    assert result["compared"]["points"][0]["hic15"] > 1.3 * float(row["hic15"])
    assert "&lt;b&gt;heavy" in (tmp_path / "map/report.html").read_text()


def test_a_model_maps_what_it_knows_and_leaves_the_rest_to_the_solver(hood_run, exported, tmp_path):
    row = next(csv.DictReader((exported / "impacts.csv").open()))
    (tmp_path / "points.csv").write_text(f"x,y\n{row['x_mm']},{row['y_mm']}\n")
    options = {"points": tmp_path / "points.csv", "model": hood_run[0] / "model", "setting": "draft"}
    design = hood.load_design(exported / row["deck"])
    (known,) = hood.map_hood(design, speed_km_h=float(row["speed_km_h"]), **options)["points"]
    assert known["source"] == "model" and known["low"] < known["hic15"] < known["high"]
    (unknown,) = hood.map_hood(design, speed_km_h=20, **options)["points"]
    assert unknown["source"] == "solver" and "speed" in unknown["note"]


def test_one_training_impact_is_refused(tmp_path):
    with pytest.raises(InputError, match="one training impact"):
        headforge.run(
            "hood", tmp_path, overrides=TINY | {"vehicles": 3, "points": 1, "train.folds": 0}, workers=1
        )


def test_a_table_of_points_may_not_ask_for_another_impact(hood_run, exported, tmp_path):
    row = next(csv.DictReader((exported / "impacts.csv").open()))
    (tmp_path / "points.csv").write_text(f"x,y,Speed\n{row['x_mm']},{row['y_mm']},35\n")
    design, options = (
        hood.load_design(exported / row["deck"]),
        {"points": tmp_path / "points.csv", "setting": "draft"},
    )
    with pytest.raises(InputError, match="line 2: its speed"):
        hood.map_hood(design, **options)
    assert hood.map_hood(design, speed_km_h=35, **options)["points"][0]["hic15"] > 0


def test_the_grid_is_rated_and_high_points_are_struck_again_at_35(tmp_path):
    panel = plate(300, 280, (10, 10), 1, PLASTIC)
    panel.nodes_mm[:] += [250, 0, 800]
    panel.fixed[np.abs(panel.nodes_mm[:, 1]) > 139] = True
    result = hood.map_hood(Design(structure=panel), tmp_path, setting="draft")
    points = result["points"]
    assert [(point["wad_mm"], point["y_mm"]) for point in points] == [(1000, -100), (1000, 0), (1000, 100)]
    assert points[0]["hic15"] == pytest.approx(points[2]["hic15"], rel=0.03)
    assert all(point["hic15"] <= 1000 or point["hic15_at_35"] < point["hic15"] for point in points)
    assert any(point["hic15_at_35"] for point in points)
    assert (
        result["euro_ncap"]["of"]
        == 3
        == round(100 * sum(value for key, value in result["un_r127"].items() if "m2" in key))
    )
    assert {file.name for file in tmp_path.glob("[!.]*")} == {"map.json", "map.csv", "map.png", "report.html"}


def test_one_impact_writes_a_curve_that_gives_its_hic_and_an_animation(exported, tmp_path):
    row = next(csv.DictReader((exported / "impacts.csv").open()))
    at = ",".join(row[f"{axis}_mm"] for axis in "xyz")
    done = cli(
        "hood", "impact", exported / row["deck"], "--at", at, "-o", tmp_path, "--headform", "adult", "--json"
    )
    result = json.loads(done.stdout)
    assert result["angle_deg"] == 65 and result["first_contact_mm"] == pytest.approx(
        json.loads(f"[{at}]"), abs=5
    )
    assert hood.hic_of_file(tmp_path / "acceleration.csv")["hic15"] == pytest.approx(
        result["hic15"], rel=0.01
    )
    assert sum(result["energy_j"].values()) == pytest.approx(4.5 * (40 / 3.6) ** 2 / 2, rel=0.01)
    assert (tmp_path / "animation.gif").read_bytes().count(b"\x21\xf9\x04") >= 30
    missed = cli("hood", "impact", exported / row["deck"], "--at", "0.6,0,0.9", "-o", tmp_path)
    assert missed.returncode == 2 and "in mm" in missed.stderr
    with pytest.raises(InputError, match="holds other work"):
        hood.strike_hood(hood.load_design(exported / row["deck"]), json.loads(f"[{at}]"), tmp_path)


def test_a_model_exports_to_onnx(hood_run, tmp_path):
    headforge.export(hood_run[0] / "model", tmp_path)  # which holds onnxruntime to torch
    assert json.loads((tmp_path / "onnx.json").read_text())["kind"] == "guided"


def test_an_inflated_network_trains_on_a_batch_of_one_small_cube():
    network = inflated("shufflenet_v2_x0_5").train()
    network(torch.rand(1, 3, 25, 5)).sum().backward()
    assert network.fc.bias.grad == 1


def test_a_speed_in_metres_a_second_is_not_taken_for_km_h(tmp_path):
    (tmp_path / "a.csv").write_text(
        "deck,x,y,hic15,speed_ms\n" + "".join(f"{name}.k,500,0,900,11.1\n" for name in "abc")
    )
    with pytest.raises(InputError, match="`speed_ms` would be passed over"):
        hood.import_results(tmp_path / "a.csv", tmp_path / "data")


def test_a_vehicle_is_one_in_any_letter_case(tmp_path):
    rows = "".join(f"{number}.k,{name},500,0,900\n" for number, name in enumerate(("Van", "VAN", "SUV")))
    (tmp_path / "a.csv").write_text(f"deck,vehicle,x,y,hic15\n{rows}")
    with pytest.raises(InputError, match="has 2 vehicles"):
        hood.import_results(tmp_path / "a.csv", tmp_path / "data")


@pytest.mark.parametrize(("known_hic15", "verdict"), [(500, None), (2000, False)])
def test_failed_points_leave_a_rating_only_its_bounds(known_hic15, verdict, tmp_path, monkeypatch):
    def answers(_, points_mm, shots, **__):
        return [Answer(known_hic15, source="solver"), Answer(), Answer()][: len(shots)]

    monkeypatch.setattr(Predictor, "answer", answers)
    panel = plate(300, 280, (10, 10), 1, PLASTIC)
    panel.nodes_mm[:] += [250, 0, 800]
    result = hood.map_hood(Design(structure=panel), tmp_path, setting="draft")
    earned = int(known_hic15 < 650)
    assert result["euro_ncap"]["points"] is None
    assert (result["euro_ncap"]["points_range"], result["euro_ncap"]["of"]) == ([earned, earned + 2], 3)
    assert result["un_r127"]["within_limits"] is verdict
    assert f"{earned} to {earned + 2} of 3" in (tmp_path / "report.html").read_text()
