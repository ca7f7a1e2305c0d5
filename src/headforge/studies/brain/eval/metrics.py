"""Scoring surrogates against displacements that were never compressed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.jobs.threads import map_threads
from headforge.measures.strain import percentile_95, principal_strain
from headforge.progress import progress
from headforge.studies.brain.grid import BrainGrid
from headforge.studies.brain.predict.surrogates import Surrogate
from headforge.studies.brain.synth.head import HeadModel
from headforge.studies.brain.synth.simulate import solve

Truth = Callable[[int], np.ndarray]  # from a sample to its (frame, 3, node) displacements


@dataclass(frozen=True)
class Comparison:
    """One impact, over the frames that the model predicts. Each array has a value a frame."""

    sample: int
    frames: range
    mps_mse: np.ndarray
    mps_mean: np.ndarray  # of the truth, as is the next
    mps_variance: np.ndarray
    displacement_mse_mm2: np.ndarray
    peak_mse: float
    mps95: tuple[float, float]  # true, then predicted
    out_of_range: bool


def truth_of(dataset: Dataset) -> Truth:
    """Simulated impacts are solved again, which is cheaper than to store them."""
    head = dataset.common("head")
    if "solid" not in head:
        return lambda sample: dataset.read("displacement", sample, sample + 1)[0]
    solver = HeadModel.from_arrays(head).solver()
    return lambda sample: solve(solver, spin_of(dataset, sample), f"Impact {sample}")


def spin_of(dataset: Dataset, sample: int) -> np.ndarray:
    return dataset.read("angular_velocity", sample, sample + 1)[0]


def compare(
    surrogates: dict[str, Surrogate], dataset: Dataset, truth: Truth, samples: np.ndarray
) -> dict[str, list[Comparison]]:
    """No impact goes to the solver in a model's place."""
    grid = BrainGrid.from_arrays(dataset.common("head"))
    for surrogate in surrogates.values():
        if not surrogate.grid.is_like(grid):
            raise InputError(
                f"{surrogate.model.folder} is for another brain than {dataset.path}. Train with --from."
            )

    def compare_all(sample: int) -> list[Comparison]:
        spin, true_mm = spin_of(dataset, sample), truth(sample)
        true_mps = principal_strain(grid.mesh, true_mm)
        return [compare_one(surrogate, sample, spin, true_mm, true_mps) for surrogate in surrogates.values()]

    by_impact = progress(map_threads(compare_all, samples.tolist()), "Scoring impacts", len(samples))
    return dict(zip(surrogates, map(list, zip(*by_impact, strict=True)), strict=True))


def compare_one(
    surrogate: Surrogate, sample: int, spin_rad_s: np.ndarray, true_mm: np.ndarray, true_mps: np.ndarray
) -> Comparison:
    frames, coefficients = surrogate.frames(len(spin_rad_s)), surrogate.coefficients(spin_rad_s)
    covered = slice(frames.start, frames.stop)
    own_mm, true_mps = surrogate.basis.expand(coefficients[covered]), true_mps[covered]
    own_mps = principal_strain(surrogate.grid.mesh, own_mm)
    own_peak, true_peak, mean = own_mps.max(0), true_mps.max(0), true_mps.mean(1).astype(float)
    own_mm -= true_mm[covered]
    own_mps -= true_mps
    return Comparison(
        sample,
        frames,
        _mean_square(own_mps),
        mean,
        np.maximum(_mean_square(true_mps) - mean**2, 0),
        3 * _mean_square(own_mm.reshape(len(frames), -1)),
        float(np.square(own_peak - true_peak).mean()),
        (percentile_95(true_peak), percentile_95(own_peak)),
        surrogate.why_out_of_range(spin_rad_s, coefficients) is not None,
    )


def by_frame(comparisons: Sequence[Comparison]) -> dict[str, np.ndarray]:
    """`mps_rmse` and `mps_r2` pool all impacts' voxels. The paper's average each impact's own figure."""
    mse, mean, variance, displacement = (
        np.array([getattr(one, name) for one in comparisons])
        for name in ("mps_mse", "mps_mean", "mps_variance", "displacement_mse_mm2")
    )
    strained = variance > 1e-12
    return {
        "mps_rmse": np.sqrt(mse.mean(0)),
        "mps_r2": 1 - mse.mean(0) / (variance.mean(0) + mean.var(0) + 1e-12),
        "paper_mps_rmse": np.sqrt(mse).mean(0),
        "paper_mps_r2": 1 - (strained * mse / (variance + 1e-12)).sum(0) / np.maximum(strained.sum(0), 1),
        "displacement_rmse_mm": np.sqrt(displacement.mean(0)),
    }


def score(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """Each RMSE over time is that of its own worst frame, and each R² is taken in its RMSE's."""
    curves, frames = by_frame(comparisons), comparisons[0].frames
    worst = {key: int(curves[key.replace("r2", "rmse")].argmax()) for key in curves}
    return {
        **{key: float(curve[worst[key]]) for key, curve in curves.items()},
        "peak_mps_rmse": float(np.sqrt(np.mean([one.peak_mse for one in comparisons]))),
        "mps95_rmse": float(np.sqrt(np.square(np.diff([one.mps95 for one in comparisons])).mean())),
        "out_of_range_share": float(np.mean([one.out_of_range for one in comparisons])),
        "worst_frame_ms": frames[worst["mps_rmse"]],
        "frames_ms": [frames[0], frames[-1]],
        "impacts": len(comparisons),
    }


def _mean_square(values: np.ndarray) -> np.ndarray:
    return np.array([row @ row for row in values], float) / values.shape[1]
