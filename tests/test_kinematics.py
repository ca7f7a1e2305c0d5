import numpy as np
import openpyxl
import pytest
from conftest import CHECKOUT
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from headforge import InputError
from headforge.formats.kinematics import Hints, Recording, read_recordings
from headforge.studies.brain.kinematics import peak_speed
from headforge.studies.brain.recordings import to_frames

TIMES_S = np.arange(81) / 1000
SPIN = np.outer(np.sin(np.pi * np.minimum(TIMES_S / 0.04, 1)) ** 2, [20, -10, 5])
SAE = SPIN * [1, -1, -1]


def read(path, **hints):
    recordings = read_recordings(path, Hints(**hints))
    for recording in recordings:
        if isinstance(recording, InputError):
            raise recording
    return recordings


def write(path, headings, columns, title="", marks=",."):
    rows = [[f"{value:.8g}".replace(".", marks[1]) for value in row] for row in np.column_stack(columns)]
    path.write_text(title + "\n".join(marks[0].join(row) for row in [headings, *rows]))
    return path


def plain(path, spin=SPIN, times_s=TIMES_S, title=""):
    return write(path, ["time_s", "wx_rad_s", "wy_rad_s", "wz_rad_s"], [times_s, spin], title)


@given(
    clock=st.sampled_from([("Time (sec)", 1), ("t.ms", 1e3), ("GyroTime [µs]", 1e6), ("time_s", 1)]),
    name=st.sampled_from(
        ["Angular velocity {} ", "PAV.{}.", "Rot Vel {} ", "gyro_{}_", "RotVel{} ", "{} rate "]
    ),
    unit=st.sampled_from(
        [
            ("(rad/s)", 1),
            ("radsec", 1),
            ("[deg/s]", 180 / np.pi),
            ("°/s", 180 / np.pi),
            ("dps", 180 / np.pi),
            ("rad s-1", 1),
        ]
    ),
    spell=st.sampled_from([str, str.upper, str.lower]),
    marks=st.sampled_from([",.", ";,", "\t.", "\t,"]),
    title=st.sampled_from(["", "Impact 17\n\nFilter: SAE J211 CFC 180\n", "Serial;1234;7\n"]),
    order=st.permutations(range(3)),
)
def test_vendors_headings_all_give_the_same_rotation(
    clock, name, unit, spell, marks, title, order, tmp_path_factory
):
    headings = [
        clock[0].replace("µ", "u"),
        *(name.format("XYZ"[axis]) + unit[0] for axis in order),
        "Accel X [g]",
    ]
    columns = [clock[1] * TIMES_S, unit[1] * SPIN[:, order], TIMES_S]
    (recording,) = read(
        write(tmp_path_factory.mktemp("k") / "a.csv", list(map(spell, headings)), columns, title, marks)
    )
    np.testing.assert_allclose(recording.spin_rad_s, SPIN, atol=1e-5)
    np.testing.assert_allclose(recording.times_s, TIMES_S, atol=1e-9)


def test_acceleration_is_integrated_and_units_may_have_their_own_row(tmp_path):
    headings = ["Time,AngAccX,AngAccY,AngAccZ\nms", *["krad/s²"] * 3]
    (recording,) = read(write(tmp_path / "a.csv", headings, [1000 * TIMES_S, np.gradient(SPIN, axis=0)]))
    np.testing.assert_allclose(recording.spin_rad_s, SPIN, atol=0.25)


def test_what_a_file_leaves_out_is_asked_for_and_never_guessed(tmp_path):
    bare = write(tmp_path / "a.csv", ["W_x", "W_y", "W_z"], [np.degrees(SPIN)])
    with pytest.raises(InputError, match="--rate"):
        read(bare)
    with pytest.raises(InputError, match="--units"):
        read(bare, rate_hz=1000)
    with pytest.raises(InputError, match="no head turns"):
        read(bare, rate_hz=1000, units="rad/s")
    np.testing.assert_allclose(read(bare, rate_hz=1000, units="deg/s")[0].spin_rad_s, SPIN, atol=1e-5)


@pytest.mark.parametrize(
    ("title", "axes"),
    [
        ("", "sae"),
        ("", "FRD"),
        ("", "x forward, y right, z down"),
        ("Coordinate system,SAE J211\n", "flu"),
        ("Axes: FRD\n", None),
        ("# +X = anterior; +Y = right; +Z = inferior\n", None),
    ],
)
def test_axes_come_from_the_file_or_else_from_the_option(title, axes, tmp_path):
    np.testing.assert_allclose(
        read(plain(tmp_path / "a.csv", SAE, title=title), axes=axes)[0].spin_rad_s, SPIN, atol=1e-5
    )


