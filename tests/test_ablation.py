import csv
import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml
from conftest import TINY_BRAIN, cli, file_bytes

import headforge
from headforge import InputError
from headforge.ablation.cells import Planner
from headforge.ablation.grid import read_grid
from headforge.files import SHIPPED
from headforge.studies.brain.maps import KINEMATICS_FILE, write_kinematics
from headforge.studies.hood.synth import stages

GRID = {
    "recipe": "brain",
    "set": TINY_BRAIN | {"train": {"epochs": 2, "width": 8, "oscillators": 4, "baselines": {"zero": {}}}},
    "vary": {
        "kind": {
            "<b>plain|": {},
            "unturned": {"augment.turn_deg": 0},
            "diverging": {"train.learning_rate": 1e30},
            "invalid": {"variants": -1},
        }
    },
    "seeds": [0, 1],
}


def write_grid(folder, **changes):
    (folder / "grid.yaml").write_text(yaml.safe_dump(GRID | changes, sort_keys=False))
    return folder / "grid.yaml"


@pytest.fixture(scope="module")
def ablation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ablation")
    done = cli("ablate", write_grid(folder), "-o", folder / "out", "--json", "--workers=2")
    assert done.returncode == 1, done.stderr
    return folder, json.loads(done.stdout)


def test_failed_cells_are_reported_and_the_others_give_their_intervals(ablation):
    folder, result = ablation
    assert [cell["status"] for cell in result["cells"]] == ["done"] * 4 + ["failed"] * 4
    assert "diverged" in result["cells"][4]["error"] and "`variants`" in result["cells"][6]["error"]
    first, second = (cell["metrics"]["mps_rmse"] for cell in result["cells"][:2])
    assert first != second
    row = next(csv.DictReader((folder / "out/results.csv").open()))
    assert float(row["mps_rmse_mean"]) == pytest.approx((first + second) / 2, abs=1e-8)
    assert float(row["mps_rmse_half_width"]) == pytest.approx(12.7062 * abs(first - second) / 2, abs=1e-7)
    report = (folder / "out/report.html").read_text()
    assert "diverged" in report and "<b>" not in report
    assert "| \\<b\\>plain\\| |" in (folder / "out/results.md").read_text()


def test_every_variant_is_scored_on_the_base_recipes_test_split(ablation):
    folder, cells = ablation[0] / "out", ablation[1]["cells"]
    assert cells[0]["baselines"]["zero"] == cells[2]["baselines"]["zero"]
    assert cells[0]["dataset"] != cells[2]["dataset"]
    again = headforge.evaluate(folder / cells[2]["model"], folder / cells[0]["dataset"])
    assert again["metrics"]["mps_rmse"] == pytest.approx(cells[2]["metrics"]["mps_rmse"], rel=1e-5)


def test_a_killed_run_goes_on_to_the_same_results(ablation, tmp_path):
    folder, out = ablation[0], tmp_path / "out"
    command = [sys.executable, "-m", "headforge", "ablate", folder / "grid.yaml", "-o", out, "--workers=2"]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    while not list(out.glob("scores/*.json")) and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert headforge.ablate(folder / "grid.yaml", out, workers=2)["cells_run"] < 6
    for name in ("results.json", "results.csv", "report.html"):
        assert (out / name).read_bytes() == (folder / "out" / name).read_bytes()
    assert file_bytes(out / "datasets") == file_bytes(folder / "out/datasets")


def test_a_dry_run_writes_nothing_and_counts_only_what_is_missing(ablation, tmp_path):
    grid = write_grid(tmp_path, vary={"augment.turn_deg": [90, 0, 45]})
    out = shutil.copytree(ablation[0] / "out", tmp_path / "out")
    estimate = headforge.ablate(grid, out, dry_run=True)
    assert file_bytes(out) == file_bytes(ablation[0] / "out")
    assert [cell["status"] for cell in estimate["cells"]] == ["done"] * 4 + ["missing"] * 2
    with_data, without = estimate["cells"][4:]
    assert with_data["core_seconds"] > without["core_seconds"] > 0
    like = ablation[1]["cells"][2]
    stored = [sum(map(len, file_bytes(out / like[kind]).values())) for kind in ("dataset", "model")]
    assert estimate["gigabytes"] == pytest.approx((stored[0] + 2 * stored[1]) / 1e9, rel=0.2)


