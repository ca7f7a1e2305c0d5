import csv
import json
import logging
import shutil

import numpy as np
import openpyxl
import pytest
import yaml
from conftest import CHECKOUT, as_options, cli, file_bytes, read_all
from hypothesis import given
from hypothesis import strategies as st

import headforge
from headforge import InputError
from headforge.files import SHIPPED
from headforge.measures.risk import RISK_CURVES, Loading, fracture_force_n, supported_risks
from headforge.studies import assault
from headforge.studies.assault.scenes.blows import beyond_sampling, sample_blows
from headforge.studies.assault.scenes.case import read_case
from headforge.studies.assault.scenes.speeds import speed_by_severity
from headforge.studies.assault.synth.case_columns import TEMPLATE
from headforge.studies.assault.synth.case_table import read_case_table
from headforge.studies.assault.train import resolve_training
from headforge.studies.assault.train.boosting import cross_validate
from headforge.studies.assault.train.fitting import grid_points
from headforge.studies.assault.train.records import record_of
from headforge.workflow import load_recipe

COARSE = {"head.voxel_mm": 12, "draft_voxel_mm": 16}
QUICK_TREES = {
    "injury.depths": [2],
    "injury.rounds": [15],
    "injury.resamples": 3,
    "injury.folds": 3,
    "injury.inner_folds": 2,
}
QUICK = QUICK_TREES | {"epochs": 10, "grid.sample": 2, "baselines.gp.epochs": 5}
SECRET = "Zebedee"
PUNCH = {"impactor": "fist", "site": ["jaw", "cheek"], "speed_m_s": [6, 9]}
RECIPE = load_recipe("assault")


def case_of(**scenarios):
    return {"victim": {"age": 32}, "scenarios": scenarios}


def template_rows():
    return list(csv.reader(TEMPLATE.read_text().splitlines()))


def contents(path):
    cases = read_case_table(path, RECIPE)
    return cases.blows, cases.people, cases.injuries


def save(path, rows, **options):
    with path.open("w", newline="", encoding="utf-8-sig") as stream:
        csv.writer(stream, **options).writerows(rows)
    return path


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assault")
    overrides = COARSE | {"impacts": 48} | {f"train.{key}": value for key, value in QUICK.items()}
    return folder, headforge.run("assault", folder, overrides=overrides, workers=1)


@pytest.fixture(scope="module")
def own(study, tmp_path_factory):
    """Forty made-up cases, in which a fracture goes with the cylinder, and their classifier."""
    folder, rng = tmp_path_factory.mktemp("own"), np.random.default_rng(0)
    rows = [
        [
            "Case ID",
            "Notes",
            "Impactor",
            "Site",
            "Speed (m/s)",
            "Victim age",
            "Skull fracture",
            "Loss of consciousness",
        ]
    ]
    for index in range(40):
        hard = index % 2
        rows.append(
            [
                f"{SECRET}-{index}",
                f"{SECRET} said so",
                ["Fist", "cylinder"][hard],
                "temple",
                rng.uniform(4.5, 10),
                30,
                ["no", "yes"][hard],
                "no",
            ]
        )
    assault.import_cases(save(folder / f"{SECRET}.csv", rows), folder / "cases", overrides=COARSE)
    headforge.train(folder / "cases", folder / "model", start_from=study[0] / "model", overrides=QUICK_TREES)
    return folder


def test_sobol_blows_fill_their_ranges_and_a_longer_run_begins_alike():
    blows = sample_blows(load_recipe("assault", {"impacts": 7 * 32}))
    assert blows[:64] == sample_blows(RECIPE)
    assert not any(beyond_sampling(RECIPE, blow) for blow in blows)
    for impactor in RECIPE.impactors:
        speeds = [blow.speed_m_s for blow in blows if blow.impactor == impactor]
        assert np.histogram(speeds, 8, (5, 15))[0].tolist() == [4] * 8


