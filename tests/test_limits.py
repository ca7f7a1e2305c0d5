"""Every number that a user can set is bounded, and Ctrl-C stops every solver."""

import importlib
import pkgutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest
from conftest import cli
from hypothesis import given, settings
from hypothesis import strategies as st
from stage_outputs import RECIPES

import headforge
from headforge import InputError
from headforge.formats.yaml_text import key_paths
from headforge.jobs.recipes import Settings
from headforge.jobs.threads import map_threads
from headforge.studies import STUDIES, assault, brain, study_part
from headforge.studies.hood.scenes.front import build_front
from headforge.studies.hood.scenes.vehicle import read_families, vehicle_of
from headforge.studies.hood.synth.aiming import Shot, Target
from headforge.studies.hood.synth.impact import solve
from headforge.studies.hood.synth.meshing import SETTINGS
from headforge.workflow import load_recipe

ODD_VALUES = [0, -1, 1e-9, 1e-300, 0.5, 1e9, 1e300, 10**30, "nan", "inf", None, "", "text", True, [], {}, [1]]


def subclasses(schema):
    for one in schema.__subclasses__():
        yield one
        yield from subclasses(one)


def numbers_in(schema):
    if isinstance(schema, dict):
        if schema.get("type") in ("number", "integer") and not {"enum", "const"} & schema.keys():
            yield schema
        schema = list(schema.values())
    if isinstance(schema, list):
        for inner in schema:
            yield from numbers_in(inner)


def test_every_number_in_every_schema_has_both_bounds():
    for module in pkgutil.walk_packages(headforge.__path__, "headforge."):
        if not module.name.endswith(("__main__", "blender_worker")):
            importlib.import_module(module.name)
    numbers = [one for schema in subclasses(Settings) for one in numbers_in(schema.model_json_schema())]
    assert len(numbers) > 300
    for number in numbers:
        assert {"minimum", "exclusiveMinimum"} & number.keys(), number
        assert {"maximum", "exclusiveMaximum"} & number.keys(), number


def keys_of(recipe):
    return [
        ".".join(path)
        for path in key_paths(recipe.model_dump(mode="json"))
        if not any(map(str.isdigit, path))
    ]


@pytest.mark.parametrize("study", STUDIES)
@settings(max_examples=60)
@given(st.data())
def test_any_value_of_any_key_is_planned_or_refused_with_a_message(study, data):
    key = data.draw(st.sampled_from(keys_of(load_recipe(study))))
    with suppress(InputError):
        recipe = load_recipe(study, RECIPES[study] | {key: data.draw(st.sampled_from(ODD_VALUES))})
        assert study_part(study, "synth").plan_dataset(recipe).tasks
    resolve = study_part(study, "train").resolve_training
    key = data.draw(st.sampled_from(keys_of(resolve(None, {}, (), None))))
    with suppress(InputError):
        assert resolve(None, {}, {key: data.draw(st.sampled_from(ODD_VALUES))}, None).epochs > 0


@pytest.mark.parametrize(("study", "key"), [("pose", "frame_rate_hz"), ("assault", "head.courant")])
def test_a_setting_that_would_never_finish_is_refused(study, key):
    with pytest.raises(InputError, match=key):
        load_recipe(study, {key: 1e-9})


def test_slips_get_a_message_and_no_traceback(dataset, model, exported, tmp_path):
    with pytest.raises(InputError, match="`model` must be"):
        headforge.train(dataset, tmp_path, overrides=["model=null"])
    for command in (headforge.synth, headforge.run):
        with pytest.raises(InputError, match="workers=-1"):
            command("pose", tmp_path, workers=-1)
    done = cli("pose", "track", model, *sorted(exported.glob("sequence-00000/cam*")), "-o", ".", cwd=tmp_path)
    assert done.returncode == 2 and "is a folder" in done.stderr
    assert not list(tmp_path.iterdir())


def endless_solves(study):
    """A call that compiles the kernels, and one that takes far longer than the test waits."""
    if study == "brain":
        spin = np.outer(np.sin(np.linspace(0, 60, 1000)) ** 2, [20, 0, 0])
        stiff = brain.Predictor(overrides={"head.voxel_mm": 8, "head.bulk_mpa": 3000, "head.courant": 0.05})
        return lambda: stiff.predict(spin[:2]), lambda: stiff.predict(spin)
    if study == "assault":
        slow = {"head.voxel_mm": 8, "head.courant": 0.05, "head.bone.shear_kpa": 2e7}
        quick = {"head.voxel_mm": 16}
        return tuple(
            lambda keys=keys: assault.simulate("fist", "jaw", 5, overrides=keys) for keys in (quick, slow)
        )
    structure = build_front(vehicle_of(read_families(load_recipe("hood").families), 0, 0))
    launch = Target(structure).along_centreline(np.array([600.0, 0, 900]), Shot())
    return lambda: solve(structure, launch, SETTINGS["draft"]), lambda: solve(
        structure, launch, None, least_ms=60
    )


@pytest.mark.parametrize("study", ["brain", "assault", "hood"])
def test_ctrl_c_stops_a_solver_on_another_thread(study):
    compile_kernels, endless = endless_solves(study)
    compile_kernels()
    endings = []

    def watched(_):
        try:
            endless()
        except BaseException as error:
            endings.append(type(error).__name__)
            raise

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    threading.Timer(1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        list(map_threads(watched, range(4), threads=2))
    assert endings == ["CancelledError"] * 2


def test_ctrl_c_ends_a_command_whose_thread_cannot_be_interrupted():
    code = (
        "import signal, time\n"
        "from headforge.interrupts import limit_wait_after_ctrl_c\n"
        "from headforge.jobs.threads import map_threads\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "limit_wait_after_ctrl_c()\n"
        "list(map_threads(lambda _: (print(flush=True), time.sleep(600)), [0]))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as command:
        command.stdout.readline()
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
