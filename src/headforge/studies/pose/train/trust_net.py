"""The CNN that judges, from motion features, which cells of a face move with the skull."""

import torch
from torch import nn

from headforge.learning.torch_layers import TorchLayers
from headforge.studies.pose.tracking.features import FEATURES
from headforge.studies.pose.tracking.networks import trust_network


class TrustNet(TorchLayers):
    """(camera, row, column, feature) to a factor, 0 to 2, on each cell's weight. It starts at 1.

    Parameters
    ----------
    channels
        Its width.
    hints
        How many more features follow the motion features.
    factors
        With 2, the output gains a last axis: the factor for the pose, and that for the relief.
    """

    def __init__(self, channels: int, hints: int = 0, factors: int = 1) -> None:
        super().__init__()
        self.entry = nn.Conv2d(len(FEATURES) + hints, channels, 3)
        self.near = nn.Conv2d(channels, channels, 3)
        self.far = nn.Conv2d(channels, channels, 3)
        self.last = nn.Conv2d(channels, channels, 3)
        self.whole_face = nn.Linear(channels, channels)
        self.exit = nn.Conv2d(channels, factors, 1)
        for parameter in self.exit.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)
        self._mirrored_signs = [-1.0 if name in ("skew", "miss x") else 1.0 for name in FEATURES]
        self._mirrored_signs += [1.0] * hints

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.training and torch.rand(()) < 0.5:  # a face seen from its other side
            return self._judge((features * features.new_tensor(self._mirrored_signs)).flip(2)).flip(2)
        return self._judge(features)

    def _judge(self, features: torch.Tensor) -> torch.Tensor:
        logits = trust_network(self, features.permute(0, 3, 1, 2))
        return 2 * (logits[:, 0] if self.exit.out_channels == 1 else logits.permute(0, 2, 3, 1)).sigmoid()


def weighted_step(trust: torch.Tensor, slopes: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
    """The aligner's least-squares step on the pose, as (frame, 6), so that gradients reach `trust`.

    Parameters
    ----------
    trust
        (frame, cell): the factors on the cells' weights.
    slopes
        (frame, cell, 2, 6): the flow's derivatives by the pose.
    sums
        (frame, cell, 5): each cell's Hxx, Hxy, Hyy, bx and by, under its plain weight.
    """
    with torch.autocast(trust.device.type, enabled=False):
        by_x, by_y = slopes.unbind(2)
        xx, xy, yy, bx, by = (sums * trust.float()[..., None])[..., None].unbind(2)
        pulled = torch.stack([xx * by_x + xy * by_y, xy * by_x + yy * by_y], 2)
        matrix = pulled.flatten(1, 2).mT @ slopes.flatten(1, 2) + torch.eye(6, device=slopes.device)
        return torch.linalg.solve(matrix, (bx * by_x + by * by_y).sum(1))
