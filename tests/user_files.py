"""Small stand-ins for the files that the docs' commands name."""

import shutil
import tarfile

import cv2
import numpy as np
from conftest import CHECKOUT
from mesh_files import write_obj, y_up
from plates import PLASTIC, plate
from test_fuzz import iso_test
from test_hic_files import TABLES, binout
from test_kinematics import plain

import headforge
from headforge.assets.anatomy.labels import embedded_anatomy
from headforge.datasets.description import FORMAT_VERSION
from headforge.formats.decks.writing import write_dyna
from headforge.formats.nifti import write_volume
from headforge.formats.poses import read_poses, write_poses
from headforge.formats.realignment import to_parameters, tool_frame
from headforge.formats.tables import write_table
from headforge.geometry.volume import grid_affine
from headforge.studies import STUDIES


def write_user_files(folder, head):
    """The stored examples stand for each study's finished runs."""
    shutil.copytree(CHECKOUT / "scenes", folder / "scenes")
    for study in STUDIES:
        for name in (study, f"{study}-full"):
            with tarfile.open(CHECKOUT / f"tests/stored/{FORMAT_VERSION}/{study}.tar.xz") as packed:
                run = [member for member in packed if member.name.startswith(("dataset", "model"))]
                packed.extractall(folder / "runs" / name, run, filter="data")
    for write in (_footage, _recordings, _decks, _heads, _cases):
        write(folder)
    write_obj(folder / "my_scans/a.obj", head, y_up(head.vertices_mm))
    write_obj(folder / "scans/a.obj", head, head.vertices_mm * [-0.1, -0.1, 0.1])
    (folder / "cluster.yaml").write_text("partition: cpu\n")


def _footage(folder):
    headforge.export(folder / "runs/pose/dataset", folder / "exported")
    sequence, to_and_fro = folder / "exported/sequence-00003", [*range(8), *range(6, 0, -1)] * 2
    for camera in ("cam0", "cam1"):
        pictures = [cv2.imread(str(file)) for file in sorted((sequence / camera).iterdir())]
        video = cv2.VideoWriter(
            str(folder / f"{camera}.mkv"), cv2.VideoWriter_fourcc(*"FFV1"), 1, pictures[0].shape[1::-1]
        )
        for frame in to_and_fro:
            video.write(pictures[frame])
        video.release()
    poses = read_poses(sequence / "poses.csv").poses[to_and_fro]
    write_poses(folder / "tracker.csv", poses)
    volumes = poses.reshape(-1, 2, 6).mean(1)
    np.savetxt(folder / "mcflirt.par", to_parameters(volumes, "fsl", tool_frame("fsl", None)))
    shutil.copy(sequence / "calibration.yml", folder)
    np.savetxt(folder / "to_scanner.txt", np.eye(4))
    write_volume(folder / "run1.nii.gz", np.arange(27.0).reshape(3, 3, 3), np.eye(4), "")


def _recordings(folder):
    (folder / "season").mkdir()
    for name in ("impact.csv", "season/first.csv", "season/second.csv"):
        plain(folder / name)
    headforge.export(folder / "runs/brain/dataset", folder / "simulations")


def _decks(folder):
    panel = plate(300, 200, (10, 8), 1, PLASTIC)
    panel.fixed[np.abs(panel.nodes_mm[:, 1]) > 99] = True
    panel.nodes_mm[:] += [650, -200, 880]
    write_dyna(folder / "car.k", panel, "a plate")
    (folder / "test.csv").write_text(TABLES["plain"][0])
    (folder / "binout0000").write_bytes(
        binout([1]).replace(np.int32(1).tobytes() + b"\x13", np.int32(9000001).tobytes() + b"\x13", 1)
    )
    (folder / "test.001").write_text(iso_test(folder / "test.001"))
    (folder / "test.mme").touch()


def _heads(folder):
    anatomy = embedded_anatomy()
    labels, affine = anatomy.tissues[2::4, 2::4, 2::4], anatomy.affine @ grid_affine(4, [2, 2, 2])
    t1 = np.float32([0, 1000, 650, 200, 100, 900, 200])[labels] + (labels > 0) * np.arange(labels.shape[2])
    for name, values in (
        ("labels.nii.gz", labels),
        ("m2m_ernie/final_tissues.nii.gz", labels),
        ("T1.nii.gz", t1),
    ):
        write_volume(folder / name, values, affine, "")
    headforge.export(folder / "runs/tms/dataset", folder / "own_heads")
    rows = (folder / "own_heads/heads.csv").read_text().splitlines()
    (folder / "heads.csv").write_text(
        "\n".join([rows[0], *(row.replace("scan-", "own_heads/scan-") for row in rows[1:])])
    )


def _cases(folder):
    columns = {
        "impactor": ["fist", "cylinder"] * 10,
        "site": ["jaw"] * 20,
        "speed_m_s": np.linspace(6, 9, 20).tolist(),
        "victim_age": [30] * 20,
        "skull_fracture": ["no", "yes"] * 10,
    }
    write_table(folder / "cases.csv", list(columns.values()), headings=list(columns))