def test_iso_codes_as_headings_mean_the_sae_frame(tmp_path):
    headings = ["Time [s]", *(f"11HEAD0000H3AV{axis}P [rad/s]" for axis in "XYZ")]
    (recording,) = read(write(tmp_path / "a.csv", headings, [TIMES_S, SAE]))
    np.testing.assert_allclose(recording.spin_rad_s, SPIN, atol=1e-5)


def test_permuted_axes_are_turned_and_left_handed_ones_refused(tmp_path):
    path = plain(tmp_path / "a.csv", SPIN[:, [1, 2, 0]])
    np.testing.assert_allclose(read(path, axes="x left, y up, z forward")[0].spin_rad_s, SPIN, atol=1e-5)
    with pytest.raises(InputError, match="right-handed"):
        read(path, axes="x forward, y right, z up")


@pytest.mark.parametrize(
    ("times_s", "message"),
    [
        (1000 * TIMES_S, "unit of time"),
        (np.minimum(TIMES_S, 0.05), "line 53: time must rise"),
        (TIMES_S / 1000, "4 ms"),
    ],
)
def test_an_impossible_clock_is_refused(times_s, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(plain(tmp_path / "a.csv", times_s=times_s))


def test_two_rotations_in_one_table_need_a_choice(tmp_path):
    headings = ["t [s]", *(f"{kind} gyro {axis} [rad/s]" for kind in ("raw", "head") for axis in "xyz")]
    path = write(tmp_path / "a.csv", headings, [TIMES_S, 2 * SPIN, SPIN])
    with pytest.raises(InputError, match="--channel"):
        read(path)
    np.testing.assert_allclose(read(path, channel="Head")[0].spin_rad_s, SPIN, atol=1e-5)


def test_a_workbook_with_a_summary_notes_and_a_clock_for_each_sensor(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Event", "Time [s]", *(f"Peak rot vel {axis} [rad/s]" for axis in "xyz")])
    book.active.append([1, 12.5, 20, 10, 5])
    notes = [["Device", "MG-7"], ["Event time", "12:01:05"], ["Axes", "SAE J211"], ["# of events", 3]]
    for event, size in (("Event 1", 1), ("Event 2", 0.5), ("Broken", "oops")):
        sheet = book.create_sheet(event)
        sheet.append(
            [
                "Info",
                None,
                "Time [ms]",
                "Accel X [g]",
                None,
                "Time [ms]",
                *(f"Gyro {axis} [rad/s]" for axis in "xyz"),
            ]
        )
        for row in range(200):
            gyro = [row, *([size] * 3 if size == "oops" else size * SAE[row])] if row < len(SAE) else []
            sheet.append(
                [*(notes[row] if row < len(notes) else [None, None]), 0.3125 * row, 1.0, None, *gyro]
            )
    book.create_sheet("No z").append(["t [s]", "Gyro x [rad/s]", "Gyro y [rad/s]"])
    book.save(tmp_path / "a.xlsx")
    first, second, broken, flat = read_recordings(tmp_path / "a.xlsx", Hints())
    np.testing.assert_allclose([first.spin_rad_s, 2 * second.spin_rad_s], [SPIN, SPIN], atol=1e-9)
    np.testing.assert_allclose(first.times_s, TIMES_S)
    assert "sheet `Broken`, line 2" in str(broken) and "but has x, y" in str(flat)


def test_a_matlab_struct_array_gives_each_impact_and_says_what_it_assumed(tmp_path):
    impacts = np.array([(TIMES_S, SPIN), (TIMES_S, 2 * SPIN.T)], [("t", object), ("ang_vel", object)])
    savemat(tmp_path / "a.mat", {"impact": impacts})
    with pytest.raises(InputError, match="has no unit"):
        read(tmp_path / "a.mat")
    first, second = read(tmp_path / "a.mat", units="rad/s")
    np.testing.assert_allclose([2 * first.spin_rad_s, second.spin_rad_s], [2 * SPIN, 2 * SPIN])
    assert "time in s (assumed)" in first.reading


def test_an_isomme_test_is_read_in_its_own_frame(tmp_path):
    (tmp_path / "Channel").mkdir()
    (tmp_path / "run.mme").write_text("Data format edition number  :1.6\n")
    for number, (code, values) in enumerate(
        [("ACX", TIMES_S), *zip(("AVZ", "AVY", "AVX"), np.degrees(SAE).T[::-1], strict=True)], 1
    ):
        header = {
            "Channel code": f"11HEAD0000H3{code}P",
            "Unit": "°/s",
            "Sampling interval": 0.001,
            "Time of first sample": -0.01,
            "Number of samples": 81,
        }
        lines = [*(f"{key:28}:{value}" for key, value in header.items()), *map(str, values)]
        (tmp_path / f"Channel/run.{number:03d}").write_text("\n".join(lines), "latin-1")
    for name in ("run.mme", "Channel/run.002"):
        np.testing.assert_allclose(read(tmp_path / name)[0].spin_rad_s, SPIN, atol=1e-9)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.mat", "a.001"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04" + bytes(range(256)), b"1,2,3\n" * 40])
