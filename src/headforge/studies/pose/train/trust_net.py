"""The CNN that judges, from motion features, which cells of a face move with the skull."""

import torch
from torch import nn

from headforge.learning.torch_layers import TorchLayers
from headforge.studies.pose.tracking.features import FEATURES
from headforge.studies.pose.tracking.networks import trust_network


class TrustNet(TorchLayers):
    """(camera, row, column, feature) to a factor, 0 to 2, on each cell's weight. It starts at 1.

    `hints` is how many of the view's own features follow the motion features.
    """

    def __init__(self, channels: int, hints: int = 0) -> None:
        super().__init__()
        self.entry = nn.Conv2d(len(FEATURES) + hints, channels, 3)
        self.near = nn.Conv2d(channels, channels, 3)
        self.far = nn.Conv2d(channels, channels, 3)
        self.last = nn.Conv2d(channels, channels, 3)
        self.whole_face = nn.Linear(channels, channels)
        self.exit = nn.Conv2d(channels, 1, 1)
        for parameter in self.exit.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)
        self._mirrored_signs = [-1.0 if name in ("skew", "miss x") else 1.0 for name in FEATURES] + [
            1.0
        ] * hints

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.training and torch.rand(()) < 0.5:  # a face seen from its other side
            return self._judge((features * features.new_tensor(self._mirrored_signs)).flip(2)).flip(2)
        return self._judge(features)

    def _judge(self, features: torch.Tensor) -> torch.Tensor:
        return 2 * trust_network(self, features.permute(0, 3, 1, 2))[:, 0].sigmoid()
