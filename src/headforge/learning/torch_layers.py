"""`learning.layers.Layers` in torch, for training."""

import torch
from torch import nn


class TorchLayers(nn.Module):
    """A network whose child modules are its named layers. Maps are (image, channel, row, column)."""

    def convolve(self, name: str, maps: torch.Tensor, *, stride: int = 1, dilation: int = 1) -> torch.Tensor:
        weight = self.get_parameter(f"{name}.weight")
        margin = dilation * (weight.shape[-1] // 2)
        return torch.conv2d(maps, weight, self.get_parameter(f"{name}.bias"), stride, margin, dilation)

    def pool(self, name: str, maps: torch.Tensor) -> torch.Tensor:
        return self.get_submodule(name)(maps.mean((2, 3)))[..., None, None]

    def relu(self, maps: torch.Tensor) -> torch.Tensor:
        return maps.relu()

    def upsample(self, maps: torch.Tensor) -> torch.Tensor:
        return nn.functional.interpolate(maps, scale_factor=2.0)
