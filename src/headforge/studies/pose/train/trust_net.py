"""The CNN that judges, from motion features, which cells of a face move with the skull."""

import numpy as np
import torch
from torch import nn

from headforge.studies.pose.tracking.features import FEATURES

_MIRRORED = torch.tensor([-1.0 if name in ("skew", "miss x") else 1.0 for name in FEATURES])


class TrustNet(nn.Module):
    """(camera, row, column, feature) to a factor, 0 to 2, on each cell's weight. It starts at 1."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(len(FEATURES), channels, 3, padding=1)
        self.near, self.far, self.last = (
            nn.Conv2d(channels, channels, 3, padding=step, dilation=step) for step in (2, 4, 1)
        )
        self.whole_face = nn.Linear(channels, channels)
        self.exit = nn.Conv2d(channels, 1, 1)
        for parameter in self.exit.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.training and torch.rand(()) < 0.5:  # a face seen from its other side
            return self._judge((features * _MIRRORED.to(features)).flip(2)).flip(2)
        return self._judge(features)

    def _judge(self, features: torch.Tensor) -> torch.Tensor:
        hidden = self.entry(features.permute(0, 3, 1, 2)).relu()
        hidden = hidden + self.near(hidden).relu()
        hidden = hidden + self.far(hidden).relu()
        hidden = hidden + self.whole_face(hidden.mean((2, 3)))[..., None, None]
        hidden = hidden + self.last(hidden).relu()
        return 2 * self.exit(hidden)[:, 0].sigmoid()

    @torch.inference_mode()
    def trust(self, features: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(features)).numpy()
