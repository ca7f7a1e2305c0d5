"""Central differences in time, with an audit of the energy."""

import numpy as np

from headforge.compiled import kernel
from headforge.geometry.structure import Structure
from headforge.interrupts import interruptible_runs
from headforge.kernels.blocks import zero_blocks
from headforge.kernels.denormals import flush_denormals, restore_mode
from headforge.kernels.lanes import WIDTH, load, store
from headforge.kernels.triangles import PlanIndex, index_triangles
from headforge.kernels.vectors import put, row
from headforge.physics.shell.contact import PENALTY, Interface, Pairs, add_contact_forces, find_pairs
from headforge.physics.shell.headform import (
    IMPULSE,
    SHIFT,
    TURN,
    Head,
    Headform,
    is_in_reach,
    press_and_move,
)
from headforge.physics.shell.inertia import SAMPLE_MS, find_inertia
from headforge.physics.shell.joints import (
    Joints,
    Nodes,
    add_link_forces,
    carry_hanging_nodes,
    keep_bodies_rigid,
    pass_on_hanging_forces,
)
from headforge.physics.shell.layout import (
    lay_out_head,
    lay_out_interface,
    lay_out_joints,
    lay_out_nodes,
    lay_out_sheets,
)
from headforge.physics.shell.sheets import RATE_FACTOR, Sheets, add_shell_forces
from headforge.physics.shell.survey import step_strains, stored_energy

COURANT = 0.92
STRIDE_SAMPLES = 6  # between two searches for contact; even, as slow shells take two steps at once
STRIDE_MS = STRIDE_SAMPLES * SAMPLE_MS
_FASTEST_CLOSING = 1.6  # of any gap, in the headform's speed: a struck sheet outruns what struck it
_LEAST_SPEED_MM_MS, _RETRY_CLOSING = 9.7, 2.35
_RATE_MEMORY = 0.5  # how much of the strain rate is kept from one stride to the next


class Simulation:
    """A structure, and a headform whose centre starts at `start_mm`."""

    def __init__(
        self,
        structure: Structure,
        headform: Headform,
        start_mm: np.ndarray,
        velocity_mm_ms: np.ndarray,
        *,
        friction: float = 0.3,
        courant: float = COURANT,
        most_added: float = 0.01,
        fold_give: float = 0,
    ) -> None:
        self.structure, self.headform, self._friction = structure, headform, float(friction)
        self.inertia = find_inertia(structure, courant=courant, most_added=most_added, centre_mm=start_mm)
        self.nodes = lay_out_nodes(structure, self.inertia, start_mm)
        quick = ~structure.has_role("rigid") & ~self.inertia.slow
        laid_out = [
            lay_out_sheets(structure, chosen, fold_give=fold_give) for chosen in (quick, self.inertia.slow)
        ]
        self.sheets, block_parts = zip(*laid_out, strict=True)
        self._last_two = zero_blocks(*self.nodes.steps.shape)
        self.head = lay_out_head(structure, self.inertia, headform, start_mm)
        self.head.motion[SHIFT] = velocity_mm_ms * self.inertia.step_ms
        self._joints = lay_out_joints(structure, self.inertia)
        self._work = np.zeros(2)  # plastic, and against contact

        # A free edge can whip faster still. The audit sees that, and a retry looks further.
        speed_mm_ms = max(float(np.linalg.norm(velocity_mm_ms)), _LEAST_SPEED_MM_MS)
        self._closing_mm_ms = _FASTEST_CLOSING * speed_mm_ms * (_RETRY_CLOSING if courant < COURANT else 1)
        # Contact that stiffened as the step shrank would stay just as unstable.
        penalty = PENALTY * min(courant / COURANT, 1) ** 2
        self._interfaces = tuple(
            lay_out_interface(structure, self.inertia, rigid=rigid, penalty=penalty)
            for rigid in (True, False)
        )
        self._reach_mm = self._closing_mm_ms * STRIDE_MS + max(
            one.widest_gaps.max() for one in self._interfaces
        )
        self._rigid_index = self._index(self._interfaces[0], self.nodes.start)
        for interface, pairs in zip(self._interfaces, self._search(self.nodes.start), strict=True):
            _allow_for_first_gaps(interface, pairs)

        laws = [
            (part.metal.rate_per_ms, part.metal.rate_exponent) if part.metal else (0, 1)
            for part in structure.parts
        ]
        self._rate_laws = [np.array(laws, np.float32)[parts].T[..., None] for parts in block_parts]
        self._rates_per_ms = [np.zeros((len(parts), WIDTH), np.float32) for parts in block_parts]

    def advance(self) -> np.ndarray:
        """Go on for STRIDE_MS. Returns the head's mean acceleration in each sample, in mm/ms²."""
        points = self.nodes.start + self.displacement_mm()
        near = np.flatnonzero(is_in_reach(self.head, points, self._closing_mm_ms * STRIDE_MS))
        steps = round(SAMPLE_MS / self.inertia.step_ms)
        contact = (
            self._interfaces,
            self._search(points),
            self._friction,
            self._closing_mm_ms * self.inertia.step_ms,
        )
        state = self.sheets, self.nodes, self._last_two, self._joints, self.head
        impulses = np.zeros((STRIDE_SAMPLES, 3))
        for run in interruptible_runs(STRIDE_SAMPLES * steps, len(self.structure.shells)):
            _advance(*state, near, *contact, steps, run, self._work, impulses)
        for sheets, law, rates_per_ms in zip(self.sheets, self._rate_laws, self._rates_per_ms, strict=True):
            if law[0].any():
                self._harden_by_rate(sheets, rates_per_ms, *law)
        return impulses / (steps * self.headform.mass_kg)

    def displacement_mm(self) -> np.ndarray:
        return self.nodes.moved[: len(self.nodes.start), :3]

    def head_velocity_mm_ms(self) -> np.ndarray:
        return self.head.motion[SHIFT] / self.inertia.step_ms

    def energies_j(self) -> dict[str, float]:
        """Their sum should stay what it was. `contact` is friction, damping and what the skin holds."""
        steps, mobility, joints, head = self.nodes.steps, self.nodes.mobility, self._joints, self.head
        free = mobility > 0
        in_links = np.square(joints.link_forces).sum(1) / np.maximum(joints.link_kn_mm, 1e-30)
        return {
            "headform": float(np.square(head.motion[[SHIFT, TURN]]).sum(1) @ (0.5 / np.array(head.mobility))),
            "kinetic": float(np.sum(np.square(steps[free]) / mobility[free], dtype=float) / 2),
            "elastic": float(sum(map(stored_energy, self.sheets)) + in_links.sum() / 2),
            "plastic": float(self._work[0]),
            "contact": float(self._work[1]),
        }

    def _index(self, interface: Interface, points: np.ndarray) -> PlanIndex:
        return index_triangles(points, interface.triangles, self._reach_mm)

    def _search(self, points: np.ndarray) -> tuple[Pairs, ...]:
        indices = self._rigid_index, self._index(self._interfaces[1], points)
        closing_mm = self._closing_mm_ms * self.inertia.step_ms
        return tuple(
            find_pairs(interface, index, points, self._reach_mm, closing_mm)
            for interface, index in zip(self._interfaces, indices, strict=True)
        )

    def _harden_by_rate(
        self, sheets: Sheets, rates_per_ms: np.ndarray, scale: np.ndarray, exponent: np.ndarray
    ) -> None:
        now = step_strains(sheets, self.nodes.steps) / np.float32(self.inertia.step_ms)
        rates_per_ms += (1 - _RATE_MEMORY) * (now - rates_per_ms)
        gain = (scale > 0) * (rates_per_ms / np.where(scale > 0, scale, 1)) ** (1 / exponent)
        sheets.blocks[:, RATE_FACTOR : RATE_FACTOR + WIDTH] = 1 + gain


