import pytest

from headforge import InputError
from headforge.files import SHIPPED
from headforge.jobs.recipes import validate
from headforge.studies import study_part
from headforge.studies.hood.synth.roles import Roles
from headforge.studies.pose.train import resolve_training
from headforge.workflow import load_recipe


@pytest.mark.parametrize("path", sorted((SHIPPED / "synth").glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_recipes_resolve_by_name_from_any_folder(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_recipe(path.stem) == load_recipe(f"synth/{path.name}") == load_recipe(path)
    recipe = load_recipe(path)
    training = study_part(recipe.study, "train").resolve_training(None, recipe.train, (), None)
    defaults = {"pose": "keyframe", "brain": "modal", "hood": "guided", "tms": "segment", "assault": "mlp"}
    of_the_shipped_model = path.stem in ("pose-finder", "pose-anyrig")
    assert training.model == ("anyrig" if of_the_shipped_model else defaults[recipe.study])


@pytest.mark.parametrize("path", sorted((SHIPPED / "train").glob("brain-*.yaml")), ids=lambda path: path.stem)
def test_shipped_brain_training_recipes_resolve_by_name(path):
    assert (
        study_part("brain", "train").resolve_training(path.stem, {}, (), None).model
        == path.stem.split("-")[1]
    )


def test_lenet_has_the_papers_protocol_whatever_the_dataset_asked_for():
    recipe = resolve_training("lenet", {"epochs": 3}, ["seed=4"], None)
    assert (recipe.epochs, recipe.batch_size, recipe.learning_rate, recipe.weight_decay) == (
        100,
        1,
        1e-4,
        1e-5,
    )
    assert (recipe.seed, list(recipe.baseline_recipes())) == (4, ["zero", "flow_ridge"])


def test_paths_in_a_recipe_start_at_its_own_folder(tmp_path):
    rig = (SHIPPED / "scenes/head_coil.yaml").read_text().replace("rungs: 8", "rungs: 5")
    (tmp_path / "rig.yaml").write_text(rig)
    (tmp_path / "mine.yaml").write_text("study: pose\nrig: rig.yaml\nnoise: 1e-1\n")
    recipe = load_recipe(tmp_path / "mine.yaml", ["rig.coil.albedo=0.1", "seed=0"])
    assert (recipe.rig.coil.rungs, recipe.rig.coil.albedo, recipe.noise) == (5, 0.1, 0.1)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sequnces=3", "`sequences`"),
        ("rig.coil.rung=3", "`rig.coil.rungs`"),
        ("rungs=3", "`rig.coil.rungs`"),
        ("train.epoch=3", "`train.epochs`"),
        ("rig.cameras.cam0.tvec_mm=[0,0,-200]", "behind cam0"),
        ("frames=0", "`frames`"),
        ("frames=many", "many"),
        ("noise=nan", "finite"),
        ("frames", "KEY=VALUE"),
        ("motion.kind=replay", "motion.file"),
        ("rig=nowhere", "head_coil"),
    ],
)
def test_a_bad_override_is_named(setting, message):
    with pytest.raises(InputError, match=message):
        load_recipe("pose", [setting])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("study: pose\nseed: 1\nseed: 2", "set twice"),
        ("study: pose\n<<: {seed: 1, seed: 2}", "set twice"),
        ("study: pose\nseed: !!int [1]", "not valid YAML"),
        ("study: pose\ntrain: &a {x: *a}", "levels"),
        ("study: pose\nseed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("study: pse", "`pose`"),
        ("study: HOOD", "`hood`"),
        ("seed: 1", "study"),
        ("", "key: value"),
    ],
)
def test_a_bad_file_is_named(text, message, tmp_path):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "r.yaml")


def test_a_protocol_keeps_its_keys_for_another_model():
    recipe = study_part("hood", "train").resolve_training("hood-paper", {}, ["model=mobilenet"], None)
    assert (recipe.model, recipe.epochs, recipe.learning_rate, recipe.loss) == ("mobilenet", 500, 0.01, "mse")


def test_a_section_with_only_unknown_keys_is_named():
    with pytest.raises(InputError, match="Did you mean `parts`"):
        validate(Roles, {"part": {1: "outer"}}, "roles.yaml")
