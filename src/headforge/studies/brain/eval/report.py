"""The brain study's HTML report."""

from pathlib import Path

import numpy as np
import torch

from headforge.datasets.dataset import Dataset
from headforge.learning.report import (
    TRUST,
    cross_validation_sections,
    learning_sections,
    results_table,
)
from headforge.learning.scores import OWN, Scores
from headforge.measures.strain import STRAIN_MEASURE, principal_strain
from headforge.reports.page import Section, write_page
from headforge.reports.plots import agreement, heat_rows, line_panels
from headforge.reports.slices import slice_rows
from headforge.studies.brain.eval.metrics import Comparison, Truth, by_frame, spin_of
from headforge.studies.brain.predict.report import LIMITS
from headforge.studies.brain.predict.surrogates import PaperSurrogate, Surrogate
from headforge.studies.brain.train.paper_networks import INPUT_FRAMES, Tnn, paper_input, task_of

_MEANINGS = {
    "modal": "coupled oscillators",
    "tnn": "the paper's transformer",
    "cnn": "the paper's CNN",
    "zero": "predicts no strain",
}
_COLUMNS = {
    "frames_ms": ("ms", "d"),
    "mps_rmse": ("MPS RMSE", ".4f"),
    "mps_r2": ("R²", ".4f"),
    "paper_mps_rmse": ("RMSE, as in the paper", ".4f"),
    "displacement_rmse_mm": ("displacement RMSE (mm)", ".4f"),
    "mps95_rmse": ("MPS95 RMSE", ".4f"),
    "out_of_range_share": TRUST["out_of_range_share"],
}
_ATTENDED_MS = (41, 51, 61, 71)


def write_report(
    path: Path,
    scores: Scores,
    truth: Truth,
    surrogates: dict[str, Surrogate],
    comparisons: dict[str, list[Comparison]],
) -> None:
    titles = scores.titles
    pairs = {titles[name]: [one.mps95 for one in comparisons[name]] for name in titles if name != "zero"}
    sections = [
        Section("Results", _caveats(scores), tables=[results_table(scores, _MEANINGS, _COLUMNS)]),
        *cross_validation_sections(scores, _COLUMNS, "On the sources that each fold held out."),
        Section("Errors over time", pngs=[line_panels(_curves(titles, comparisons), "ms", log=True)]),
        Section("MPS95 of each impact", pngs=[agreement(pairs, "MPS95")]),
        _example(surrogates[OWN], scores.dataset, truth, comparisons[OWN]),
        *(_attention(titles[name], one) for name, one in surrogates.items() if one.model.kind == "tnn"),
        *learning_sections(scores, "For tnn and cnn, the six tasks follow one another."),
    ]
    write_page(path, "Brain deformation", sections)


def _caveats(scores: Scores) -> list[str]:
    dataset, split = scores.dataset, scores.split
    samples, description = dataset.samples(split), dataset.description
    compression = np.sqrt(np.square(dataset.take("compression_mps_rmse", samples)).mean())
    simulated = "imported" not in description.recipe
    lines = [
        f"{len(samples)} impacts of the {split} split, scored against uncompressed "
        f"{'solver output' if simulated else 'imported displacements'}, with the solver fallback off. "
        f"MPS is the {STRAIN_MEASURE}. Errors over time are those of the worst frame.",
        f"The modes alone cost an MPS RMSE of {compression:.4f}, in each impact's most strained frame.",
        "The paper's figures are for its own head model and impacts, and do not compare with these.",
    ]
    return lines + scores.leaks("sources") + [LIMITS] * simulated


def _curves(
    titles: dict[str, str], comparisons: dict[str, list[Comparison]]
) -> dict[str, dict[str, np.ndarray]]:
    panels: dict[str, dict[str, np.ndarray]] = {"MPS RMSE": {}, "displacement RMSE (mm)": {}}
    for name, each in comparisons.items():
        curves = by_frame(each)
        for key in ("mps_rmse", "displacement_rmse_mm"):
            moving = np.where(curves[key] > 1e-5, curves[key], np.nan)
            panels[_COLUMNS[key][0]][titles[name]] = np.r_[np.full(each[0].frames.start, np.nan), moving]
    return panels


def _example(surrogate: Surrogate, dataset: Dataset, truth: Truth, comparisons: list[Comparison]) -> Section:
    chosen = sorted(comparisons, key=lambda one: one.peak_mse)[len(comparisons) // 2]
    mesh, covered = surrogate.grid.mesh, slice(chosen.frames.start, chosen.frames.stop)
    true = principal_strain(mesh, truth(chosen.sample)[covered]).max(0)
    own = surrogate.basis.strain(surrogate.coefficients(spin_of(dataset, chosen.sample))[covered]).max(0)
    maps = {"true": true, "predicted": own, "10 × error": 10 * np.abs(own - true)}
    volumes = {name: mesh.volume(values, outside=np.nan) for name, values in maps.items()}
    picture = slice_rows(volumes, mesh.affine(), max(1.25 * chosen.mps95[0], 1e-3), "peak MPS")
    return Section("Peak strain", [f"Impact {chosen.sample}, which has the median error."], [picture])


@torch.inference_mode()
def _attention(title: str, surrogate: Surrogate) -> Section:
    """For the paper's impact: a 10 ms triangle of axial acceleration, 4,500 rad/s² high."""
    spin = np.zeros((1, INPUT_FRAMES, 3), np.float32)
    spin[0, :, 2] = np.cumsum(np.interp(np.arange(INPUT_FRAMES) - 0.5, [31, 36, 41], [0, 4.5, 0]))
    assert isinstance(surrogate, PaperSurrogate)
    maps = {}
    for frame in torch.tensor(_ATTENDED_MS)[:, None]:
        network = surrogate.network.for_task(int(task_of(frame)))
        assert isinstance(network, Tnn)
        inputs = paper_input(torch.from_numpy(spin), frame).to(surrogate.device)
        maps[f"at {int(frame)} ms"] = network.attention(inputs)[0].cpu().numpy()
    about = "The second layer's weights on the inputs, for a 10 ms axial pulse that starts at 31 ms."
    return Section(
        f"Attention of {title}", [about], [heat_rows(maps, ["ωx", "ωy", "ωz", "αx", "αy", "αz"], "ms")]
    )
