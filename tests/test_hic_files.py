"""HIC from accelerations as people and programs save them, and the ratings."""

import json
import struct

import numpy as np
import pytest
from conftest import cli

from headforge.errors import InputError
from headforge.formats.histories import read_history
from headforge.measures.ratings import bands, ncap_points, r127_areas
from headforge.studies import hood

TIMES_MS = np.arange(0, 30, 0.05)
PULSE_G = 150 * np.sin(np.pi * (TIMES_MS - 5) / 10) * (np.abs(TIMES_MS - 10) < 5)
AXES_G = np.outer(PULSE_G, [0.6, 0, -0.8])
HALF_SINE_HIC = 0.4146 * 150**2.5 * 0.010  # Chou and Nyquist's closed form


def table(headings, columns, separator=",", decimal="."):
    rows = (
        separator.join(f"{value:.8g}".replace(".", decimal) for value in row)
        for row in np.column_stack(columns)
    )
    return "\n".join([separator.join(headings), *rows]) + "\n"


TABLES = {
    "plain": (table(["time_ms", "ax_g", "ay_g", "az_g"], [TIMES_MS, AXES_G]), None),
    "continental": (
        "\ufeffVersuch 12\n\n"
        + table(
            ["Time [s]", *(f"Acc {axis} [m/s²]" for axis in "XYZ")],
            [TIMES_MS / 1e3, AXES_G * 9.80665],
            ";",
            ",",
        ),
        None,
    ),
    "units below": (
        table(["t\tx-accl\ty-accl\tz-accl\nms", *["mm/ms^2"] * 3], [TIMES_MS, AXES_G * 0.00980665], "\t"),
        None,
    ),
    "resultant": (
        table(["Time (ms)", "Force x (kN)", "Resultant acceleration (g)"], [TIMES_MS, TIMES_MS, PULSE_G]),
        None,
    ),
    "among others": (
        table(
            ["time_s", "x_mm", "vx [m/s]", "az_g", "ay_g", "ax_g"],
            [TIMES_MS / 1e3, TIMES_MS, TIMES_MS, AXES_G],
        ),
        None,
    ),
    "counted": (
        table(["timestep", "time", "ax", "ay", "az"], [np.arange(len(TIMES_MS)), TIMES_MS, AXES_G]),
        "ms,g",
    ),
    "no units": (table(["time", "ax", "ay", "az"], [TIMES_MS, AXES_G]), "ms,g"),
    "solver units": (table(["time", "ax", "ay", "az"], [TIMES_MS / 1e3, AXES_G * 9806.65]), "mm-s-t"),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_half_sine_has_its_closed_form_hic_however_it_is_saved(tmp_path, name):
    text, units = TABLES[name]
    (tmp_path / "a.csv").write_text(text)
    result = hood.hic_of_file(tmp_path / "a.csv", units=units)
    assert (result["hic15"], result["peak_g"]) == pytest.approx((HALF_SINE_HIC, 150), rel=1e-3)
    assert sum(result["window_ms"]) == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize(
    "heading",
    [
        "D0HEAD0000PJAC{}A [g]",
        "HeadAcc{} [g]",
        "Acc{}1 [G]",
        "{}-acceleration @ 9000001",
        "Node 9 {} acceleration",
    ],
)
def test_headings_of_test_labs_and_post_processors(tmp_path, heading):
    (tmp_path / "a.csv").write_text(table(["Time", *map(heading.format, "XYZ")], [TIMES_MS, AXES_G]))
    assert hood.hic_of_file(tmp_path / "a.csv", units="ms,g")["hic15"] == pytest.approx(
        HALF_SINE_HIC, rel=1e-3
    )


def test_ringing_above_the_filter_class_does_not_count(tmp_path):
    ringing = 80 * np.sin(2 * np.pi * 8 * TIMES_MS)
    (tmp_path / "a.csv").write_text(
        table(["time_ms", "ax_g", "ay_g", "az_g"], [TIMES_MS, AXES_G + np.outer(ringing, [0, 1, 0])])
    )
    assert json.loads(cli("hood", "hic", tmp_path / "a.csv", "--json").stdout)["hic15"] == pytest.approx(
        HALF_SINE_HIC, rel=2e-3
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLES["no units"][0], "`time` has no unit"),
        (TABLES["plain"][0].replace("\n0,", "\ninf,"), "`inf` is not a number"),
        (
            table(["time_ms", "Accel [g]", "Accel 2 [g]", "Accel 3 [g]"], [TIMES_MS, AXES_G]),
            "needs one x, y and z",
        ),
        (table(["time_ms", "resultant [10^3 m/s^2]"], [TIMES_MS, PULSE_G]), "no unit that we know"),
        (table(["time_ms", "ax_g", "ay_g"], [TIMES_MS, AXES_G[:, :2]]), "needs one x, y and z"),
        (table(["time_s", "ax_g", "ay_g", "az_g"], [TIMES_MS, AXES_G]), "step of 50 ms"),
        (table(["time_ms", "ax_g", "ay_g", "az_g"], [TIMES_MS[::-1], AXES_G]), "does not rise"),
        (
            table(["time_ms", "ax_g", "ay_g", "az_g"], [TIMES_MS + 2 * (TIMES_MS > 9), AXES_G]),
            "step of 2.05 ms",
        ),
        (TABLES["plain"][0].replace("\n10,90,", "\n10,,"), "line 202 has an empty cell"),
    ],
    ids=range(9),
)
def test_an_ambiguous_table_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        hood.hic_of_file(tmp_path / "a.csv")


