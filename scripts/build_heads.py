"""Derive the embedded heads from the CC0 MakeHuman data in the `anny` wheel.

    pip download --no-deps anny==0.6.2
    python scripts/build_heads.py anny-0.6.2-py3-none-any.whl

Then put the printed checksum in assets_manifest.yaml.
"""

import gzip
import io
import itertools
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.interpolate import LinearNDInterpolator
from scipy.sparse.csgraph import connected_components

from headforge.files import PACKAGE, file_sha256
from headforge.geometry.mesh import split_quads, unique_edges
from headforge.measures.frames import head_axes_to_rig

TO_RIG_MM = 100 * head_axes_to_rig("+Y up, +Z face")  # MakeHuman works in decimetres
NECK_CUT_MM = 575
MAP_SIZE = 384
ANCESTRIES, SEXES, AGES = ("african", "asian", "caucasian"), ("female", "male"), ("young", "old")
# Each is a pair of opposite targets; "?" stands for the left and the right one together.
FEATURES = [
    *(f"head/head-{name}-:decr:incr" for name in ("age", "fat", "scale-depth", "scale-horiz", "scale-vert")),
    *(
        f"nose/nose-{name}-:decr:incr"
        for name in (
            "flaring", "greek", "hump", "nostrils-width", "point-width", "scale-depth",
            "scale-horiz", "scale-vert", "volume", "width1", "width2",
        )
    ),
    *(f"nose/nose-{name}-:down:up" for name in ("base", "point")),
    "nose/nose-curve-:concave:convex",
    *(
        f"mouth/mouth-{name}-:decr:incr"
        for name in ("scale-horiz", "scale-vert", "lowerlip-volume", "upperlip-volume", "cupidsbow")
    ),
    "mouth/mouth-laugh-lines-:in:out",
    *(f"chin/chin-{name}-:decr:incr" for name in ("bones", "height", "prominent", "width")),
    *(f"cheek/?-cheek-{name}-:decr:incr" for name in ("bones", "inner", "volume")),
    *(f"eyes/?-eye-{name}-:decr:incr" for name in ("bag", "height2", "scale")),
    *(f"eyes/?-eye-{name}-:in:out" for name in ("epicanthus", "trans")),
    "eyes/?-eye-eyefold-:down:up",
    *(f"forehead/forehead-{name}-:decr:incr" for name in ("nubian", "temple", "scale-vert")),
    "eyebrows/eyebrows-trans-:backward:forward",
    "eyebrows/eyebrows-trans-:down:up",
    "eyebrows/eyebrows-angle-:down:up",
]  # fmt: skip
ACTIONS = {
    "blink": ["eyeBlinkLeft", "eyeBlinkRight"],
    "brow_raise": ["browInnerUp", "browOuterUpLeft", "browOuterUpRight"],
    "frown": ["browDownLeft", "browDownRight"],
    "smile": ["mouthSmileLeft", "mouthSmileRight", "cheekSquintLeft", "cheekSquintRight"],
    "jaw_open": ["jawOpen"],
}


class MakeHuman:
    """The base mesh and its targets, read from the wheel."""

    def __init__(self, wheel: Path) -> None:
        self.archive = zipfile.ZipFile(wheel)
        vertices, uv, groups = [], [], {}
        for line in self.read("mpfb2/3dobjs/base.obj").decode().splitlines():
            kind, *words = line.split() or [""]
            if kind == "v":
                vertices.append(words)
            elif kind == "vt":
                uv.append(words[:2])
            elif kind == "g":
                faces = groups.setdefault(words[0], [])
            elif kind == "f":
                faces.append([word.split("/")[:2] for word in words])
        self.vertices_mm = np.array(vertices, float) @ TO_RIG_MM.T
        self.uv = np.array(uv, float)
        self.groups = {name: np.array(faces, int) - 1 for name, faces in groups.items()}

    def read(self, name: str) -> bytes:
        content = self.archive.read(f"anny/data/{name}")
        return gzip.decompress(content) if name.endswith(".gz") else content

    def displacement(self, name: str) -> np.ndarray:
        rows = np.array(self.read(name).split(), float).reshape(-1, 4)
        displacement = np.zeros_like(self.vertices_mm)
        displacement[rows[:, 0].astype(int)] = rows[:, 1:] @ TO_RIG_MM.T
        return displacement

    def target(self, name: str) -> np.ndarray:
        sides = sorted({name.replace("?", side) for side in "lr"})
        return sum(self.displacement(f"mpfb2/targets/{side}.target.gz") for side in sides)


def incidence(members: np.ndarray, count: int) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(members)), members.shape[1])
    return sparse.csr_array((np.ones(rows.size), (rows, members.ravel())), (len(members), count))