def test_a_file_of_another_kind_is_an_error_that_names_it(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def recorded(spin, times_s=TIMES_S):
    return Recording("a", "", times_s, spin, "", [], [])


def changed(rows, axis, values):
    spin = SPIN.copy()
    spin[rows, axis] = values
    return spin


@pytest.mark.parametrize(
    ("spin", "flag"),
    [
        (SPIN.clip(-15, 15), "clipped: `wx_rad_s` at 15.0"),
        (SPIN.clip(-8, 30) + 30 * (TIMES_S[:, None] - 0.04).clip(0) * 10, "clipped: `wy_rad_s` at -8.0"),
        (changed(60, 1, 6), "glitch: `wy_rad_s` jumps at 60 ms"),
        (changed([0], 0, 9), "jumps at 1 ms"),
        (changed([-1], 0, 9), "jumps at 80 ms"),
        (changed([50, 56], 0, 9), "jumps at 50 ms"),
        (changed(slice(17, 23), 0, 0), "jumps at 17 ms"),
        (changed(slice(30, None), 2, np.nan), "`wz_rad_s` lacks samples after 29 ms"),
        (changed(50, 2, 999), "`wz_rad_s` lacks samples after 49 ms"),
        (0 * SPIN, "never changes"),
    ],
)
def test_a_faulty_recording_is_flagged_and_kept_whole(spin, flag, tmp_path):
    (recording,) = read(plain(tmp_path / "a.csv", spin))
    assert flag in "; ".join(recording.flags) and len(recording.times_s) == len(TIMES_S)


def test_clipped_acceleration_is_flagged(tmp_path):
    spin_up = 1000 * np.gradient(SPIN, axis=0).clip(-1, 1)
    headings = ["t [s]", *(f"omega_dot_{axis} [rad/s^2]" for axis in "xyz")]
    assert "at 1000 rad/s²" in read(write(tmp_path / "a.csv", headings, [TIMES_S, spin_up]))[0].flags[0]


def test_sharp_steady_rounded_and_held_signals_are_not_flagged(tmp_path):
    fast_s = np.arange(800) / 1e4
    smooth = np.stack([np.interp(fast_s, TIMES_S, axis) for axis in SPIN.T], 1)
    for spin, times_s in (
        (np.outer(np.interp(TIMES_S, [0.01, 0.013, 0.016], [0, 40, 20]), [1, 0, 0]), TIMES_S),
        (np.maximum.accumulate(SPIN), TIMES_S),
        (smooth.round(1), fast_s),
        (2 * SPIN[:80].repeat(10, 0), fast_s),
    ):
        assert read(plain(tmp_path / "a.csv", spin, times_s))[0].flags == []


@pytest.mark.parametrize(
    "title",
    [
        "# Filter: SAE J211 CFC 180 on all axes\n",
        "SAE J211 CFC180,3-axis gyro\n",
        "X anterior-posterior,Y left-right,Z superior-inferior\n",
        "Sensors:,gyro x,gyro y,gyro z\nPeak rot vel X,Peak rot vel Y,Peak rot vel Z\n20,10,5\n",
    ],
)
def test_a_preamble_that_declares_no_frame_changes_nothing(title, tmp_path):
    np.testing.assert_allclose(read(plain(tmp_path / "a.csv", title=title))[0].spin_rad_s, SPIN, atol=1e-5)


@pytest.mark.parametrize(
    "layout",
    [
        "Gyro time [s],Accel time [s],W",
        "Accel X [g],Accel time [s],W,Gyro time [s]",
        "Accel X [g],Time 1 [s],W,Time [s]",
        "Time [s],T (C),W",
    ],
)
def test_the_gyroscopes_own_clock_is_found(layout, tmp_path):
    known = {"W": SPIN, "Gyro time [s]": TIMES_S, "Time [s]": TIMES_S}
    headings = layout.replace("W", "Roll rate [rad/s],Pitch rate [rad/s],Yaw rate [rad/s]").split(",")
    path = write(tmp_path / "a.csv", headings, [known.get(name, TIMES_S / 3.2) for name in layout.split(",")])
    np.testing.assert_allclose(read(path)[0].times_s, TIMES_S)


def test_rows_of_notes_between_the_headings_and_the_numbers_and_below_them(tmp_path):
    headings = [
        "Time (s) rel,ARS X,ARS Y,ARS Z\nSample rate,1000,1000,1000\nEngineering unit,deg/s,deg/s",
        "deg/s",
    ]
    path = write(tmp_path / "a.csv", headings, [TIMES_S, np.degrees(SPIN)])
    path.write_text(path.read_text() + "\nMax,1146,573,286")
    np.testing.assert_allclose(read(path)[0].spin_rad_s, SPIN, atol=1e-5)


@pytest.mark.parametrize("cell", ["(0.4)", "0.4-", "about 0.4"])
def test_a_badly_written_number_in_the_first_row_is_no_note(cell, tmp_path):
    path = plain(tmp_path / "a.csv")
    path.write_text(path.read_text().replace("\n0,0,", f"\n0,{cell},", 1))
    with pytest.raises(InputError, match="line 2, column 2"):
        read(path)


def test_matlab_notes_and_clocks_may_stand_around_the_impact(tmp_path):
    gyro = dict(zip("xyz", np.degrees(SAE).T, strict=True))
    info = {"axes": "SAE J211", "units": "ms, deg/s"}
    savemat(
        tmp_path / "a.mat",
        {"t_accel": TIMES_S, "t_gyro": 1000 * TIMES_S, "info": info, "hit": {"gyro": gyro}},
    )
    (recording,) = read(tmp_path / "a.mat")
    np.testing.assert_allclose(
        np.c_[recording.times_s, recording.spin_rad_s], np.c_[TIMES_S, SPIN], atol=1e-9
    )


@pytest.mark.parametrize("rate_hz", [400, 3200, 20_000])
def test_any_rate_gives_the_same_frames(rate_hz):
    times_s = np.arange(0, 0.08001, 1 / rate_hz)
    spin = np.outer(np.sin(np.pi * np.minimum(times_s / 0.04, 1)) ** 2, [20, -10, 5])
    np.testing.assert_allclose(to_frames(recorded(spin, times_s - 0.01), 180)[0], SPIN, atol=0.1)


def test_a_recording_that_stops_mid_impact_is_held_until_strain_can_peak():
    frames, done = to_frames(recorded(SPIN[:12], TIMES_S[:12]), 0)
    np.testing.assert_allclose(frames[11:], np.tile(SPIN[11], (31, 1)))
    assert "held for 30 ms" in done[-1]


def test_other_peoples_files(shared):
    folder = shared / "kinematics"
    expected = np.loadtxt(shared.parent / "reference/brain/whim_case_2.csv", delimiter=",", skiprows=1)[:, 1:]
    for path in folder.glob("layout_*.csv"):
        np.testing.assert_allclose(
            read(path, units="s,rad/s", rate_hz=1000)[0].spin_rad_s, expected, atol=1e-3
        )
    impacts = read(folder / "two_impacts.mat", axes="sae", units="s,rad/s")
    assert [round(peak_speed(one.spin_rad_s), 1) for one in impacts] == [53.8, 34.5]
    assert not any(one.flags for one in impacts)
    with pytest.raises(InputError, match="writetable"):
        read(folder / "matlab_table_object.mat")
    with pytest.raises(InputError, match="no channels of a head"):
        read(shared / "results/test.001")


def test_an_accelerometers_offset_is_refused_but_a_necks_slowing_is_not(tmp_path):
    with pytest.raises(InputError, match=r"drift of 12[01] rad/s"):
        read(CHECKOUT / "tests/cases/drift.csv")

    def peak(pitch_rad_s2):
        table = np.c_[np.arange(120), np.zeros(120), pitch_rad_s2, np.zeros(120)]
        headings = ",".join(["time [ms]", *(f"angular acceleration {axis} [rad/s^2]" for axis in "xyz")])
        np.savetxt(tmp_path / "a.csv", table, delimiter=",", header=headings, comments="")
        return peak_speed(read(tmp_path / "a.csv")[0].spin_rad_s)

    pulse = np.pad(3000 * np.sin(np.linspace(0, np.pi, 21)) ** 2, (10, 89))
    assert peak(pulse) == pytest.approx(30)
    assert peak(pulse - 300 * (np.arange(120) > 30)) == pytest.approx(30)
    for offset in (-300, -60, 60, 5000):
        with pytest.raises(InputError, match="offset"):
            peak(pulse + offset)
    for lively in (np.roll(pulse, 60), pulse - np.roll(pulse, 70)):
        with pytest.raises(InputError, match="offset"):
            peak(lively + 500)
    assert peak(np.where(np.arange(120) < 60, 500, -500)) == pytest.approx(30, abs=1)
    peak(pulse + 15 * np.arange(120))
    assert "drift" in read(tmp_path / "a.csv")[0].flags[0]
