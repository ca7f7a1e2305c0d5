"""Every parser of ours on damaged files, under a cap on time and memory. HEADFORGE_FUZZ sets how many."""

import dataclasses
import os
import re
import resource
import signal
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from test_decks import SAME_HOOD
from test_hic_files import AXES_G, TIMES_MS, binout, nodout, table
from test_kinematics import SPIN, TIMES_S
from test_tms_files import MATRIX, tcd

from headforge import InputError
from headforge.files import SHIPPED
from headforge.formats import placements
from headforge.formats.accelerations import read_acceleration
from headforge.formats.calibration import read_calibration, write_calibration
from headforge.formats.coils import read_coil
from headforge.formats.decks.reading import read_deck
from headforge.formats.kinematics import Hints, Recording, read_recordings
from headforge.formats.nifti import read_volume, write_volume
from headforge.formats.poses import read_poses
from headforge.formats.realignment import read_parameters
from headforge.formats.transforms import read_transform
from headforge.geometry.camera import Camera
from headforge.measures.frames import POSE_COLUMNS
from headforge.studies import hood
from headforge.studies.assault.scenes.case import read_case
from headforge.studies.assault.synth.case_table import read_case_table
from headforge.workflow import load_recipe

TRIES, MOST_SECONDS, MOST_BYTES = int(os.environ.get("HEADFORGE_FUZZ", 60)), 10, 2_000_000_000
NUMBER = re.compile(rb"(?<![\w.])-?\d+\.?\d*(?:[eE][-+]?\d+)?(?![\w.])")
SPOILT = (b"nan", b"inf", b"-inf", b"1e999", b"x7")
EXTREME = (b"0", b"-1", b"2000000000", b"99999999999999999999", b"1e300", b"1e-320", b"0.5")
POSES = np.random.default_rng(0).normal(size=(8, 6)).round(3)
ASSAULT = load_recipe("assault")


def spins(path):
    (recording,) = read_recordings(path, Hints())
    if isinstance(recording, InputError):
        raise recording
    return recording


def structure(path):
    return hood.load_design(path).structure


def written_by(write, *arguments):
    def content(path):
        write(path, *arguments)
        return path.read_bytes()

    return content


def channel(code, unit, step_s, values):
    header = {
        "Channel code": code,
        "Unit": unit,
        "Sampling interval": step_s,
        "Time of first sample": 0,
        "Number of samples": len(values),
    }
    return "\n".join([*(f"{key} :{value}" for key, value in header.items()), *map(str, values)])


def iso_test(path):
    for number, axis in ((2, "Y"), (3, "Z")):
        path.with_suffix(f".00{number}").write_text(
            channel(f"D0HEAD0000PJAC{axis}A", "g", 5e-5, AXES_G[90:130, 0])
        )
    return channel("D0HEAD0000PJACXA", "g", 5e-5, AXES_G[90:130, 0])


CAMERA = Camera(
    size_px=(320, 240),
    focal_px=(270, 270),
    centre_px=(160, 120),
    distortion=(0.1, 0, 0, 0, 0),
    rvec=(1, 2, 0),
    tvec_mm=(5, 0, 200),
)
STL = (
    "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 90 0 0\nvertex 0 90 "
    "5\nendloop\nendfacet\nendsolid a\n"
)
TIMED = {
    "spin.csv": (table(["time_s", "wx_rad_s", "wy_rad_s", "wz_rad_s"], [TIMES_S, SPIN]), spins),
    "pulse.csv": (
        table(["time_ms", "ax_g", "ay_g", "az_g"], [TIMES_MS[90:150], AXES_G[90:150]]),
        read_acceleration,
    ),
    "poses.csv": (table(["time_s", *POSE_COLUMNS], [np.arange(8), POSES], ";", ","), read_poses),
}
SAMPLES = TIMED | {
    **{name: (text, structure) for name, text in SAME_HOOD.items() if name not in ("marked.K", "windows.k")},
    "sheet.stl": (STL, read_deck),
    "sheet.obj": ("o a\nv 0 0 0\nv 90 0 0\nv 0 90 5\nv 90 90 5\nf 1 2 3\nf 2 4 3\n", read_deck),
    "nodout": (nodout([1])[:20_000], lambda path: read_acceleration(path, units="mm-ms-kg")),
    "binout": (binout([1]), lambda path: read_acceleration(path, units="mm-ms-kg")),
    "test.001": (iso_test, read_acceleration),
    "motion.par": (table([], [POSES / 50], " "), lambda path: read_parameters(path, "fsl")),
    "rigid.txt": (table([], [MATRIX], "\t"), read_transform),
    "cameras.yml": (
        written_by(write_calibration, [CAMERA]),
        lambda path: read_calibration(path, [(320, 240)]),
    ),
    "coil.ccd": ("# a coil\n2\n# rows\n1e-2 0 -5e-3 0 0 1e-3\n-1e-2 0 -5e-3 0 0 -1e-3\n", read_coil),
    "coil.tcd": (tcd(), read_coil),
    "matsimnibs.txt": (table([], [MATRIX], " "), placements.read_placement),
    "brainsight.txt": (written_by(placements.write_brainsight, {"a": MATRIX}), placements.read_placement),
    "localite.xml": (written_by(placements.write_localite, {"a": MATRIX}), placements.read_placement),
    "labels.nii": (written_by(write_volume, np.ones((3, 4, 2), np.uint8), MATRIX, ""), read_volume),
    "cases.csv": (
        (SHIPPED / "scenes/assault_cases.csv").read_text(),
        lambda path: read_case_table(path, ASSAULT),
    ),
    "case.yaml": ((SHIPPED / "scenes/assault_case.yaml").read_text(), read_case),
    "recipe.yaml": (
        "study: hood\nvehicles: 12\nspeeds_km_h: [35, 40]\nvoxels: {range_mm: 200}\n",
        load_recipe,
    ),
}
MAY_BE_MISSING = ("poses.csv", "cases.csv")


