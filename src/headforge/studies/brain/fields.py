"""What a brain dataset holds."""

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.datasets.description import FieldInfo
from headforge.errors import InputError

IMPACT_FIELDS = {
    "angular_velocity": FieldInfo(unit="rad/s", axes=["frame (1 ms)", "x forward, y left, z up"]),
    "coefficients": FieldInfo(unit="1", axes=["frame (1 ms)", "mode"]),
    "mps95": FieldInfo(unit="1", axes=[]),
    "compression_mps_rmse": FieldInfo(unit="1", axes=[]),
}
RAW_FIELDS = {"displacement": FieldInfo(unit="mm", axes=["frame (1 ms)", "x, y, z", "node"])}
GRID_FIELDS = {
    "regions": FieldInfo(unit="region number; 0 is no brain", axes=["x", "y", "z"]),
    "affine": FieldInfo(unit="mm, from a node's index", axes=["row", "column"]),
    "symmetric": FieldInfo(unit="bool", axes=["one"]),
}
BODY_FIELDS = {
    "solid": FieldInfo(unit="bool", axes=["x", "y", "z"]),
    "materials": FieldInfo(
        unit="Pa, Pa, Pa, Pa, kg/m³, 1", axes=["μ, μᵥ, β, K, density, hourglass", "element of solid"]
    ),
    "free": FieldInfo(unit="bool", axes=["x, y, z", "node of solid"]),
    "springs": FieldInfo(unit="index, index, index, N/m", axes=["axis, node, node, rate", "spring"]),
    "stepping": FieldInfo(unit="s, bool, 1", axes=["relaxation time, balanced, Courant number"]),
}
BASIS_FIELDS = {
    "modes": FieldInfo(unit="mm", axes=["mode", "x, y, z of each node (with y ≥ 0, if symmetric)"]),
    "parity": FieldInfo(unit="1", axes=["mode"]),
}


def samples_of(dataset: Dataset, split: str) -> np.ndarray:
    if dataset.description.study != "brain":
        raise InputError(f"{dataset.path} is a {dataset.description.study} dataset, not a brain one.")
    return np.concatenate([np.arange(*span) for _, span in dataset.spans(split)])


def read_samples(dataset: Dataset, field: str, samples: np.ndarray) -> np.ndarray:
    """Into one array, a run of consecutive samples at a time."""
    first = dataset.read(field, 0, 1)
    values = np.empty((len(samples), *first.shape[1:]), first.dtype)
    ends = np.flatnonzero((np.diff(samples, append=-1) != 1) | (samples % 64 == 63)) + 1
    for start, stop in zip([0, *ends[:-1]], ends, strict=True):
        values[start:stop] = dataset.read(field, samples[start], samples[stop - 1] + 1)
    return values