def _allow_for_first_gaps(interface: Interface, pairs: Pairs) -> None:
    """Nothing presses at the start. A node that lies in another part, as in a hem, never touches it."""
    gaps = interface.widest_gaps
    interface.node_parts[pairs.nodes[pairs.distances < 0.25 * gaps[pairs.nodes].clip(max=1)]] = -1
    gaps[pairs.nodes] = np.minimum(gaps[pairs.nodes], 0.95 * pairs.distances)


@kernel
def _advance(
    sheets: tuple[Sheets, Sheets],
    nodes: Nodes,
    last_two: np.ndarray,
    joints: Joints,
    head: Head,
    near: np.ndarray,
    interfaces: tuple[Interface, Interface],
    pairs: tuple[Pairs, Pairs],
    friction: float,
    closing: float,
    steps_per_sample: int,
    run: tuple[int, int],
    work: np.ndarray,
    impulses: np.ndarray,
) -> None:
    _, moved, steps, forces, mobility = nodes
    mode = flush_denormals()
    for step in range(run[0], run[1]):
        if step % steps_per_sample == 0:
            put(head.motion, IMPULSE, (0.0, 0.0, 0.0))
        if step % 2 == 0:
            work[0] += add_shell_forces(sheets[1], last_two, forces)
            for at in range(0, steps.size, WIDTH):
                store(forces, at, 2 * load(forces, at))
        work[0] += add_shell_forces(sheets[0], steps, forces)
        work[1] += press_and_move(head, near, nodes, friction)
        for side in range(2):
            work[1] += add_contact_forces(interfaces[side], pairs[side], nodes, step, friction, closing)
        add_link_forces(joints, nodes)
        pass_on_hanging_forces(joints, forces)
        for at in range(0, steps.size, WIDTH):
            store(steps, at, load(steps, at) + load(mobility, at) * load(forces, at))
            store(forces, at, 0.0)
        keep_bodies_rigid(joints, nodes)
        carry_hanging_nodes(joints, steps)
        for at in range(0, steps.size, WIDTH):
            store(moved, at, load(moved, at) + load(steps, at))
            store(last_two, at, step % 2 * load(last_two, at) + load(steps, at))
        put(impulses, step // steps_per_sample, row(head.motion, IMPULSE))
    restore_mode(mode)
