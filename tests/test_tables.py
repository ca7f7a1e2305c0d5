import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headforge import InputError
from headforge.formats.calibration import read_calibration, write_calibration
from headforge.formats.poses import read_poses, read_times_s
from headforge.formats.tables import read_sheets, read_table, write_table
from headforge.formats.transforms import read_transform
from headforge.formats.units import acceleration_unit, conversion
from headforge.geometry.camera import Camera
from headforge.measures.frames import POSE_COLUMNS

POSES = np.array([[0, 0, 0, 0, 0, 0], [1.25, -0.5, 2, 0.125, -3, 1e-5], [1.5, 2.5, -3.5, 4, 5, 6]])


@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Tracker export, run 3\n\n", "# made on 2024-01-02\n", "Session;12\n"]),
    mark_of_order=st.sampled_from(["", "\ufeff"]),
    spell=st.sampled_from([str, str.upper, '"{}"'.format]),
    order=st.permutations(range(6)),
    blank_rows=st.booleans(),
)
def test_a_table_reads_the_same_however_it_was_saved(
    marks, newline, title, mark_of_order, spell, order, blank_rows, tmp_path_factory
):
    separator, decimal = marks
    rows = [[spell(POSE_COLUMNS[i]) for i in order]]
    rows += [[spell(str(row[i]).replace(".", decimal)) for i in order] for row in POSES]
    lines = [separator.join(row) + ("\n" + separator * 5) * blank_rows for row in rows]
    path = tmp_path_factory.mktemp("t") / "poses.csv"
    path.write_bytes((mark_of_order + title + "\n".join(lines)).replace("\n", newline).encode())
    np.testing.assert_array_equal(read_poses(path).poses, POSES)


