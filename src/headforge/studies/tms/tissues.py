"""SimNIBS's labels and conductivities, and the materials that only a T1 tells apart."""

from enum import IntEnum

import numpy as np

from headforge.assets.anatomy.labels import Tissue

NAMES = ("white", "grey", "csf", "bone", "scalp", "eyes", "compact bone", "spongy bone", "blood", "muscle")
CONDUCTIVITY_S_M = np.array([0, 0.126, 0.275, 1.654, 0.010, 0.465, 0.5, 0.008, 0.025, 0.6, 0.16], np.float32)
CLASSES = 6  # what a network tells apart: air, and the first five


class Material(IntEnum):
    """Procedural heads have these beyond the labels."""

    DIPLOE = 11
    DURA = 12
    FAT = 13
    MUSCLE = 14
    NUCLEI = 15


# By material.
LABEL_OF = np.array([*range(11), Tissue.BONE, Tissue.BONE, Tissue.SCALP, Tissue.SCALP, Tissue.GREY], np.uint8)
CLASS_OF = np.array([*range(6), Tissue.SCALP, Tissue.BONE, Tissue.BONE, Tissue.CSF, Tissue.SCALP], np.uint8)[
    LABEL_OF
]


def is_brain(labels: np.ndarray) -> np.ndarray:
    return (labels == Tissue.WHITE) | (labels == Tissue.GREY)