def test_the_papers_recipe_has_its_whole_grid():
    grid = resolve_training(None, load_recipe("assault-paper").train, (), None).grid
    assert len(set(grid_points(grid, 0))) == 3 * 5 * 35


def test_a_run_beats_the_median_and_marks_its_cohort(study):
    folder, scores = study
    assert list(scores["baselines"]) == ["constant", "draft", "linear", "gp", "paper"]
    assert all(one.keys() == scores["metrics"].keys() for one in scores["baselines"].values())
    assert scores["metrics"]["relative_error"] < 0.5 * scores["baselines"]["constant"]["relative_error"]
    assert scores["metrics"]["interval_coverage"] > 0.75
    assert "SIMULATED" in (folder / "report.html").read_text()
    assert headforge.evaluate(folder / "model/simulated_cohort", folder / "dataset")["metrics"]["simulated"]
    with pytest.raises(InputError, match="simulated cohort"):
        assault.assess(case_of(punch=PUNCH), classifier=folder / "model/simulated_cohort")


@pytest.mark.parametrize("model", ["model", "model/baselines/gp"])
def test_the_first_layer_exports_as_onnx(study, model, tmp_path):
    headforge.export(study[0] / model, tmp_path)
    assert len(json.loads((tmp_path / "onnx.json").read_text())["log_outputs"]) == 50


def test_simulate_prints_its_keys_and_keeps_other_work(tmp_path):
    blow = "assault", "simulate", "--impactor", "Sharp edge", "--site", "right temple", "-o", tmp_path
    done = cli(*blow, "--speed", 9, "--json", *as_options(COARSE))
    result = json.loads(done.stdout)
    assert (
        min(result[key] for key in ("peak_force_n", "contact_ms", "peak_linear_g", "peak_rotational_rad_s2"))
        > 0
    )
    assert result["past_fracture"]
    assert "skull.von_mises_kpa" in result["not_converged"]
    assert "(invalid)" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="other work"):
        assault.simulate("fist", "jaw", 5, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fst", "jaw", 5), "`fist`"),
        (("fist", "jow", 5), "`jaw`"),
        (("fist", "jaw", np.nan), "speed"),
        (("fist", "180,-40", 5), "neck"),
    ],
)
def test_a_bad_blow_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        assault.simulate(*arguments)


def test_risk_curves_pass_through_their_published_points():
    def risk(name, **loads):
        return float(RISK_CURVES[name].risk({key: np.array(value) for key, value in loads.items()}))

    assert risk("skull_fracture_hic15", hic15=700) == pytest.approx(0.31, abs=0.005)
    assert risk("serious_head_injury_hic15", hic15=700) == pytest.approx(0.11, abs=0.005)
    assert risk("serious_brain_injury_bric_csdm", bric=0.5) == 0
    assert risk("serious_brain_injury_bric_mps", bric=0.987) == pytest.approx(1 - 1 / np.e)
    assert fracture_force_n(np.array([100, 500, 5200, 9000])).tolist() == [5000, 5000, 12_500, 12_500]


def test_no_harder_blow_is_ever_safer():
    sizes = np.geomspace(0.05, 60, 200)
    loads = {
        "hic15": 500 * sizes,
        "bric": sizes,
        "peak_linear_g": 100 * sizes,
        "peak_rotational_rad_s2": 6000 * sizes,
    }
    for curve in RISK_CURVES.values():
        assert np.diff(curve.risk(loads)).min() > -1e-9


