from dataclasses import replace
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import trimesh
from conftest import needs, read_all
from mesh_files import write_obj, y_up
from scipy.spatial import KDTree

import headforge
from headforge import InputError
from headforge.assets import headspace
from headforge.assets.alignment import LANDMARKS, average_landmarks_mm
from headforge.assets.catalogue import embedded_subject
from headforge.assets.heads import average_head
from headforge.assets.scans import face_albedo, find_nose_tip_mm, load_scan
from headforge.geometry.surface import quartered
from headforge.measures.frames import pose_to_matrix, transform_points

ONE_STILL = {
    "sequences": 1,
    "frames": 1,
    "noise": 0,
    "face.strength": 0,
    "face.blinks_per_min": 0,
    "face.glances_per_min": 0,
}


def picture(folder, **overrides):
    headforge.synth("pose", folder, overrides=ONE_STILL | {"seed": 5} | overrides)
    return np.hstack(read_all(folder, "images")[0])


@pytest.fixture(scope="module")
def obj(head, tmp_path_factory):
    return write_obj(tmp_path_factory.mktemp("scan") / "my head.obj", head, y_up(head.vertices_mm))


@pytest.fixture(scope="module")
def expected(obj, tmp_path_factory):
    return picture(tmp_path_factory.mktemp("expected"), heads=obj)


def test_a_head_saved_as_obj_looks_as_it_did_embedded(expected, tmp_path):
    assert cv2.PSNR(picture(tmp_path), expected) > 33  # the file has no gloss of its own


def test_units_axes_winding_and_format_do_not_matter(head, obj, expected, tmp_path):
    inside_out = replace(head, triangles=head.triangles[:, ::-1], uv=head.uv[:, ::-1])
    write_obj(tmp_path / "a/h.obj", inside_out, head.vertices_mm / 1000 + 3)
    trimesh.load(obj).export(tmp_path / "h.glb")
    in_metres = picture(tmp_path / "1", heads=tmp_path / "a", heads_units="m", heads_axes="+Z up, +Y face")
    assert cv2.PSNR(in_metres, expected) > 40
    assert cv2.PSNR(picture(tmp_path / "2", heads=tmp_path / "h.glb"), expected) > 40
    assert (tmp_path / "1/contact-sheet-000.png").exists()


def test_a_ply_may_bring_vertex_colours(head, tmp_path):
    shades = np.where(head.vertices_mm[:, [2]] > -100, [188] * 3, 0).astype(np.uint8)
    trimesh.Trimesh(y_up(head.vertices_mm), head.triangles, vertex_colors=shades).export(tmp_path / "h.ply")
    assert face_albedo(load_scan(tmp_path / "h.ply", units="mm", axes="Y Z")) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("cm", "heads_units=cm"),
        ("no picture", r"h\.png, which is missing"),
        ("bare", "no texture"),
        ("junk", r"h\.obj"),
        ("bad picture", r"h\.(obj|png)"),
    ],
)
def test_a_bad_mesh_is_refused_before_anything_is_written(fault, message, head, tmp_path):
    path = write_obj(tmp_path / "h.obj", head, y_up(head.vertices_mm) / (10 if fault == "cm" else 1))
    if fault == "no picture":
        path.with_suffix(".png").unlink()
    for name, suffix in (("bare", ".mtl"), ("junk", ".obj"), ("bad picture", ".png")):
        if fault == name:
            path.with_suffix(suffix).write_text("newmtl skin\n")
    with pytest.raises(InputError, match=message):
        picture(tmp_path / "d", heads=path)
    assert not (tmp_path / "d").exists()


def test_other_peoples_heads(shared, tmp_path):
    scan = load_scan(shared / "heads/scan/head.obj", units="mm", axes="+Y up, +Z face")
    assert 110 < scan.vertices_mm[:, 2].max() - find_nose_tip_mm(scan)[2] < 170
    with pytest.raises(InputError, match="no texture"):
        picture(tmp_path, heads=shared / "heads/ict", heads_units="cm")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Headspace's layout: landmarks counted from 0, from 1, absent, and meaningless."""
    needs(find_spec("open3d"), "open3d")
    root, rng, truths = tmp_path_factory.mktemp("headspace"), np.random.default_rng(0), {}
    marks = KDTree(average_head().vertices_mm).query(average_landmarks_mm())[1]
    for number, base in enumerate([0, 1, None, "random"], 1):
        subject = embedded_subject(9, number)
        mesh = truths[f"{number:05d}"] = subject.build()
        if number == 1:
            mesh = quartered(mesh, mesh.vertices_mm)[0]
        order = rng.permutation(len(mesh.vertices_mm))
        place, folder = np.argsort(order), root / f"subjects/{number:05d}"
        moved = transform_points(pose_to_matrix(rng.uniform(-150, 150, 6)), mesh.vertices_mm)
        write_obj(
            folder / f"13120012000{number}.obj",
            replace(mesh, triangles=place[mesh.triangles]),
            moved[order],
            ".bmp",
        )
        if base is not None:
            indices = rng.integers(1, 1000, 68)
            if base != "random":
                indices[list(LANDMARKS)] = place[marks] + base
            np.savetxt(folder / f"ldmks13120012000{number}.txt", indices, "%d")
        name = "subject.txt" if number % 2 else "00_person_1.txt"
        (folder / name).write_text(
            f"gender:{'Male' if number < 4 else ''}\r\nage: "
            f"{20 * number}\r\nnotes:private\r\ndeclaredethnicGroup:\r\n"
        )
    return root, truths


def test_headspace_scans_are_aligned_thinned_and_keep_their_texture(tree):
    root, truths = tree
    for subject in headspace.find_headspace(root, units="mm"):
        mesh, truth = subject.build(), truths[subject.name]
        assert len(mesh.triangles) <= headspace.TRIANGLES
        seated = mesh.vertices_mm - find_nose_tip_mm(mesh) + find_nose_tip_mm(truth)
        face = truth.vertices_mm[truth.vertices_mm[:, 1] > 10]
        assert KDTree(seated).query(face)[0].mean() < 4
        assert face_albedo(mesh) == pytest.approx(face_albedo(truth), rel=0.15)


def test_headspace_is_selected_by_metadata_split_by_subject_and_cached(tree, tmp_path, monkeypatch):
    picture(tmp_path, heads=tree[0], sequences=6, **{"select.gender": "male"})
    description = headforge.open_dataset(tmp_path).description
    assert {group.subject for group in description.groups} == {"00001", "00002", "00003"}
    assert description.splits.by == "head"
    assert set(description.groups[0].metadata) == {"sex", "age_years", "skin_tone"}
    assert cv2.imread(str(tmp_path / "contact-sheet-000.png")).shape == (160, 960, 3)
    monkeypatch.setattr(headspace, "decimate", None)
    assert len(headspace.find_headspace(tree[0], units="mm")[0].build().triangles) > 30_000


def test_a_headspace_scan_with_no_face_is_named(head, tmp_path):
    needs(find_spec("open3d"), "open3d")
    flattened = head.vertices_mm * [1, 0.05, 1]
    write_obj(tmp_path / "subjects/00007/000000000007.obj", head, flattened)
    with pytest.raises(InputError, match=r"00007.*no face"):
        picture(tmp_path / "d", heads=tmp_path)
