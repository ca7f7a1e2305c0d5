"""Each takes T1 images in stored grey levels, as (batch, x, y, z)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from headforge.studies.tms.fields import T1_LEVELS
from headforge.studies.tms.tissues import CLASSES

_POOLS = ((2, 2, 2), (2, 2, 2), (2, 2, 1))
_FLOPS_PER_VOXEL_AND_SQUARED_WIDTH = {"segment": 15, "rawres": 500, "anares": 1000}
SEGMENTER_STEP = 8  # its input's sides are multiples of this


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm3d(outputs), nn.ReLU(inplace=True)
    )


def _channels_last(volumes: torch.Tensor) -> torch.Tensor:
    return volumes.contiguous(memory_format=torch.channels_last_3d)


def _centred(t1: torch.Tensor) -> torch.Tensor:
    return t1[:, None] / T1_LEVELS - 0.5


def as_cells(volumes: torch.Tensor) -> torch.Tensor:
    """(batch, x / 2, y / 2, z / 2, 8)."""
    pairs = volumes.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).unflatten(1, (-1, 2))
    return pairs.permute(0, 1, 3, 5, 2, 4, 6).flatten(4)


class Segmenter(nn.Module):
    """A U-Net on 2 mm cells, with their eight voxels as channels. It gives (batch, x, y, z, class) logits."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width, 3 * width // 2, 2 * width]
        self.first = _convolution(8, width)
        self.downs = nn.ModuleList(
            nn.Sequential(_convolution(fine, coarse, 2), _convolution(coarse, coarse))
            for fine, coarse in pairwise(widths)
        )
        self.lifts = nn.ModuleList(nn.Conv3d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(_convolution(fine, fine) for fine in widths[:-1])
        self.last = nn.Conv3d(width + 8, 8 * CLASSES, 1)

    def forward(self, t1: torch.Tensor) -> torch.Tensor:
        logits = self.cell_logits(t1).unflatten(5, (2, 2, 2))
        return logits.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(*t1.shape, CLASSES)

    def cell_logits(self, t1: torch.Tensor) -> torch.Tensor:
        """(batch, x, y, z, class, voxel)."""
        cells = as_cells(t1 / T1_LEVELS - 0.5).permute(0, 4, 1, 2, 3)
        levels = [self.first(cells)]
        for down in self.downs:
            levels.append(down(levels[-1]))
        hidden = levels.pop()
        for lift, up in zip(self.lifts[::-1], self.ups[::-1], strict=True):
            hidden = up(levels.pop() + functional.interpolate(lift(hidden), scale_factor=2))
        return self.last(torch.cat([hidden, cells], 1)).permute(0, 2, 3, 4, 1).unflatten(4, (CLASSES, 8))


class _Gate(nn.Module):
    """Oktay et al.'s: the coarser level says where a skip connection matters."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weigh = nn.Sequential(
            nn.Conv3d(2 * channels, channels, 1), nn.ReLU(inplace=True), nn.Conv3d(channels, 1, 1)
        )

    def forward(self, skipped: torch.Tensor, lifted: torch.Tensor) -> torch.Tensor:
        return skipped * self.weigh(torch.cat([skipped, lifted], 1)).sigmoid()


class AttentionUNet(nn.Module):
    """The paper's: four levels, each with twice the channels of the one above."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(4)]

        def pair(before: int, own: int) -> nn.Module:
            return nn.Sequential(_convolution(before, own), _convolution(own, own))

        self.encoders = nn.ModuleList(pair(*sizes) for sizes in pairwise([inputs, *widths]))
        self.lifts = nn.ModuleList(nn.Conv3d(2 * own, own, 1) for own in widths[:-1])
        self.gates = nn.ModuleList(map(_Gate, widths[:-1]))
        self.decoders = nn.ModuleList(pair(2 * own, own) for own in widths[:-1])
        self.last = nn.Conv3d(width, outputs, 1)

    def forward(self, volumes: torch.Tensor) -> torch.Tensor:
        levels = [self.encoders[0](_channels_last(volumes))]
        for level, pool in enumerate(_POOLS, 1):
            levels.append(self.encoders[level](functional.max_pool3d(levels[-1], pool, ceil_mode=True)))
        hidden = levels.pop()
        for level, skipped in reversed(list(enumerate(levels))):
            lifted = functional.interpolate(self.lifts[level](hidden), skipped.shape[2:])
            hidden = self.decoders[level](torch.cat([self.gates[level](skipped, lifted), lifted], 1))
        return self.last(hidden)


class MeanField(nn.Module):
    """The training set's typical strength in each voxel of the window, whatever the image."""

    typical: torch.Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("typical", torch.ones(*shape))

    def forward(self, t1: torch.Tensor) -> torch.Tensor:
        return self.typical + 0 * t1


class FieldNet(MeanField):
    """`anares` finds the tissues first, and `rawres` does not. Both scale the typical strength."""

    def __init__(self, shape: Sequence[int], width: int, *, anatomical: bool) -> None:
        super().__init__(shape)
        self.tissue_net = AttentionUNet(1, CLASSES, width) if anatomical else None
        self.field_net = AttentionUNet(2 + CLASSES * anatomical, 1, width)
        nn.init.zeros_(self.field_net.last.weight)

    def tissue_logits(self, t1: torch.Tensor) -> torch.Tensor:
        assert self.tissue_net
        return self.tissue_net(_centred(t1))

    def strength(self, t1: torch.Tensor, *tissues: torch.Tensor) -> torch.Tensor:
        where = self.typical.log().expand_as(t1)[:, None]  # convolutions alone cannot tell where the coil is
        return (
            self.typical
            * self.field_net(torch.cat([_centred(t1), where, *tissues], 1))[:, 0].clamp(max=3).exp()
        )

    def forward(self, t1: torch.Tensor) -> torch.Tensor:
        return self.strength(t1, self.tissue_logits(t1).softmax(1)) if self.tissue_net else self.strength(t1)


def flops_per_voxel(kind: str, width: int) -> float:
    """About how many floating-point operations a network spends on a voxel of its input.

    Parameters
    ----------
    kind
        The recipe's `model`. Those without convolutions count as 0.
    width
        The first level's channels.
    """
    return _FLOPS_PER_VOXEL_AND_SQUARED_WIDTH.get(kind, 0) * width**2


def build_network(kind: str, width: int, window_shape: Sequence[int]) -> nn.Module:
    if kind in ("anares", "rawres"):
        return FieldNet(window_shape, width, anatomical=kind == "anares")
    return Segmenter(width) if kind == "segment" else MeanField(window_shape)