def test_an_assessment_uses_the_model_only_within_its_range(study, tmp_path, caplog):
    caplog.set_level(logging.INFO, "headforge")
    fall = {"fall_height_m": [1.4, 1.7], "surface": "Concrete", "site": "back"}
    scenarios = {
        f"<i>{SECRET}</i>": PUNCH,
        "fall": fall,
        "shove": PUNCH | {"speed_m_s": [2, 6]},
        "lawn": fall | {"surface": "turf"},
    }
    result = assault.assess(case_of(**scenarios) | {"seed": 7}, tmp_path, model=study[0] / "model", draws=8)
    punch, fall, shove, lawn = result["scenarios"].values()
    assert [(one["by"], one["outside_the_model"]) for one in (punch, fall, shove, lawn)] == [
        ("model", None), ("model", None), ("solver", "speed_m_s"), ("solver", "impactor")
    ]  # fmt: skip
    assert shove["loads_valid"]
    assert (fall["loads_valid"], fall["past_fracture_share"]) == (False, 1)
    assert all(risk == {"withheld": "past fracture"} for risk in fall["risks"].values())
    assert punch["interval_share"] == 7 / 9
    assert 5.2 < fall["speed_m_s"][0] < fall["speed_m_s"][1] < 5.8
    assert shove["head"]["hic15"]["high"] < lawn["head"]["hic15"]["median"] < fall["head"]["hic15"]["median"]
    # BrIC's two curves were not fitted to punches, so they give no figure to bound.
    shown = {name: one for name, one in punch["risks"].items() if "withheld" not in one}
    assert list(shown) == ["skull_fracture_hic15", "serious_head_injury_hic15", "concussion_rowson_duma"]
    assert all(0 <= one["low"] <= one["mean"] <= one["high"] <= 1 for one in shown.values())
    page = (tmp_path / "report.html").read_text()
    assert all(
        words in page for words in ("&lt;i&gt;", "loads invalid", "seed 7", headforge.__version__, "Rowson")
    )
    assert SECRET not in caplog.text


def test_no_acceleration_curve_clears_a_narrow_object():
    tap = {"impactor": "cylinder", "site": "side", "speed_m_s": 1}
    result = assault.assess(case_of(tap=tap), draws=2, overrides=COARSE)["scenarios"]["tap"]
    assert all(risk == {"withheld": "not for a narrow object"} for risk in result["risks"].values())
    # The concussion curve is withheld too, but the tap's highest loads must still be mild by it.
    highest = {name: np.array(load["high"]) for name, load in result["head"].items()}
    assert RISK_CURVES["concussion_rowson_duma"].risk(highest) < 0.01


def test_an_assessment_follows_from_its_seed():
    first, again, other = (
        assault.assess(case_of(punch=PUNCH) | {"seed": seed}, draws=2, overrides=COARSE) for seed in (0, 0, 1)
    )
    assert first == again
    assert first["scenarios"] != other["scenarios"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"victim": {"age": 17}}, "child"),
        ({"victim": {"age": [16, 25]}}, "child"),
        ({"victim": {"sex": "male"}}, "victim.age"),
        ({"scenarios": {"a": PUNCH | {"severity": "low"}}}, "speed_m_s` or `severity"),
        ({"scenarios": {"a": PUNCH | {"speed_m_s": [9, 6]}}}, "lower end first"),
        ({"scenarios": {"a": PUNCH | {"mas_kg": 9}}}, "mean `scenarios.1.mass_kg`"),
        ({"scenarios": {"a": PUNCH | {"site": "knee"}}}, "No such site"),
        ({"scenarios": {"a": {"fall_height_m": 1, "site": "back"}}}, "surface"),
        ({"scenarios": {"a": {"fall_height_m": 1, "site": "back", "surface": "jelly"}}}, "No such surface"),
    ],
)
def test_a_bad_case_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        assault.assess(case_of(punch=PUNCH) | changes)


def test_the_example_case_draws_its_speed_by_the_rule():
    case = read_case(yaml.safe_load((SHIPPED / "scenes/assault_case.yaml").read_text()))
    speeds = [blow.speed_m_s for blow in case.draw(case.scenarios["punch"].set_in(RECIPE)[1], 64)[0]]
    assert 6.6 < min(speeds) < 7.1 < 9 < max(speeds) < 9.6
    assert speed_by_severity("heavy", np.nan, np.nan) == 10.4
    assert speed_by_severity("low", 160, 55) == pytest.approx(5.6 * 0.948 * 0.939, rel=2e-3)


