"""Training the head finder: a U-Net that gives each pixel's class and its place on the template head."""

import torch
from torch import nn

from headforge.errors import InputError
from headforge.learning.networks import load_weights, weights_of
from headforge.learning.torch_layers import TorchLayers
from headforge.learning.trainer import Job, Outcome
from headforge.studies.pose.tracking.networks import (
    CLASS_LOGITS,
    FINDER_INPUTS,
    FINDER_LEVELS,
    FINDER_OUTPUTS,
    LOG_ERROR,
    PLACE,
    finder_network,
)
from headforge.studies.pose.train.finder_epochs import FinderEpochs
from headforge.studies.pose.train.finder_samples import INPUT_STEP
from headforge.studies.pose.train.recipe import Training

FINDER_FIELDS = {"mask", "template"}
_VALIDATION_PART = 48
_LEAST_ERROR = 0.01  # in the network's unit of place


class FinderNet(TorchLayers):
    """(image, row, column, input) to (image, output, row, column)."""

    def __init__(self) -> None:
        super().__init__()
        widths = [width for width, _ in FINDER_LEVELS]
        for level, (width, depth) in enumerate(FINDER_LEVELS):
            self._add(f"down{level}", [FINDER_INPUTS, *widths][level], width, 3 if level else 5, gain=1)
            for index in range(depth):
                self._add(f"residual{level}_{index}", width, width, 3, gain=0.3)
        for level in range(1, len(widths) - 1):
            self._add(f"narrow{level}", widths[level + 1], widths[level], 1, gain=0.5)
            self._add(f"up{level}", widths[level], widths[level], 3, gain=0.5)
        self._add("exit", widths[1], FINDER_OUTPUTS, 1, gain=0.05)
        self.to(memory_format=torch.channels_last)

    def _add(self, name: str, inputs: int, outputs: int, side: int, *, gain: float) -> None:
        """Without normalisation layers, small residual branches keep the activations of unit size."""
        layer = nn.Conv2d(inputs, outputs, side)
        nn.init.normal_(layer.weight, std=gain * (2 / (inputs * side**2)) ** 0.5)
        self.add_module(name, layer)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return finder_network(self, inputs.permute(0, 3, 1, 2))


def train_finder(job: Job[Training]) -> Outcome:
    """The finder's weights, in half precision, from a dataset with the `mask` and `template` passes."""
    if not set(job.dataset.fields) >= FINDER_FIELDS:
        raise InputError(
            f"`views` trains a head finder, which needs labels for each pixel. {job.dataset.path} has none: "
            "render it with --set passes=[mask,template]."
        )
    recipe = job.recipe
    network = FinderNet()
    if job.parent:
        load_weights(network, job.parent.arrays(), "finder")

    held_out = recipe.views // _VALIDATION_PART + 1
    with (
        FinderEpochs(job.dataset, "validation", count=held_out, seed=recipe.seed, epochs=1) as validation,
        FinderEpochs(
            job.dataset, "train", count=recipe.views, seed=recipe.seed, epochs=recipe.epochs
        ) as draw,
    ):
        history = job.fit(network, _loss, draw, validation(0), "finder-")
    return Outcome(arrays=weights_of(network.half(), "finder"), fitted={}, history=history)


def _loss(
    network: FinderNet, inputs: torch.Tensor, classes: torch.Tensor, places: torch.Tensor
) -> torch.Tensor:
    """Cross-entropy of the classes, and the Laplace likelihood of the places, which teaches their errors."""
    is_quicker = inputs.is_cpu and torch.cpu._is_avx512_bf16_supported()
    with torch.autocast("cpu", torch.bfloat16, enabled=is_quicker):
        outputs = network(INPUT_STEP * inputs).float()
    logits = nn.functional.pixel_shuffle(outputs[:, CLASS_LOGITS], 2)
    class_loss = nn.functional.cross_entropy(logits, classes.long())

    on_head = places[..., 0].isfinite()
    errors = (outputs[:, PLACE].permute(0, 2, 3, 1) - places.nan_to_num()).abs().mean(-1)
    expected = outputs[:, LOG_ERROR].clamp(max=3).exp() + _LEAST_ERROR
    # Weighting by the root of the expected error keeps hard views from being given up on (β-NLL).
    likelihood = (errors / expected + (expected / _LEAST_ERROR).log()) * expected.detach().sqrt()
    # A small head counts for more than its few pixels would.
    weights = on_head / (on_head.sum((1, 2), keepdim=True) + 200)
    return 2 * class_loss + 3 * (weights * likelihood).sum((1, 2)).mean()