def test_other_windows_simulate_no_impact_twice_and_the_test_set_follows_them(tmp_path, monkeypatch):
    solved, solve = [], stages.solve
    monkeypatch.setattr(stages, "solve", lambda *given: solved.append(1) or solve(*given))
    fixed = {"vehicles": 4, "points": 1, "setting": "draft", "train.epochs": 1}
    vary = {"voxels.range_mm": [100, 200]}
    grid = write_grid(tmp_path, recipe="hood", model="squeezenet", set=fixed, vary=vary, seeds=[0])
    result = headforge.ablate(grid, tmp_path / "out", workers=1)
    assert (len(solved), result["failed"]) == (4, 0)
    data = [headforge.open_dataset(tmp_path / "out" / cell["dataset"]) for cell in result["cells"]]
    assert [one[0]["voxels"].shape[1] for one in data] == [5, 10]
    # Copied from the labels, a draft is what solving it again gives.
    task = Planner(read_grid(grid), tmp_path).data_of(fixed).plan.tasks[0]
    for name, values in stages.make_drafts(task, {}, 2).items():
        np.testing.assert_array_equal(data[0].read(name, 0, 4), values)


def test_a_changed_file_is_never_served_stale(tmp_path):
    rig, keys = (SHIPPED / "scenes/head_coil.yaml").read_text(), []
    grid = write_grid(
        tmp_path, recipe="pose", set={"rig": "rig.yaml", "sequences": 3}, vary={"noise": [1, 2]}
    )
    for rungs in (8, 8, 5):
        (tmp_path / "rig.yaml").write_text(rig.replace("rungs: 8", f"rungs: {rungs}"))
        planner = Planner(read_grid(grid), tmp_path)
        quiet, noisy = map(planner.plan, planner.grid.variants)
        renders = {one.data.plan.description.stages[0].key for one in (quiet, noisy)}
        assert len(renders) == 1 and quiet.data.key != noisy.data.key
        keys.append((*renders, quiet.cells[0].model, quiet.cells[0].outcome))
    assert keys[0] == keys[1] and not set(keys[0]) & set(keys[2])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vary": {"sources": [40]}}, "train on the common test set"),
        ({"vary": {"split.by": ["random"]}}, "train on the common test set"),
        ({"vary": {"sourses": [4]}}, "`sources`"),
        ({"vary": {"train.epoch": [4]}}, "`epochs`"),
        ({"vary": {"train.seed": [4]}}, "`seeds`"),
        ({"vary": {"sources": 4}}, "a list"),
        ({"vary": {"sources": [4, 4]}}, "twice"),
        ({"vary": {key: list(range(30)) for key in "abc"}}, "at most"),
        ({"vary": {"variants": [1, 2], "size": {"big": {"variants": 3}}}}, "another axis"),
        ({"seed": [1]}, "`seeds`"),
    ],
)
def test_a_wrong_grid_is_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        headforge.ablate(write_grid(tmp_path, **changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_test_subject_is_known_by_its_content_and_not_by_its_place(tmp_path):
    for index in range(12):
        spin = np.outer(np.interp(np.arange(71), [5, 17, 70], [0, 5 + index, 4]), [0.6, 0.48, 0.64])
        write_kinematics(tmp_path, spin)
        (home := tmp_path / "ab"[index >= 4]).mkdir(exist_ok=True)
        (tmp_path / KINEMATICS_FILE).rename(home / f"{index}.csv")
    fixed = TINY_BRAIN | {"recordings.files": ["a", "b"], "split.test": 0.5}
    with pytest.raises(InputError, match="common test set"):
        headforge.ablate(
            write_grid(tmp_path, set=fixed, vary={"recordings.files": [["b"]]}), tmp_path / "out"
        )
    planner = Planner(read_grid(write_grid(tmp_path, test={"seed": 7, "sources": 6})), tmp_path)
    assert planner.plan(planner.grid.variants[0]).test.recipe.seed == 7


def test_another_grids_folder_is_refused(ablation):
    with pytest.raises(InputError, match="other work"):
        headforge.ablate("brain-strategy", ablation[0] / "out")


@pytest.mark.parametrize("path", sorted((SHIPPED / "eval").glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_grids_plan_distinct_cells(path, tmp_path):
    planner = Planner(read_grid(path.stem, ["seeds=[5]"]), tmp_path)
    models = {planner.plan(variant).cells[5].model for variant in planner.grid.variants}
    assert len(models) == len(planner.grid.variants) > 1