def test_a_table_as_people_save_it_reads_like_the_template(tmp_path):
    blows, people, injuries = contents(TEMPLATE)
    assert [(blow.impactor, blow.mass_kg) for blow in blows] == [
        ("fist", 3.5),
        ("cylinder", 0.9),
        ("plate", 1e4),
    ]
    np.testing.assert_allclose([blow.speed_m_s for blow in blows], [10.754, 9, 5.602], atol=1e-3)
    np.testing.assert_equal(injuries, [[0, 1, 0], [1, 0, 1], [1, 1, np.nan]])
    headings, *rows = template_rows()
    untidy = [
        ["Cases of 2026"],
        [],
        [one.upper().replace("_", " ") for one in headings],
        *([cell.upper().replace(".", ",") for cell in row] for row in rows),
        [],
    ]
    book = openpyxl.Workbook()
    for row in template_rows():
        book.active.append([float(cell) if cell[:1].isdigit() else cell or None for cell in row[::-1]])
    book.save(tmp_path / "é s.xlsx")
    for path in (
        save(tmp_path / "a.csv", untidy, delimiter=";"),
        save(tmp_path / "b.tsv", untidy, delimiter="\t"),
        tmp_path / "é s.xlsx",
    ):
        np.testing.assert_equal(contents(path), (blows, people, injuries))


@pytest.mark.parametrize(
    ("row", "heading", "cell", "message"),
    [
        (1, "victim_age", "12", "line 2: the victim is under 18"),
        (1, "victim_age", f"{SECRET} says 30", "must be a number"),
        (2, "site", SECRET, "line 3: `site`"),
        (2, "impactor", SECRET, "line 3: `impactor`"),
        (2, "skull_fracture", SECRET, "one of yes"),
        (2, "speed_m_s", "", "give its speed"),
        (2, "victim_height_cm", "1.64", "from 50 to 250"),
        (2, "case", "Invented 1", "same case"),
        (0, "speed_m_s", "speed km/h", "looks like `speed_m_s`"),
        (0, "speed_m_s", "impact velocity", "looks like `speed_m_s`"),
        (0, "victim_age", "Age of victim", "looks like `victim_age`"),
        (0, "victim_age", "born", "needs a column `victim_age`"),
        (0, "loss_of_consciousness", "loss of conciousness", "looks like `loss_of"),
        (2, "mass_kg", "10,000", "thousands"),
        (3, "mass_kg", "4", "rigid floor"),
        (2, "skull_fracture", "None", "one of yes"),
        (0, "victim_weight_kg", "victim weight", "looks like `victim_weight_kg`"),
    ],
)
def test_a_bad_cell_is_placed_but_never_quoted(row, heading, cell, message, tmp_path):
    rows = template_rows()
    rows[row][rows[0].index(heading)] = cell
    with pytest.raises(InputError, match=message) as refusal:
        read_case_table(save(tmp_path / "cases.csv", rows), RECIPE)
    assert SECRET.lower() not in str(refusal.value).lower()


def test_own_cases_leave_no_name_behind_and_come_back_whole(own, tmp_path):
    for folder in ("cases", "model"):
        assert not any(
            SECRET.lower().encode() in content.lower() for content in file_bytes(own / folder).values()
        )
    headforge.export(own / "cases", tmp_path / "plain")
    assault.import_cases(tmp_path / "plain/cases.csv", tmp_path / "again", overrides=COARSE)
    for field in ("impactor", "blow", "people", "injuries"):
        np.testing.assert_allclose(
            read_all(tmp_path / "again", field), read_all(own / "cases", field), atol=1e-6
        )
    with pytest.raises(InputError, match="other than the classifier's own"):
        headforge.evaluate(own / "model", tmp_path / "again")


