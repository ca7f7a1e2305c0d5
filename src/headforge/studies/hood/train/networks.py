"""Each network takes a flat row for each impact, and gives log HIC15, the log of its spread, and a curve."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from headforge.learning.inflate import inflated
from headforge.studies.hood.fields import CURVE_SAMPLES, MAP_NAMES, MAP_SIDE, NUMBER_NAMES
from headforge.studies.hood.train.recipe import Training

BATCH = 64  # when predicting
BACKBONES = {
    "resnet50": "resnet50",
    "mobilenet": "mobilenet_v2",
    "squeezenet": "squeezenet1_1",
    "shufflenet": "shufflenet_v2_x1_0",
}
# About how many floating-point operations each backbone spends on a voxel of its input.
FLOPS_PER_VOXEL = {"resnet50": 6e4, "mobilenet": 3e3, "squeezenet": 6e3, "shufflenet": 2e3}
CURVE_POINTS = CURVE_SAMPLES // 4  # 1 ms apart
_NUMBERS, _DRAFT = len(NUMBER_NAMES), 1 + CURVE_POINTS


def input_fields(kind: str) -> tuple[str, ...]:
    draft = ("draft_hic15", "draft_acceleration")
    named = {"guided": (*draft, "maps"), "maps": ("maps",), "draft": draft, "constant": ()}
    return ("numbers", *named.get(kind, ("voxels",)))


def as_rows(kind: str, fields: Mapping[str, np.ndarray]) -> np.ndarray:
    """The numbers, the draft's log HIC and curve, and the maps; or the numbers and the packed voxels."""
    parts = [fields["numbers"]]
    if "draft_hic15" in input_fields(kind):
        parts += [
            np.log(fields["draft_hic15"][:, None].clip(10) / 1000),
            np.nan_to_num(as_target(fields["draft_acceleration"])),
        ]
    parts += [
        fields[name].reshape(len(parts[0]), -1) for name in ("maps", "voxels") if name in input_fields(kind)
    ]
    return np.concatenate(parts, 1, dtype=np.float16)  # which holds any byte exactly


def as_target(curves_g: np.ndarray) -> np.ndarray:
    return np.sqrt(curves_g.reshape(len(curves_g), CURVE_POINTS, -1).mean(2) / 100)


class Network(nn.Module):
    """It keeps the scales of its leading inputs and of its output, so that an export needs nothing else."""

    centres: torch.Tensor
    scales: torch.Tensor
    level: torch.Tensor

    def __init__(self, leading: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(leading))
        self.register_buffer("scales", torch.ones(leading))
        self.register_buffer("level", torch.zeros(2 + CURVE_POINTS))

    def calibrate(self, rows: np.ndarray, log_hics: np.ndarray) -> None:
        leading = torch.tensor(rows[:, : len(self.centres)]).float()
        self.centres, self.scales = leading.mean(0), leading.std(0) + 0.05 * leading.abs().mean(0) + 0.02
        self.level[0], self.level[1] = float(np.median(log_hics)), -1.5

    def leading(self, rows: torch.Tensor) -> torch.Tensor:
        return (rows[:, : len(self.centres)] - self.centres) / self.scales


