"""Each kind of stored model as a function from a rotation to the basis's coefficients."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import torch

from headforge.learning.devices import CPU, full_precision
from headforge.learning.networks import NetworkPlacement, in_batches, load_weights
from headforge.learning.stored import StoredModel
from headforge.studies.brain.basis import Basis
from headforge.studies.brain.grid import BrainGrid
from headforge.studies.brain.kinematics import (
    MIRRORED_SPIN,
    onset_of,
    peak_speed,
    points_backwards,
    shifted,
    spin_up,
)
from headforge.studies.brain.train.modal_net import ModalNet
from headforge.studies.brain.train.paper_networks import (
    FLOPS_PER_FRAME,
    INPUT_FRAMES,
    TASKS,
    WINDOW,
    TaskNetworks,
    paper_input,
)

_RANGE_MARGIN = 1.05


class Surrogate(ABC):
    network: torch.nn.Module
    device = CPU  # where the network is

    def __init__(self, model: StoredModel) -> None:
        self.model, self.arrays = model, model.arrays()
        self.grid = BrainGrid.from_arrays(self.arrays)

    @cached_property
    def basis(self) -> Basis:
        return Basis.from_arrays(self.arrays)

    @abstractmethod
    def coefficients(self, spin_rad_s: np.ndarray) -> np.ndarray:
        """(frame, mode), for an impact timed as in training. It is zero outside `frames`."""

    def frames(self, count: int) -> range:
        """Those of `count` frames that the model predicts."""
        return range(count)

    def for_recording(self, spin_rad_s: np.ndarray) -> np.ndarray | str:
        """The coefficients of an impact with any timing, or else why it is out of range."""
        coefficients = self.coefficients(spin_rad_s)
        return self.why_out_of_range(spin_rad_s, coefficients) or coefficients

    def why_out_of_range(self, spin_rad_s: np.ndarray, coefficients: np.ndarray) -> str | None:
        """The last check catches a rotation that is mild at each instant, but builds up."""
        limits = self.model.fitted["training_range"]
        measured = (
            ("peak_rad_s", "speed", "rad/s", peak_speed(spin_rad_s)),
            ("peak_rad_s2", "acceleration", "rad/s²", peak_speed(spin_up(spin_rad_s))),
            ("strain_norm", "deformation", "RMS", peak_speed(coefficients)),
        )
        for key, name, unit, value in measured:
            if not value <= _RANGE_MARGIN * limits[key]:
                return f"its {name} of {value:.3g} {unit} is beyond the {limits[key]:.3g} seen in training"
        return None


class ModalSurrogate(Surrogate):
    network: ModalNet

    def __init__(self, model: StoredModel) -> None:
        super().__init__(model)
        self.network = ModalNet(
            model.recipe["oscillators"], model.recipe["width"], self.basis.parity, self.grid.symmetric
        )
        load_weights(self.network, self.arrays)
        # Each frame is a few small products that wait for the frame before, which a GPU does not speed up.
        self.device = NetworkPlacement(self.network).device_for(flops=0)

    def coefficients(self, spin_rad_s: np.ndarray) -> np.ndarray:
        return in_batches(self.network, np.ascontiguousarray(spin_rad_s[None]), 1, self.device)[0]


class PaperSurrogate(Surrogate):
    network: TaskNetworks

    def __init__(self, model: StoredModel, impacts: int = 1) -> None:
        super().__init__(model)
        self.network = TaskNetworks(model.kind, model.recipe["strategy"], len(self.basis.modes))
        load_weights(self.network, self.arrays)
        # Threads share a surrogate, so its network moves now or never.
        flops = impacts * len(WINDOW) * FLOPS_PER_FRAME[model.kind]
        self.device = NetworkPlacement(self.network).device_for(flops)

    def frames(self, count: int) -> range:
        return range(WINDOW.start, min(WINDOW.stop, count))

    @torch.inference_mode()
    def coefficients(self, spin_rad_s: np.ndarray) -> np.ndarray:
        spin = np.pad(spin_rad_s, ((0, INPUT_FRAMES), (0, 0)), "edge")[:INPUT_FRAMES]
        mirror = self.model.fitted["mirrored"] and points_backwards(spin)
        spins = torch.tensor(spin * MIRRORED_SPIN if mirror else spin).float().expand(len(WINDOW), -1, -1)
        by_task = paper_input(spins, torch.tensor(WINDOW[::-1])).to(self.device).chunk(TASKS)
        with full_precision(self.device):
            outputs = torch.cat([self.network.for_task(task)(inputs) for task, inputs in enumerate(by_task)])
        coefficients = np.zeros((max(len(spin_rad_s), INPUT_FRAMES), len(self.basis.modes)), np.float32)
        coefficients[WINDOW[::-1]] = self.model.fitted["output_scale"] * outputs.cpu().numpy()
        return coefficients[: len(spin_rad_s)] * (self.basis.parity if mirror else 1)

    def for_recording(self, spin_rad_s: np.ndarray) -> np.ndarray | str:
        """As in the paper, the impact is shifted to start at 31 ms."""
        onset = onset_of(spin_rad_s)
        if len(spin_rad_s) - onset > len(WINDOW):
            return f"it lasts {len(spin_rad_s) - onset} ms, and {self.model.kind} predicts {len(WINDOW)}"
        answer = super().for_recording(shifted(spin_rad_s, WINDOW.start, INPUT_FRAMES))
        if isinstance(answer, str):
            return answer
        return np.pad(answer[WINDOW.start :], ((onset, 0), (0, 0)))[: len(spin_rad_s)]


class ZeroSurrogate(Surrogate):
    """The brain never deforms."""

    @cached_property
    def basis(self) -> Basis:
        return Basis.empty(self.grid)

    def coefficients(self, spin_rad_s: np.ndarray) -> np.ndarray:
        return np.zeros((len(spin_rad_s), 0), np.float32)


def load_surrogate(model: StoredModel, impacts: int = 1) -> Surrogate:
    """A stored brain model, ready to predict.

    Parameters
    ----------
    model
        Of any kind.
    impacts
        How many impacts it will be given, which decides whether a GPU is worth starting.
    """
    if model.kind == "modal":
        return ModalSurrogate(model)
    if model.kind == "zero":
        return ZeroSurrogate(model)
    return PaperSurrogate(model, impacts)