def test_only_new_cases_validate_a_classifier_and_repeats_count_once(own, tmp_path):
    headforge.export(own / "cases", tmp_path / "plain")
    rows = list(csv.reader((tmp_path / "plain/cases.csv").read_text().splitlines()))
    older = [
        [cell if heading != "victim_age" else 50 for heading, cell in zip(rows[0], row, strict=True)]
        for row in rows[1:5]
    ]
    assault.import_cases(
        save(tmp_path / "more.csv", rows[:9] + older + older), tmp_path / "more", overrides=COARSE
    )
    metrics = headforge.evaluate(own / "model", tmp_path / "more")["metrics"]
    assert (metrics["method"], np.sum(metrics["by_injury"]["skull_fracture"]["confusion"])) == (
        "other cases",
        4,
    )


def test_notes_and_odd_identifiers_change_nothing(tmp_path):
    headings, *rows = template_rows()
    noted = [
        ["Case No.", "speed source", *headings[1:]],
        *([f"#{n}", 'seen on 3 May,\n# "twice"', *row[1:]] for n, row in enumerate(rows)),
    ]
    np.testing.assert_equal(contents(save(tmp_path / "a.csv", noted)), contents(TEMPLATE))
    with pytest.raises(InputError, match="line 8: an earlier row"):
        contents(save(tmp_path / "b.csv", [*noted, noted[1]]))


def test_own_classifier_adds_its_probabilities_and_its_record(own, study, tmp_path):
    scores = headforge.evaluate(own / "model", own / "cases", output=tmp_path / "record")
    assert list(scores["metrics"]["by_injury"]) == ["skull_fracture"]  # nobody lost consciousness
    assert scores["metrics"]["auc"] > 0.85 > 0.55 > scores["baselines"]["majority"]["auc"]
    assert "SIMULATED" not in (tmp_path / "record/report.html").read_text()
    at_temple = PUNCH | {"site": "temple"}
    case = case_of(
        punch=at_temple, bat=at_temple | {"impactor": "cylinder"}, slap=at_temple | {"impactor": "hand"}
    )
    result = assault.assess(
        case, tmp_path / "case", model=study[0] / "model", classifier=own / "model", draws=8
    )
    punch, bat, slap = (one["classifier"] for one in result["scenarios"].values())
    aged = case_of(punch=at_temple) | {"victim": {"age": 90}}
    old = assault.assess(aged, model=study[0] / "model", classifier=own / "model", draws=4)["scenarios"][
        "punch"
    ]["classifier"]
    assert punch["skull_fracture"]["mean"] < 0.3 < 0.7 < bat["skull_fracture"]["mean"]
    assert slap == old == {"skull_fracture": {"withheld": "unlike its cases"}}
    assert result["classifier"]["record"]["skull_fracture"]["cases"] == 40
    assert "withheld" in (tmp_path / "case/report.html").read_text()


def test_cases_need_their_own_first_layer(own, study, tmp_path):
    with pytest.raises(InputError, match="--from"):
        headforge.train(own / "cases", tmp_path / "a")
    assault.import_cases(TEMPLATE, tmp_path / "cases", overrides=COARSE | {"neck": "dummy"})
    with pytest.raises(InputError, match="another head, neck"):
        headforge.train(tmp_path / "cases", tmp_path / "b", start_from=study[0] / "model")


def test_trees_find_a_planted_cause_and_nothing_in_shuffled_labels():
    rng, settings = (
        np.random.default_rng(0),
        resolve_training(None, {}, QUICK_TREES | {"injury.depths": [1, 3]}, None).injury,
    )
    features = np.where(rng.random((54, 30)) < 0.1, np.nan, rng.normal(size=(54, 30)))
    labels, cause = (features[:, 0] > 0).astype(float), np.arange(30) == 0
    found = cross_validate(features, labels, {"cause": cause, "rest": ~cause}, settings, 0)
    assert record_of(labels, found.probabilities)["auc"][1] > 0.7
    assert found.gains.argmax() == 0
    assert found.losses["cause"] > 0.2 > found.losses["rest"]
    shuffles = [rng.permutation(labels) for _ in range(8)]
    aucs = [
        record_of(one, cross_validate(features, one, {}, settings, 0).probabilities)["auc"][0]
        for one in shuffles
    ]
    assert 0.35 < np.mean(aucs) < 0.56


