"""A stage's results change only with its version, and its key with nothing but that and its inputs."""

import json
import tarfile

import numpy as np
import pytest
from conftest import CHECKOUT, TINY_BRAIN, file_bytes
from stage_outputs import RECIPES, RECORD, is_new_version, summarise_study

import headforge
from headforge import InputError
from headforge.studies import STUDIES
from headforge.studies.brain.synth import plan

# Above what the rounding of another type of CPU makes of each study's numbers.
TOLERANCES = {"pose": 1e-3, "brain": 1e-3, "hood": 2e-2, "tms": 1e-3, "assault": 1e-3}


@pytest.mark.parametrize("study", STUDIES)
def test_no_stage_changes_its_results_without_a_new_version(study, tmp_path):
    recorded = json.loads(RECORD.read_text())
    for name, stage in summarise_study(study, tmp_path).items():
        assert name in recorded and not is_new_version(stage, recorded[name]), (
            f"{name} has a new version or new inputs. Record it with `python tests/stage_outputs.py`."
        )
        assert stage["arrays"].keys() == recorded[name]["arrays"].keys()
        for array, summary in stage["arrays"].items():
            advice = (
                f"`{array}` of {name} has changed. If that is meant, raise the stage's entry in VERSIONS."
            )
            np.testing.assert_allclose(
                summary, recorded[name]["arrays"][array], TOLERANCES[study], err_msg=advice
            )


def test_a_new_version_is_named_and_redoes_only_its_own_stage_and_later_ones(tmp_path, monkeypatch):
    old = tmp_path / "old"
    headforge.synth("brain", old, overrides=TINY_BRAIN, workers=1)
    monkeypatch.setitem(plan.VERSIONS, "basis", 0)
    with pytest.raises(InputError, match="another version of headforge's basis stage"):
        headforge.synth("brain", old, overrides=TINY_BRAIN)
    result = headforge.synth("brain", tmp_path / "new", overrides=TINY_BRAIN, reuse=old, workers=1)
    assert (result["shards_made"], result["shards_reused"]) == (3, 0)
    assert "basis stage" in result["not_reused"][0]
    assert min(tmp_path.glob("new/head-*/*")).samefile(min(old.glob("head-*/*")))


@pytest.mark.parametrize("study", RECIPES)
def test_a_released_datasets_folder_is_left_as_it_is(study, tmp_path):
    with tarfile.open(CHECKOUT / f"tests/stored/1/{study}.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    before = file_bytes(tmp_path)
    with pytest.raises(InputError, match="another version of headforge"):
        headforge.synth(study, tmp_path / "dataset")
    assert file_bytes(tmp_path) == before
