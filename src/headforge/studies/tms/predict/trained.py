"""A trained model, ready to run."""

import numpy as np
import torch
from scipy import ndimage
from scipy.special import softmax

from headforge.assets.anatomy.labels import Tissue
from headforge.assets.anatomy.outline import largest_part
from headforge.geometry.volume import Volume
from headforge.learning.networks import NetworkPlacement, in_batches, load_weights
from headforge.learning.stored import StoredModel
from headforge.studies.tms.fields import t1_windows, window_grid
from headforge.studies.tms.tissues import CLASSES, CONDUCTIVITY_S_M
from headforge.studies.tms.train.networks import SEGMENTER_STEP, build_network, flops_per_voxel

_BATCH = 8


class Trained:
    def __init__(self, model: StoredModel) -> None:
        self.model, self.window = model, model.fitted["window"]
        self.to_coil, self.shape = window_grid(self.window["window_mm"], self.window["distance_mm"])
        self.network = build_network(model.kind, model.recipe["width"], self.shape)
        load_weights(self.network, model.arrays())
        self._placement = NetworkPlacement(self.network)
        self._flops_per_voxel = flops_per_voxel(model.kind, model.recipe["width"])

    def segment(self, t1: Volume, outline: Volume) -> tuple[Volume, Volume]:
        """On the part of a normalised T1 that holds the head: labels 1 to 5, and the expected conductivity.

        That gives a better field than the labels do, where a thin sulcus is in doubt.
        """
        near = outline.like(ndimage.binary_dilation(outline.values, iterations=2))
        near = near.nearest_on(t1.affine, t1.shape)
        t1, near = (volume.cropped(near.values, margin=4) for volume in (t1, near))
        padded = np.pad(t1.values, [(0, -side % SEGMENTER_STEP) for side in t1.shape])
        device = self._placement.device_for(2 * padded.size * self._flops_per_voxel)
        logits = in_batches(self._mean_of_two_views, padded[None], 1, device)[0][tuple(map(slice, t1.shape))]
        labels = logits.argmax(-1).astype(np.uint8) * near.values
        head = largest_part(labels > 0) if labels.any() else labels > 0
        # Air that the head encloses is as dark as bone, and insulates as well.
        labels = np.where(head, labels, ndimage.binary_fill_holes(head) * np.uint8(Tissue.BONE))
        conductivity = CONDUCTIVITY_S_M[labels]
        conductivity[head] = softmax(logits[head][:, 1:], 1) @ CONDUCTIVITY_S_M[1:CLASSES]
        return t1.like(labels), t1.like(conductivity)

    def _mean_of_two_views(self, t1: torch.Tensor) -> torch.Tensor:
        # A second view, mirrored and a voxel along, falls otherwise on the network's 2 mm cells.
        other = self.network(t1.roll((1, 1, 1), (1, 2, 3)).flip(1)).flip(1).roll((-1, -1, -1), (1, 2, 3))
        return other.add_(self.network(t1)).div_(2)

    def strengths(self, t1: Volume, placements: np.ndarray) -> np.ndarray:
        """The window under each placement, in V/m at 1 A/µs."""
        windows = t1_windows(t1, placements, self.window["window_mm"], self.window["distance_mm"])
        device = self._placement.device_for(windows.size * self._flops_per_voxel)
        return in_batches(self.network, windows, _BATCH, device)
