"""Coils, placements and heads, as other programs save them."""

import base64
import json

import meshio
import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layered_sphere import SPHERES, sphere_labels
from scipy.spatial import Delaunay

from headforge import InputError
from headforge.formats.coils import read_coil
from headforge.formats.nifti import write_volume
from headforge.formats.placements import (
    read_placement,
    read_placements,
    write_brainsight,
    write_localite,
    write_matrices,
)
from headforge.measures.frames import pose_to_matrix
from headforge.studies import tms
from headforge.studies.tms.predict.targets import _label_number
from headforge.studies.tms.synth.own import read_labels

MATRIX = pose_to_matrix([-48.5, -17.25, 91, 150, 30, 40])


@given(st.lists(st.floats(-170, 170), min_size=6, max_size=6))
def test_placements_come_back_from_every_format(tmp_path_factory, pose):
    folder, matrix = tmp_path_factory.mktemp("p"), pose_to_matrix(pose) @ MATRIX
    named = {"a <&> b": matrix, "other": MATRIX}
    write_matrices(folder / "m.txt", np.array(list(named.values())))
    write_brainsight(folder / "b.txt", named)
    write_localite(folder / "ras.xml", named)
    write_localite(folder / "lps.xml", named, "LPS")
    for name, marker in (("m.txt", "1"), ("b.txt", "A <&> B"), ("ras.xml", "1"), ("lps.xml", "a <&> b")):
        np.testing.assert_allclose(read_placement(folder / name, marker), matrix, atol=2e-4)
        with pytest.raises(InputError, match="--marker"):
            read_placement(folder / name)


def test_a_coil_on_the_vertex_has_each_navigators_axes(tmp_path):
    """Facing forward: Brainsight's z points out of the head, and Localite's x into it."""
    vertex = np.array([[-1.0, 0, 0, 1], [0, 1, 0, 2], [0, 0, -1, 90], [0, 0, 0, 1]])
    write_brainsight(tmp_path / "b.txt", {"v": vertex})
    cells = (tmp_path / "b.txt").read_text().splitlines()[-1].split("\t")[1:]
    assert list(map(float, cells)) == [1, 2, 90, 1, 0, 0, 0, 1, 0, 0, 0, 1]
    write_localite(tmp_path / "l.xml", {"v": vertex}, "LPS")
    text = (tmp_path / "l.xml").read_text()
    assert all(entry in text for entry in ('data20="-1.0', 'data11="1.0', 'data03="-1.0', 'data13="-2.0'))


@pytest.mark.parametrize(
    "style",
    [
        ("\t", ".", ""),
        (";", ",", "\ufeffMy coil\n\n"),
        (",", ".", "x,y,z,centre\n"),
        (" ", ".", "# a note\n"),
    ],
)
def test_a_matrix_may_be_saved_by_a_spreadsheet(style, tmp_path):
    separator, mark, top = style
    rows = (separator.join(f"{value:.4f}".replace(".", mark) for value in row) for row in MATRIX)
    (tmp_path / "m.csv").write_text(top + "\r\n".join(rows), "utf-8")
    np.testing.assert_allclose(read_placement(tmp_path / "m.csv"), MATRIX, atol=1e-4)


@pytest.mark.parametrize("wrong", [MATRIX.T, MATRIX[:3], MATRIX * [-1, 1, 1, 1], MATRIX * [2, 2, 2, 1]])
def test_a_matrix_that_is_no_placement_is_refused(wrong, tmp_path):
    np.savetxt(tmp_path / "m.txt", wrong)
    with pytest.raises(InputError, match=r"four rows|right-handed"):
        read_placement(tmp_path / "m.txt")


def test_real_navigator_exports_point_their_coils_at_the_head(shared):
    for path in (shared / "navigation").iterdir():
        for number in range(len(read_placements(path))):
            matrix = read_placement(path, str(number + 1))
            assert matrix[2, 2] < 0 < matrix[2, 3]
    lps = read_placement(next((shared / "navigation").glob("LPS*")), "hotspot")
    assert lps[:3, 3] == pytest.approx([-36.24, -35.69, 101.92], abs=0.01) and lps[0, 2] > 0


def tcd(**changes):
    binary = {"points": [[1, 2, -3.0]], "values": [[0, 4, 0.0]]}
    wire = {key: base64.b64encode(np.array(rows).tobytes()).decode() for key, rows in binary.items()}
    dipole = {"type": 1, "points": [[10, 0, -5]], "values": [[0, 0, 1e-3]]}
    return json.dumps({"coilElementList": [dipole | changes, wire | {"type": 2}]})