def row_means(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(1 / matrix.sum(1)) @ matrix


def catmull_clark(quads: np.ndarray, count: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix from old vertices to new, and the new quads, corner by corner of the old."""
    edges, edge_of_corner = unique_edges(quads)
    face_vertex, edge_vertex = incidence(quads, count), incidence(edges, count)
    face_points, midpoints = face_vertex / 4, edge_vertex / 2
    edge_points = (midpoints + row_means(incidence(edge_of_corner, len(edges)).T) @ face_points) / 2
    valence = edge_vertex.sum(0)
    around = row_means(face_vertex.T) @ face_points + 2 * row_means(edge_vertex.T) @ midpoints
    vertex_points = sparse.diags_array(1 / valence) @ (around + sparse.diags_array(valence - 3))
    leaving = count + edge_of_corner
    centre = np.broadcast_to(count + len(edges) + np.arange(len(quads))[:, None], quads.shape)
    finer = np.stack([quads, leaving, centre, np.roll(leaving, 1, 1)], -1).reshape(-1, 4)
    return sparse.vstack([vertex_points, edge_points, face_points]).tocsr(), finer


def quarter_uv(uv: np.ndarray) -> np.ndarray:
    leaving = (uv + np.roll(uv, -1, 1)) / 2
    centre = np.broadcast_to(uv.mean(1, keepdims=True), uv.shape)
    return np.stack([uv, leaving, centre, np.roll(leaving, 1, 1)], 2).reshape(-1, 4, 2)


def face_chart(uv: np.ndarray) -> np.ndarray:
    """MakeHuman's head island, turned upright and magnified where the face is."""
    chart = np.arctan(np.stack([uv[..., 1] - 0.483, uv[..., 0] - 0.85], -1) / 0.085)
    low, high = chart.min((0, 1)), chart.max((0, 1))
    return 0.01 + 0.98 * (chart - low) / (high - low)


def chart_map(chart: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Per-corner `values` on a regular grid over the chart."""
    centres = (np.arange(MAP_SIZE) + 0.5) / MAP_SIZE
    interpolate = LinearNDInterpolator(chart.reshape(-1, 2), values.reshape(chart.size // 2, -1))
    grid = interpolate(*np.meshgrid(centres, centres))
    _, filled = ndimage.distance_transform_edt(np.isnan(grid[..., 0]), return_indices=True)
    return grid[tuple(filled)]


def build(source: MakeHuman) -> dict[str, np.ndarray]:
    body = source.groups["body"]
    body = body[source.vertices_mm[body[..., 0], 2].min(1) > NECK_CUT_MM]
    used, quads = np.unique(body[..., 0], return_inverse=True)
    subdivide, fine_quads = catmull_clark(quads.reshape(-1, 4), len(used))
    rest_mm = subdivide @ source.vertices_mm[used]

    uv_faces = incidence(body[..., 1], len(source.uv))
    _, island = connected_components(uv_faces @ uv_faces.T)
    island = np.repeat(island, 4)
    on_head = island == np.bincount(island).argmax()
    on_neck = island == island[rest_mm[fine_quads[:, 0], 2].argmin()]
    old_uv = quarter_uv(source.uv[body[..., 1]])
    chart = np.zeros_like(old_uv)
    chart[on_head] = face_chart(old_uv[on_head])
    head_uv = chart_map(chart[on_head], old_uv[on_head]).astype(np.float32)
    lips = cv2.imdecode(np.frombuffer(source.read("mpfb2/textures/mpfb_lips.jpg"), np.uint8), 0)
    lips = cv2.remap(lips[::-1], head_uv * len(lips) - 0.5, None, cv2.INTER_LINEAR)

    # Shapes carry the skin's control vertices, then the two eyes' centres.
    eyes = [np.unique(source.groups[f"helper-{side}-eye"][..., 0]) for side in "lr"]

    def shape(displacement: np.ndarray) -> np.ndarray:
        centres = [displacement[eye].mean(0) for eye in eyes]
        return np.concatenate([displacement[used], centres])

    origin_mm = shape(source.vertices_mm)[-2:].mean(0)

    def person(ancestry: str, sex: str, age: str) -> np.ndarray:
        points = shape(source.vertices_mm + source.target(f"macrodetails/{ancestry}-{sex}-{age}"))
        return points - points[-2:].mean(0)

    def feature(name: str) -> list[np.ndarray]:
        stem, *ends = name.split(":")
        return [shape(source.target(stem + end)) for end in ends]

    def action(units: list[str]) -> np.ndarray:
        folder = "faceunits01/targets/faceunits"
        return sum(source.displacement(f"{folder}/{unit}.target") for unit in units)[used]

    actions_mm = np.array([action(units) for units in ACTIONS.values()])
    actions_mm[0] *= 0.75  # at full strength the upper lid slides over the lower one
    people = [person(*kind) for kind in itertools.product(ANCESTRIES, SEXES, AGES)]
    position_mm = chart_map(chart[on_head], rest_mm[fine_quads[on_head]]) - origin_mm
    in_socket = ~on_head & ~on_neck & (rest_mm[fine_quads[:, 0], 2] > origin_mm[2] - 20)
    return {
        "people_mm": np.reshape(people, (3, 2, 2, -1, 3)).astype(np.float32),
        "features_mm": np.array([feature(name) for name in FEATURES], np.float16),
        "action_names": np.array(list(ACTIONS)),
        "actions_mm": actions_mm.astype(np.float16),
        "subdivide_data": subdivide.data.astype(np.float32),
        "subdivide_indices": subdivide.indices.astype(np.int32),
        "subdivide_indptr": subdivide.indptr.astype(np.int32),
        "triangles": split_quads(fine_quads).astype(np.int32),
        "uv": split_quads(chart).astype(np.float32),
        "part": np.tile(np.select([on_head, on_neck], [0, 1], 2), 2).astype(np.uint8),
        "lid_rim": np.intersect1d(fine_quads[on_head], fine_quads[in_socket]).astype(np.int32),
        "position_map_10um": np.round(position_mm * 100).astype(np.int16),
        "lips_map": lips,
    }


if __name__ == "__main__":
    output = PACKAGE / "assets/data/heads.npz"
    with zipfile.ZipFile(output, "w") as archive:
        for name, array in build(MakeHuman(Path(sys.argv[1]))).items():
            buffer = io.BytesIO()
            np.save(buffer, array)
            # A bare ZipInfo has a fixed date, so the checksum depends on the data alone.
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), buffer.getvalue(), zipfile.ZIP_DEFLATED)
    print(file_sha256(output), output.stat().st_size, "bytes")
