"""A trained network as ONNX."""

from pathlib import Path

import numpy as np
import torch

from headforge.learning.onnx import export_network, no_network
from headforge.learning.stored import StoredModel
from headforge.studies.hood.fields import CURVE_SAMPLES, MAP_NAMES, MAP_SIDE
from headforge.studies.hood.predict.surrogate import Surrogate
from headforge.studies.hood.train.networks import Ensemble, as_rows


def export_model(model: StoredModel, folder: Path) -> None:
    if model.kind in ("constant", "draft"):
        raise no_network(model)
    surrogate, rng = Surrogate(model), np.random.default_rng(0)
    side, (lowest, highest) = surrogate.voxels.side, model.fitted["training_range"]
    examples = {
        "numbers": np.linspace(lowest, highest, 5),
        "draft_hic15": rng.uniform(500, 1500, 5),
        "draft_acceleration": rng.uniform(0, 100, (5, CURVE_SAMPLES)),
        "maps": rng.random((5, len(MAP_NAMES), MAP_SIDE, MAP_SIDE)),
        "voxels": np.packbits(rng.random((5, 3, side, side, side)) < 0.1, axis=-1),
    }
    example, trial = np.split(as_rows(model.kind, examples), [2])
    export_network(
        model,
        _InThousands(surrogate.network).eval(),
        folder,
        names=("rows", "hic15_low_high_in_thousands"),
        free_axes=["batch"],
        inputs=(example, trial),
        meaning={"rows": f"headforge.studies.hood.train.networks.as_rows of {', '.join(surrogate.fields)}"},
    )


class _InThousands(torch.nn.Module):
    def __init__(self, network: Ensemble) -> None:
        super().__init__()
        self.network = network

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self.network(rows) / 1000
