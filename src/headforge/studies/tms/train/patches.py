"""What the segmenter learns from: cubes cut from whole heads."""

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from headforge.assets.anatomy.labels import Tissue
from headforge.datasets.dataset import Dataset
from headforge.progress import progress
from headforge.studies.tms.fields import T1_LEVELS, heads_in, whole_head
from headforge.studies.tms.tissues import CLASS_OF
from headforge.studies.tms.train.networks import Segmenter, as_cells

PATCH_MM = 40
_NEAR_SKULL_SHARE = 0.75  # the field that matters is just under it
_KNOTS = 5


def cut_patches(dataset: Dataset, split: str, count: int, seed: int) -> list[np.ndarray]:
    """Their T1, and their classes."""
    rng, heads = np.random.default_rng(seed), heads_in(dataset, split)
    owners = np.resize(rng.permutation(heads), count)
    patches = np.empty((2, count, *[PATCH_MM] * 3), np.uint8)
    for head in progress(np.unique(owners), "Cutting patches", min(count, len(heads))):
        materials, t1 = whole_head(dataset, head)
        both = np.pad([t1.values, CLASS_OF[materials.values]], [(0, 0), *[(PATCH_MM // 2,) * 2] * 3])
        coarse = CLASS_OF[materials.values[::3, ::3, ::3]]
        near_skull = ndimage.binary_dilation(coarse == Tissue.BONE, iterations=3)
        anywhere, skull = np.argwhere(coarse >= 0), np.argwhere(near_skull & (coarse > 0))
        for own in np.flatnonzero(owners == head):
            corners = skull if len(skull) and rng.random() < _NEAR_SKULL_SHARE else anywhere
            x, y, z = 3 * corners[rng.choice(len(corners))]
            patches[:, own] = both[:, x : x + PATCH_MM, y : y + PATCH_MM, z : z + PATCH_MM]
    return list(patches)


def vary_contrast(t1: torch.Tensor) -> torch.Tensor:
    """Another gain and another curve of brightness for each image. Darker stays darker."""
    slopes = (
        0.2 * torch.randn(len(t1), _KNOTS, device=t1.device)
        + 0.12 * torch.randn(len(t1), 1, device=t1.device)
    ).exp()
    curves = slopes.repeat_interleave(T1_LEVELS // 3, 1)
    curves = torch.cat([0 * curves[:, :1], curves, curves[:, -1:].expand(-1, 256)], 1).cumsum(1)
    return curves.gather(1, t1.flatten(1).long()).view_as(t1).clamp(max=255)


def patch_loss(network: Segmenter, t1: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    if network.training:
        t1 = vary_contrast(t1)
        if torch.rand(()) < 0.5:
            t1, classes = t1.flip(1), classes.flip(1)
    logits = network.cell_logits(t1).float().flatten(0, 3)
    return functional.cross_entropy(logits, as_cells(classes).flatten(0, 3).long())