def test_a_peak_that_no_head_could_have_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(table(["time_ms", "ax_g", "ay_g", "az_g"], [TIMES_MS, 9807 * AXES_G]))
    with pytest.raises(InputError, match="no head impact's"):
        hood.hic_of_file(tmp_path / "a.csv")


def nodout(nodes):
    def block(time, heading, values):
        rows = (
            f"{node:10d}" + "".join(f"{value:12.4E}" for value in [-1] * 6 + [*values * node] + [-1] * 3)
            for node in nodes
        )
        step = f" n o d a l   p r i n t   o u t   f o r   t i m e  s t e p  1      ( at time {time:.7E} )"
        return "\n".join(["", "", step, "", f" nodal point  {heading}", *rows, ""])

    steps = zip(TIMES_MS, AXES_G * 0.00980665, strict=True)
    return "".join(
        block(time, "x-disp  y-disp", values) + block(time, "x-rot  y-rot", values + 9)
        for time, values in steps
    ).encode()


def binout(nodes):
    def record(command, content):
        return struct.pack("<QB", 9 + len(content), command) + content

    def variable(name, values, kind="<f4"):
        return record(
            3,
            bytes([9 if kind == "<f4" else 3, len(name)]) + name.encode() + np.array(values, kind).tobytes(),
        )

    content = [bytes([8, 8, 8, 1, 1, 1, 0, 0]), record(2, b"/nodout/metadata"), variable("ids", nodes, "<i4")]
    for step, (time, values) in enumerate(zip(TIMES_MS, AXES_G * 0.00980665, strict=True)):
        content += [record(2, b"../d%06d" % step), variable("time", [time])]
        content += [
            variable(f"{axis}_acceleration", value * np.array(nodes))
            for axis, value in zip("xyz", values, strict=True)
        ]
    return b"".join(content)


@pytest.mark.parametrize("write", [nodout, binout])
def test_solver_histories_need_units_and_one_node(tmp_path, write):
    path = tmp_path / write.__name__
    path.write_bytes(write([3, 1]))
    assert hood.hic_of_file(path, units="mm-ms-kg", node=1)["hic15"] == pytest.approx(HALF_SINE_HIC, rel=1e-3)
    with pytest.raises(InputError, match=r"nodes 3, 1\. Choose"):
        hood.hic_of_file(path, units="mm-ms-kg")
    with pytest.raises(InputError, match="--units"):
        hood.hic_of_file(path, node=1)
    path.write_bytes(write([1])[:-70])
    with pytest.raises(InputError):
        hood.hic_of_file(path if write is binout else tmp_path.joinpath("nodout"), units="mm-s-t")


def test_iso_mme_channels_are_taken_from_the_head(tmp_path):
    channels = {f"D0HEAD0000PJAC{axis}A": values for axis, values in zip("ZXY", AXES_G.T, strict=True)} | {
        "10BONN000000ACZA": TIMES_MS
    }
    for index, (code, values) in enumerate(channels.items(), 1):
        header = {
            "Channel code": code,
            "Unit": "m/(s*s)",
            "Sampling interval": 5e-5,
            "Time of first sample": 0,
            "Number of samples": len(values),
        }
        (tmp_path / f"t.{index:03d}").write_text(
            "\n".join([*(f"{key} :{value}" for key, value in header.items()), *map(str, values * 9.80665)])
        )
    (tmp_path / "t.mme").touch()
    for name in ("t.mme", "t.002"):
        assert hood.hic_of_file(tmp_path / name)["hic15"] == pytest.approx(HALF_SINE_HIC, rel=1e-3)


def test_other_peoples_results(shared):
    history = read_history(shared / "results/binout0000", None)
    assert (history.node, len(history.times)) == (84340382, 601)
    assert history.accelerations[:, 1].max() == pytest.approx(0.142953, rel=1e-5)
    for name, message in (("binout_glstat", "no node output"), ("test.001", "Neck Upper Moment")):
        with pytest.raises(InputError, match=message):
            hood.hic_of_file(shared / "results" / name, units="mm-ms-kg")
    assert hood.hic_of_file(shared.parent / "reference/hood/C3_engine.csv")["hic15"] == pytest.approx(
        2345.1, rel=1e-3
    )


def test_a_value_on_a_limit_is_in_the_worse_band():
    values = np.array([649.99, 650, 999.99, 1000, 1349.99, 1350, 1699.99, 1700])
    assert bands(values).tolist() == [0, 1, 1, 2, 2, 3, 3, 4]
    assert ncap_points(values) == {"points": 4, "of": 8, "share": 0.5}


@pytest.mark.parametrize(
    ("child", "adult", "passes"),
    [
        ([1000, 1700], [900], True),
        ([900, 1701], [900], False),
        ([900, 1200], [900, 1200], False),
        ([1200], [900] * 5, False),
    ],
)
def test_r127_needs_two_thirds_of_the_area_and_half_of_the_childs(child, adult, passes):
    values = np.array(child + adult)
    assert r127_areas(values, np.arange(len(values)) < len(child))["within_limits"] is passes