def damaged(content, rng):
    lines, numbers = content.splitlines(keepends=True), list(NUMBER.finditer(content))
    at, (one, other), kind = rng.integers(len(content)), rng.integers(len(lines), size=2), rng.integers(9)
    if kind < 3 and numbers:
        return with_number(content, numbers[rng.integers(len(numbers))], rng.choice(EXTREME + SPOILT))
    if kind == 3:
        return content[:at]
    if kind == 4:
        return content[:at] + content[at + rng.integers(1, 12) :]
    if kind == 5:
        return b"".join([*lines[:one], *lines[one + 1 :]])
    if kind == 6:
        return b"".join([*lines[:one], lines[other], *lines[one:]])
    if kind == 7:
        return (
            content[:at]
            + bytes([rng.choice(list(b',;"\t\n*&[{-\0'))]) * rng.choice([1, 1, 3000])
            + content[at:]
        )
    return content[:at] + rng.bytes(2) + content[at + 2 :]


def with_number(content, number, text):
    """In a fixed-width field, it keeps the columns if it can."""
    return content[: number.start()] + bytes(text).rjust(len(number[0])) + content[number.end() :]


def numbers_in(value):
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return np.concatenate([np.zeros(0), *map(numbers_in, parts)])
    return np.ravel(value).astype(float) if np.asarray(value).dtype.kind in "fiub" else np.zeros(0)


@contextmanager
def capped():
    def give_up(*_):
        pytest.fail(f"no answer in {MOST_SECONDS} s")

    limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGALRM, give_up)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MOST_BYTES, limits[1]))
    signal.alarm(MOST_SECONDS)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.fixture(params=SAMPLES)
def sample(request, tmp_path):
    """A sound file's content, and what a reader makes of any content: its numbers, or None for a refusal."""
    if not Path("/proc/self/statm").exists():
        pytest.skip("the cap on memory needs Linux")
    (content, reader), path = SAMPLES[request.param], tmp_path / "é and spaces" / request.param
    path.parent.mkdir()
    content = content(path) if callable(content) else content
    content = content if isinstance(content, bytes) else content.encode()

    def read(changed):
        path.write_bytes(changed)
        try:
            with capped():
                result = reader(path)
        except InputError:
            return None
        return np.append(numbers_in(result), len(result.flags) if isinstance(result, Recording) else 0)

    path.write_bytes(content)
    reader(path)
    return request.param, content, read


def test_damage_gives_a_result_or_a_message(sample):
    name, content, read = sample
    for seed in range(TRIES):
        rng = np.random.default_rng(seed)
        changed = damaged(content, rng)
        numbers = read(damaged(changed, rng) if changed and seed % 3 == 0 else changed)
        assert (
            numbers is None or (~np.isinf(numbers) if name in MAY_BE_MISSING else np.isfinite(numbers)).all()
        ), seed


def test_a_spoilt_number_is_never_read_as_another(sample):
    """It is refused, or flagged, or missing, or it stood where nothing is read."""
    name, content, read = sample
    sound, rng = read(content), np.random.default_rng(0)
    numbers = [] if name in ("binout", "labels.nii") else list(NUMBER.finditer(content))
    for index in rng.permutation(len(numbers))[:TRIES]:
        spoilt = SPOILT[name.endswith(".csv") :]  # in a table, nan is a missing value
        text = rng.choice([one for one in spoilt if len(one) <= max(len(numbers[index][0]), 3)])
        found = read(with_number(content, numbers[index], text))
        if found is not None and found[-1] == sound[-1]:
            assert found.shape == sound.shape, (numbers[index], text)
            assert ((found == sound) | np.isnan(found)).all(), (numbers[index], text)
    assert sound is not None


@pytest.mark.parametrize("sample", TIMED, indirect=True)
def test_time_that_runs_backwards_is_refused(sample):
    _, content, read = sample
    heading, *rows = content.splitlines(keepends=True)
    assert read(b"".join([heading, *rows[::-1]])) is None
    assert read(b"".join([heading, *rows[:3], rows[4], rows[3], *rows[5:]])) is None


@pytest.mark.parametrize(
    ("suffix", "include"),
    [(".k", "*INCLUDE\n{}\n"), (".bdf", "BEGIN BULK\nINCLUDE '{}'\n"), (".inp", "*INCLUDE, INPUT={}\n")],
)
def test_includes_that_circle_or_double_are_refused_at_once(suffix, include, tmp_path):
    for level in range(25):
        (tmp_path / f"{level}{suffix}").write_text(2 * include.format(f"{level + 1}{suffix}"))
    for last, message in (("", "10,000 files"), (include.format(f"0{suffix}"), "circle")):
        (tmp_path / f"25{suffix}").write_text(last)
        with pytest.raises(InputError, match=message):
            read_deck(tmp_path / f"0{suffix}")


@pytest.mark.parametrize(
    ("sample", "note"), [("coil.ccd", "# Åbo 1\n"), ("test.001", "Comments :Åbo 1\n")], indirect=["sample"]
)
def test_a_letter_in_a_note_ends_no_line(sample, note):
    """Å holds the byte that Latin-1 has for a new line."""
    _, content, read = sample
    np.testing.assert_array_equal(read(note.encode() + content), read(content))
