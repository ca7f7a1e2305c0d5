"""The template head: the mean embedded head, seated as the default rig seats a subject.

Its frame is the *head frame*. Any head's surface can be labelled with places on it.
"""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from headforge.assets.heads import average_head
from headforge.assets.people import head_data
from headforge.assets.scans import find_nose_tip_mm

NOSE_TIP_MM = np.array([0.0, 108.0, -30.0])
_BETWEEN_EYES_MM = np.array([0.0, 67.4, 8.0])
# Near these places on the template, from midway between the eyes. "Right" is the subject's.
LANDMARKS_MM = {
    "nose_tip": (0, 41, -38),
    "nasion": (0, 23, 1),
    "chin": (0, 20, -97),
    "upper_lip": (0, 33, -61),
    "lower_lip": (0, 29, -73),
    "right_eye_outer": (41, 5, -2),
    "right_eye_inner": (19, 10, -3),
    "left_eye_outer": (-41, 5, -2),
    "left_eye_inner": (-19, 10, -3),
    "right_mouth_corner": (23, 17, -68),
    "left_mouth_corner": (-23, 17, -68),
    "right_tragus": (70, -62, -20),
    "left_tragus": (-70, -62, -20),
}


@cache
def template_vertices_mm() -> np.ndarray:
    """The template's skin in the head frame, in the order of every embedded head's first vertices."""
    head = average_head()
    return head.vertices_mm + NOSE_TIP_MM - find_nose_tip_mm(head)


def places_on_template(vertices_mm: np.ndarray, bare_skin_mm: np.ndarray) -> np.ndarray:
    """Where an embedded head's vertices are on the template. Hair and glasses keep their offset from it.

    Parameters
    ----------
    vertices_mm
        All the head's vertices; shape (n, 3).
    bare_skin_mm
        The same person's skin with nothing added, in the same frame.
    """
    skin = np.arange(len(bare_skin_mm))
    nearest = np.concatenate([skin, KDTree(bare_skin_mm).query(vertices_mm[len(skin) :])[1]])
    return template_vertices_mm()[nearest] + vertices_mm - bare_skin_mm[nearest]


def is_neck(places_mm: np.ndarray) -> np.ndarray:
    """Which of (n, 3) places on the template are below the jaw and the skull."""
    _, y, z = (places_mm - _BETWEEN_EYES_MM).T
    return z < np.interp(y, [-130, -85, -55, -20, 10], [-55, -55, -88, -112, -130])


def is_mobile(places_mm: np.ndarray) -> np.ndarray:
    """Which of (n, 3) places on the template move against the skull: the eyes, lids, lips and jaw."""
    x, y, z = (places_mm - _BETWEEN_EYES_MM).T
    is_eye = (np.hypot((np.abs(x) - 29.5) / 16, (z + 0.5) / 10.5) < 1) & (y > -15) & (y < 21)
    is_jaw = z < np.interp(np.abs(x), [0, 25, 45, 65], [-53, -55, -66, -72])
    return is_eye | is_jaw


def landmark_vertices(places_mm: np.ndarray) -> np.ndarray:
    """The index of the vertex at each of `LANDMARKS_MM`, from the (n, 3) vertices' places on the template."""
    outer_skin = np.unique(head_data()["triangles"][head_data()["part"] == 0])
    skin_mm = template_vertices_mm()[outer_skin]
    nearest = KDTree(skin_mm).query(np.array(list(LANDMARKS_MM.values())) + _BETWEEN_EYES_MM)[1]
    return KDTree(places_mm).query(skin_mm[nearest])[1]