class MapNet(Network):
    """Convolutions over the maps, each steered by the numbers (FiLM), and then a head that sees both.

    A `guided` one gives a correction to the draft.
    """

    def __init__(self, width: int, *, guided: bool) -> None:
        super().__init__(_NUMBERS + guided * _DRAFT)
        sizes = [len(MAP_NAMES) + 2, width, 2 * width, 2 * width]
        self.context = nn.Sequential(nn.Linear(len(self.centres), 4 * width), nn.SiLU())
        self.convolutions = nn.ModuleList(nn.Conv2d(a, b, 4, 2, 1) for a, b in pairwise(sizes))
        self.steering = nn.ModuleList(nn.Linear(4 * width, 2 * size) for size in sizes[1:])
        self.summary = nn.Linear(16 * sizes[-1], 4 * width)
        self.head = nn.Sequential(
            nn.SiLU(),
            nn.Linear(8 * width, 8 * width),
            nn.SiLU(),
            nn.Dropout(0.1),
            nn.Linear(8 * width, 2 + CURVE_POINTS),
        )
        self.dropout, self._guided = nn.Dropout(0.15), guided

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        leading = self.leading(rows)
        context = self.context(leading)
        maps = rows[:, len(self.centres) :].unflatten(1, (-1, MAP_SIDE, MAP_SIDE))
        place = torch.linspace(-1, 1, MAP_SIDE, device=rows.device)
        places = torch.stack(torch.meshgrid(place, place.abs(), indexing="ij"))
        hidden = torch.cat([maps - 0.5, places.expand(maps.shape[0], -1, -1, -1)], 1)
        for convolution, steering in zip(self.convolutions, self.steering, strict=True):
            gain, shift = steering(context)[..., None, None].chunk(2, 1)
            hidden = self.dropout(nn.functional.silu(convolution(hidden) * (1 + gain) + shift))
        change = self.head(torch.cat([self.summary(hidden.flatten(1)), context], 1))
        if not self._guided:
            return self.level + change
        log_hic, curve = rows[:, _NUMBERS : _NUMBERS + _DRAFT].split([1, CURVE_POINTS], 1)
        return 0.3 * change + torch.cat([log_hic, self.level[1] + 0 * log_hic, curve], 1)


class VoxelNet(Network):
    """One of the paper's. Its data has one headform and speed; a factor allows for ours having more."""

    def __init__(self, recipe: Training, *, fresh: bool) -> None:
        super().__init__(2)
        self.backbone = inflated(BACKBONES[recipe.model], recipe.imagenet if fresh else None)
        self.direct, self._channels = nn.Linear(2, 1), [1, 1, 1] if recipe.channels == "II" else [1, 0, 0]

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        packed = rows[:, _NUMBERS:].long()
        side = next(side for side in range(1, 999) if 3 * side**2 * -(-side // 8) == packed.shape[1])
        bits = (
            packed.unflatten(1, (3, side * side, -1, 1))
            // 2 ** torch.arange(7, -1, -1, device=rows.device)
            % 2
        )
        slices = bits.flatten(3)[..., :side] * torch.tensor(self._channels, device=rows.device)[:, None, None]
        log_hic = 0.1 * (self.backbone(slices.float()) + self.direct(self.leading(rows)))
        return self.level + nn.functional.pad(log_hic, (0, 1 + CURVE_POINTS))


class Plain(Network):
    """The median; or else a power law in the draft's HIC. Neither needs gradients."""

    slope: torch.Tensor

    def __init__(self, *, guided: bool) -> None:
        super().__init__(_NUMBERS + guided)
        self.register_buffer("slope", torch.zeros(2 + CURVE_POINTS))

    def calibrate(self, rows: np.ndarray, log_hics: np.ndarray) -> None:
        super().calibrate(rows, log_hics)
        if len(self.centres) > _NUMBERS:
            draft = self.leading(torch.tensor(rows).float())[:, -1].numpy()
            self.slope[0] = np.polyfit(draft, log_hics, 1)[0]
            self.level[0] = float(np.median(log_hics - draft * self.slope[0].item()))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self.level + self.leading(rows)[:, -1:] * self.slope


def build_network(recipe: Training, *, fresh: bool = False) -> Network:
    if recipe.model in BACKBONES:
        return VoxelNet(recipe, fresh=fresh)
    if recipe.model in ("draft", "constant"):
        return Plain(guided=recipe.model == "draft")
    return MapNet(recipe.width, guided=recipe.model == "guided")


class Ensemble(nn.ModuleList):
    """One network for each fold. It gives HIC15 and its 95% interval."""

    factors: torch.Tensor

    def __init__(self, recipe: Training, *, fresh: bool = False) -> None:
        super().__init__(build_network(recipe, fresh=fresh) for _ in range(max(recipe.folds, 1)))
        self.register_buffer("factors", torch.zeros(2))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        outputs = torch.stack([member(rows) for member in self])
        log_hic, variance = outputs[..., 0].mean(0), (2 * outputs[..., 1]).exp().mean(0)
        half_width = (self.factors[0] + self.factors[1] * variance).sqrt()
        return 1000 * torch.stack([log_hic, log_hic - half_width, log_hic + half_width], 1).exp()