def test_a_record_counts_as_by_hand():
    record = record_of(np.array([0, 0, 0, 1, 1]), np.array([0.1, 0.2, 0.7, 0.4, 0.9]))
    assert record["confusion"] == [[2, 1], [1, 1]]
    assert record["auc"][0] == pytest.approx(5 / 6)
    assert 0.75 < record_of(np.arange(30) % 2, np.arange(30) % 2)["auc"][1] < 0.9
    np.testing.assert_allclose(record["accuracy"], [0.6, 0.2307, 0.8824], atol=1e-4)


@pytest.mark.parametrize(("split", "note"), [("all", "training saw"), ("validation", "trained or tuned")])
def test_a_score_on_seen_impacts_is_called_leaky(study, split, note, tmp_path):
    folder, _ = study
    headforge.evaluate(folder / "model", folder / "dataset", split=split, output=tmp_path)
    assert (
        note in (tmp_path / "report.html").read_text() and "leaky" not in (folder / "report.html").read_text()
    )


def test_a_column_with_no_heading_is_passed_over_but_a_shifted_row_is_not(tmp_path):
    headings, *rows = template_rows()
    remarks = save(tmp_path / "a.csv", [[*headings, ""], *([*row, "see report"] for row in rows)])
    assert contents(remarks)[0] == contents(TEMPLATE)[0]
    for spilt in ([""], ["", "drunk"]):
        with pytest.raises(InputError, match="line 2 has more values"):
            contents(save(tmp_path / "a.csv", [headings, [*rows[0], *spilt], *rows[1:]]))


@given(
    st.floats(1, 20_000), st.floats(1, 900), st.floats(1, 50_000), st.floats(0, 3), st.sampled_from(Loading)
)
def test_a_graver_injury_is_never_likelier_than_a_milder_one_that_includes_it(
    hic15, linear, angular, bric, loading
):
    loads = {"hic15": hic15, "peak_linear_g": linear, "peak_rotational_rad_s2": angular, "bric": bric}
    risks = supported_risks({name: np.array([value]) for name, value in loads.items()}, loading)
    shown = {name: one[0] for name, one in risks.items() if not isinstance(one, str)}
    for name in {"serious_brain_injury_bric_csdm", "serious_brain_injury_bric_mps"} & shown.keys():
        assert loading == Loading.BROAD_ON_DUMMY
        assert shown[name] <= min(
            shown.get(milder, 1) for milder in ("serious_head_injury_hic15", "concussion_rowson_duma")
        )
    assert shown.get("serious_head_injury_hic15", 0) <= shown.get("skull_fracture_hic15", 1)


def test_scenarios_keep_their_names_as_written():
    scenarios = read_case(CHECKOUT / "tests/cases/assault_names.yaml").scenarios
    assert {name: one.speed_m_s[0] for name, one in scenarios.items()} == {"1.1": 6, "1.10": 12, "no": 7}
    with pytest.raises(InputError, match="one name"):
        read_case({"victim": {"age": 30}, "scenarios": {1: PUNCH, "1": PUNCH}})


def test_inspect_misses_neither_the_cohorts_classifier_nor_its_first_layer(study, tmp_path):
    model = shutil.copytree(study[0] / "model", tmp_path / "model")
    for part in ("simulated_cohort/first_layer", "simulated_cohort"):
        shutil.rmtree(model / part)
        assert headforge.inspect(model)["faults"] == [f"{model / part / 'model.json'} is missing"]