def test_units_come_from_the_headings(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text("Time (ms),X [m],Y [cm],tz_mm,Rot X (rad),ry °,RZ degrees\n500,1,1,1,1,1,n/a\n")
    trace = read_poses(path)
    np.testing.assert_allclose(trace.poses, [[1000, 10, 1, 180 / np.pi, 1, np.nan]])
    assert trace.times_s.tolist() == [0.5]


def test_units_may_have_their_own_row_and_a_spreadsheets_error_is_no_comment(tmp_path):
    (tmp_path / "p.csv").write_text("x;y;z;rx;ry;rz\n[m];mm;mm;deg;deg;(deg)\n1;2;3;4;5;6\n#N/A;2;3;4;5;6\n")
    np.testing.assert_array_equal(read_poses(tmp_path / "p.csv").poses[:, 0], [1000, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z,rx,ry,rz\n1,2,3,4,5,6", "give `x` its unit"),
        ("{}\n1,2,3,4,5,6\n1,2,oops,4,5,6", "line 3, column 3"),
        ("{}\n1,2,3,4,5,6\n1,2,3", "line 3"),
        ("{}\n1,2,3,4,5,6\n1,5,2,3,4,5,6", "line 3"),
        ("{},time_s\n1,2,3,4,5,6,2\n1,2,3,4,5,6,1", "line 3: time must rise"),
        ("1,2,3,4,5,6", "no column trans_x_mm"),
        ("{}", "no rows"),
    ],
)
def test_an_unclear_table_is_refused_by_its_place(text, message, tmp_path):
    (tmp_path / "p.csv").write_text(text.format(",".join(POSE_COLUMNS)))
    with pytest.raises(InputError, match=message):
        read_poses(tmp_path / "p.csv")


@pytest.mark.parametrize(
    "text",
    [
        "0\n0.5\n1.25\n",
        "0\n0,5\n1,25\n",
        "frame,time_ms\n0,0\n1,500\n2,1250\n",
        "frame,time\n-,ms\n0,0\n1,500\n2,1250\n",
    ],
)
def test_timestamps(text, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    assert read_times_s(tmp_path / "t.txt").tolist() == [0, 0.5, 1.25]


@pytest.mark.parametrize(
    "matrix", [np.diag([-1, 1, 1, 1]), np.diag([2, 2, 2, 1]), np.eye(3), np.ones((4, 4))]
)
def test_a_transform_must_be_rigid(matrix, tmp_path):
    np.savetxt(tmp_path / "m.txt", matrix)
    with pytest.raises(InputError, match=r"m\.txt"):
        read_transform(tmp_path / "m.txt")


def test_a_calibration_round_trips_and_follows_the_picture_size(tmp_path):
    camera = Camera(
        size_px=(320, 240),
        focal_px=(300, 310),
        centre_px=(150, 130),
        distortion=(0.1, 0, 0, 0.01),
        rvec=(0.1, 0.2, 0),
        tvec_mm=(1, 2, 90),
    )
    write_calibration(tmp_path / "c.yml", [camera])
    assert read_calibration(tmp_path / "c.yml", [(320, 240)]).cameras == [camera]
    doubled, point = (read_calibration(tmp_path / "c.yml", [(640, 480)]).cameras[0], np.array([9.0, -4, 3]))
    np.testing.assert_allclose(doubled.project(point), 2 * camera.project(point) + 0.5)
    for sizes, message in (([(320, 240)] * 2, "M2"), ([(320, 180)], "shape")):
        with pytest.raises(InputError, match=message):
            read_calibration(tmp_path / "c.yml", sizes)


def test_a_calibration_in_metres_or_in_binary_is_refused(tmp_path):
    camera = Camera(size_px=(320, 240), focal_px=(300, 300), centre_px=(160, 120), tvec_mm=(0, 0, 0.2))
    write_calibration(tmp_path / "c.yml", [camera])
    (tmp_path / "c.npz").write_bytes(b"PK\xff\xfe")
    for name, message in (("c.yml", "in mm"), ("c.npz", "no OpenCV calibration")):
        with pytest.raises(InputError, match=message):
            read_calibration(tmp_path / name, [(320, 240)])


def test_opencvs_own_sample_calibration(shared):
    path = shared / "calibration/opencv_intrinsics.yml"
    calibration = read_calibration(path, [(640, 480)] * 2)
    assert not calibration.placed
    assert calibration.cameras[1].centre_px[0] == pytest.approx(334.557, abs=1e-3)
    with pytest.raises(InputError, match="image_width"):
        read_calibration(path, [(320, 240)] * 2)


def test_spaces_separate_decimal_commas_but_not_words_in_cells(tmp_path):
    (tmp_path / "a.txt").write_text("a b c d e\n" + "1,5 2,5 3,5 4,5 5,5\n" * 3)
    assert read_table(tmp_path / "a.txt").numbers(4).tolist() == [5.5] * 3
    (tmp_path / "b.csv").write_text("case,site,note\n" + "Case 1,left jaw,on 3 May 2020\n" * 3)
    assert read_sheets(tmp_path / "b.csv")[0].rows[1][1] == ["Case 1", "left jaw", "on 3 May 2020"]


@pytest.mark.parametrize(
    ("written", "wanted", "factor"),
    [("ms", "s", 1e-3), ("um", "cm", 1e-4), ("deg/ms", "rad/s", 17.453293), ("turn/min", "rad/s", 0.10471976),
     ("krad/s^2", "rad/s^2", 1e3), ("mm/ms^2", "g", 101.97162),
     ("rad/s", "rad/s^2", None), ("deg", "s", None)],
)  # fmt: skip
def test_units_convert_within_their_kind(written, wanted, factor):
    assert conversion(written, wanted) == pytest.approx(factor)


@pytest.mark.parametrize(
    ("heading", "unit"),
    [("Head C.G. Accel X (m/s^2)", "m/s^2"), ("head_c_g_accel_x", None), ("G-force x m/s2", "m/s^2"),
     ("Sensor G ax [mm/s²]", "mm/s^2"), ("C.G. acc x (g)", "g"), ("acc_g", "g"), ("ax [1000 g]", None),
     ("ax_g (±200 g)", "g"), ("G-force x (1000 m/s2)", None)],
)  # fmt: skip
def test_a_letter_g_is_not_always_the_unit(heading, unit):
    assert acceleration_unit(heading) == unit


def test_a_decimal_comma_cannot_shift_a_row_into_an_empty_last_column(tmp_path):
    def table(*rows):
        (tmp_path / "a.csv").write_text("\n".join(["x,y,notes", *rows]))
        return read_sheets(tmp_path / "a.csv")[0].table_under(0)

    assert table("1,2,,", "3,4,,").numbers(1).tolist() == [2, 4]
    with pytest.raises(InputError, match="line 3 has more values"):
        table("1,2,", "3,5,4,")


def test_headings_are_quoted_like_any_other_text(tmp_path):
    write_table(tmp_path / "a.csv", [[1], [2], [3]], headings=['size, in "mm"', "=1+1", "plain"])
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ['size, in "mm"', "'=1+1", "plain"],
        ["1", "2", "3"],
    ]