def test_both_coil_formats_give_millimetres(tmp_path):
    (tmp_path / "a.CCD").write_text("# a coil\n1\n# rows\n\n1e-2 0 -5e-3 0 0 1e-3\n")
    (tmp_path / "a.tcd").write_text(tcd())
    for name in ("a.CCD", "a.tcd"):
        assert read_coil(tmp_path / name).dipoles.tolist() == [[10, 0, -5, 0, 0, 1e-3]]
    assert read_coil(tmp_path / "a.tcd").segments.tolist() == [[1, 2, -3, 0, 4, 0]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ccd", "2\n0 0 0 0 0 1\n", "as many rows"),
        ("a.ccd", "", "as many rows"),
        ("a.ccd", "1\n45 0 -5 0 0 1\n", "metres"),
        ("a.ccd", "1\n0 0 0 0 0 nan\n", "missing"),
        ("a.tcd", tcd(type=3), "sampled grid"),
        ("a.tcd", tcd(stimulator=1), "several stimulators"),
        ("a.tcd", tcd(points=[[1, 2]]), "no .tcd"),
        ("a.tcd", "[" * 100_000, "no .tcd"),
    ],
    ids=range(8),
)
def test_a_coil_that_would_be_misread_is_refused(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_coil(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "scale", "message"),
    [
        (lambda labels: np.where(labels == 1, 12, labels), 1, "unknown labels 12"),
        (lambda labels: labels * 0.9, 1, "unknown labels"),
        (lambda labels: labels * np.random.default_rng(0).random(labels.shape), 1, "--model"),
        (lambda labels: labels * (labels < 4), 1, "no scalp"),
        (lambda labels: (6 - labels) * (labels > 0), 1, "no scalp"),
        (lambda labels: labels, 0.001, "unit"),
    ],
)
def test_labels_that_would_mislead_are_refused(change, scale, message, tmp_path):
    labels = sphere_labels(SPHERES["10 mm of grey"], 4)
    write_volume(tmp_path / "l.nii", change(labels.values), np.diag([scale] * 3 + [1]) @ labels.affine, "")
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "l.nii")


def test_a_mesh_fills_its_volume_and_an_m2m_folder_prefers_its_labels(tmp_path):
    nodes = np.indices((3, 2, 2)).reshape(3, -1).T * [50.0, 80, 60]
    tetrahedra = Delaunay(nodes).simplices
    tags = np.where(nodes[tetrahedra].mean(1)[:, 0] < 50, 5, 2)
    (folder := tmp_path / "m2m_a").mkdir()
    mesh = meshio.Mesh(
        nodes, [("tetra", tetrahedra)], cell_data={"gmsh:physical": [tags], "gmsh:geometrical": [tags]}
    )
    mesh.write(folder / "a.msh", "gmsh22")
    assert np.bincount(read_labels(folder).values.ravel())[[2, 5]].tolist() == [240_000] * 2
    sphere = sphere_labels(SPHERES["10 mm of grey"], 4)
    write_volume(folder / "final_tissues.nii.gz", sphere.values[..., None], sphere.affine, "")
    np.testing.assert_array_equal(read_labels(folder).values, sphere.values)
    (folder / "a.msh").write_bytes((folder / "a.msh").read_bytes()[:-200])
    with pytest.raises(InputError, match="no whole Gmsh mesh"):
        read_labels(folder / "a.msh")


def test_simnibss_sphere_has_its_radii(shared):
    counts = np.bincount(read_labels(shared / "anatomy/sphere3.msh").values.ravel())[3:].cumsum()
    assert np.cbrt(counts * 3 / 4 / np.pi) == pytest.approx([85, 90, 95], abs=0.3)


def test_a_brainsight_export_is_refused_where_the_image_has_two_spaces(tmp_path):
    labels = sphere_labels(SPHERES["10 mm of grey"], 4)
    image = nibabel.Nifti1Image(labels.values, labels.affine)
    image.set_qform(pose_to_matrix([9, 0, 0, 0, 0, 0]) @ labels.affine, "scanner")
    nibabel.save(image, tmp_path / "labels.nii.gz")
    write_brainsight(
        tmp_path / "b.txt", {"v": np.array([[-1.0, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, 101], [0, 0, 0, 1]])}
    )
    head = tms.load_head(tmp_path / "labels.nii.gz")
    with pytest.raises(InputError, match="qform"):
        tms.solve_field(head, placement=tmp_path / "b.txt")
    (tmp_path / "b.txt").write_text((tmp_path / "b.txt").read_text().replace("NIfTI:", "NIfTI:S:"))
    assert tms.solve_field(head, placement=tmp_path / "b.txt")["matsimnibs"][2][3] == pytest.approx(101)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("atlas_LUT.txt", "# No. Label Name R G B A\n\n7   Top_L   1 2 3 0\n9   Deep   4 5 6 0\n"),
        ("ATLAS.CSV", '"name","index"\n"Deep","9"\n"Top_L","7.0"\n'),
        ("atlas.tsv", "index\tname\ttype\n7\tTop_L\tgrey matter\n9\tDeep nucleus\tgrey matter\n"),
    ],
)
def test_an_atlass_names_are_read_from_any_table(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert _label_number(tmp_path / "atlas.nii.gz", "top_l") == 7


def test_a_row_number_is_not_taken_for_a_label(tmp_path):
    (tmp_path / "atlas.csv").write_text(",index,name\n0,1,Precentral_L\n1,2,Precentral_R\n")
    with pytest.raises(InputError, match="several numbers"):
        _label_number(tmp_path / "atlas.nii.gz", "Precentral_R")
