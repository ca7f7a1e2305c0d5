"""What joins nodes besides shells: hanging nodes, springs and rigid bodies."""

from typing import NamedTuple

import numpy as np

from headforge.compiled import inlined
from headforge.kernels.records import RECORD, SECOND
from headforge.kernels.tensors import apply, cofactor
from headforge.kernels.vectors import Vector, add, add_scaled, add_to, cross, dot, put, row, scale, subtract

_SUPPORT_SWEEPS = 3


class Nodes(NamedTuple):
    """All but `start` are records of a shift and a turn."""

    start: np.ndarray  # (node, 3)
    moved: np.ndarray  # since the start
    steps: np.ndarray  # in the last step: velocity × Δt
    forces: np.ndarray
    mobility: np.ndarray  # Δt² / inertia, and 0 where held


class Joints(NamedTuple):
    hanging: np.ndarray  # (hanging node, 3): itself, and the two that it lies between
    hanging_share: np.ndarray  # of the second of those
    links: np.ndarray  # (link, 2)
    link_kn_mm: np.ndarray
    link_forces: np.ndarray  # (link, 3), on its first node
    body_starts: np.ndarray  # into `body_nodes`
    body_nodes: np.ndarray
    body_inertia: np.ndarray  # (body node, 2): mass and rotary inertia
    support_starts: np.ndarray  # of each body's, in the next two
    supported: np.ndarray  # a body's node that is held in some ways only
    supports: np.ndarray  # (support, 6): the one shift or turn that it holds


@inlined
def position(start: np.ndarray, moved: np.ndarray, node: int) -> Vector:
    return add(row(start, node), row(moved, node))


@inlined
def turn_of(records: np.ndarray, node: int) -> Vector:
    return float(records[node, SECOND]), float(records[node, SECOND + 1]), float(records[node, SECOND + 2])


@inlined
def pass_on_hanging_forces(joints: Joints, forces: np.ndarray) -> None:
    hanging, shares = joints.hanging, joints.hanging_share
    for index in range(len(hanging)):
        node, one, other, share = hanging[index, 0], hanging[index, 1], hanging[index, 2], shares[index]
        for axis in range(RECORD):
            passed = share * forces[node, axis]
            forces[one, axis] += forces[node, axis] - passed
            forces[other, axis] += passed


@inlined
def carry_hanging_nodes(joints: Joints, steps: np.ndarray) -> None:
    hanging, shares = joints.hanging, joints.hanging_share
    for index in range(len(hanging)):
        node, one, other, share = hanging[index, 0], hanging[index, 1], hanging[index, 2], shares[index]
        for axis in range(RECORD):
            steps[node, axis] = steps[one, axis] + share * (steps[other, axis] - steps[one, axis])


@inlined
def add_link_forces(joints: Joints, nodes: Nodes) -> None:
    """Each spring sits halfway between its nodes, on an arm from each, so that turning both loads nothing."""
    start, moved, steps, forces, _ = nodes
    links, rates, held = joints.links, joints.link_kn_mm, joints.link_forces
    for link in range(len(links)):
        one, other = links[link, 0], links[link, 1]
        arm = scale(0.5, subtract(position(start, moved, other), position(start, moved, one)))
        swing = cross(add(turn_of(steps, one), turn_of(steps, other)), arm)
        force = add_scaled(
            row(held, link), rates[link], subtract(subtract(row(steps, other), row(steps, one)), swing)
        )
        put(held, link, force)
        add_to(forces, one, 1.0, force)
        add_to(forces, other, -1.0, force)
        moment = cross(arm, force)
        add_to(forces, one, 1.0, moment, SECOND)
        add_to(forces, other, 1.0, moment, SECOND)


@inlined
def keep_bodies_rigid(joints: Joints, nodes: Nodes) -> None:
    """Give each body's nodes the rigid motion that has their momentum and angular momentum."""
    start, moved, steps, _, _ = nodes
    starts, members, inertia = joints.body_starts, joints.body_nodes, joints.body_inertia
    support_starts, supported, supports = joints.support_starts, joints.supported, joints.supports
    for body in range(len(starts) - 1):
        own = range(starts[body], starts[body + 1])
        mass, centre, shift = 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
        for index in own:
            mass += inertia[index, 0]
            centre = add_scaled(centre, inertia[index, 0], position(start, moved, members[index]))
            shift = add_scaled(shift, inertia[index, 0], row(steps, members[index]))
        centre, shift = scale(1 / mass, centre), scale(1 / mass, shift)
        momentum = about_x = about_y = about_z = (0.0, 0.0, 0.0)
        for index in own:
            node, weight, rotary = members[index], inertia[index, 0], inertia[index, 1]
            arm = subtract(position(start, moved, node), centre)
            momentum = add_scaled(momentum, weight, cross(arm, row(steps, node)))
            momentum = add_scaled(momentum, rotary, turn_of(steps, node))
            diagonal = rotary + weight * dot(arm, arm)
            about_x = add_scaled(add(about_x, (diagonal, 0.0, 0.0)), -weight * arm[0], arm)
            about_y = add_scaled(add(about_y, (0.0, diagonal, 0.0)), -weight * arm[1], arm)
            about_z = add_scaled(add(about_z, (0.0, 0.0, diagonal)), -weight * arm[2], arm)
        minors = cofactor((about_x, about_y, about_z))
        size = 1 / dot(about_x, minors[0])
        inverse = scale(size, minors[0]), scale(size, minors[1]), scale(size, minors[2])
        turn = apply(inverse, momentum)
        for _ in range(_SUPPORT_SWEEPS):  # an impulse against each way in which a node is held
            for support in range(support_starts[body], support_starts[body + 1]):
                force = row(supports, support)
                moment = (supports[support, 3], supports[support, 4], supports[support, 5])
                moment = add(
                    moment, cross(subtract(position(start, moved, supported[support]), centre), force)
                )
                turning = apply(inverse, moment)
                impulse = -(dot(force, shift) + dot(moment, turn)) / (
                    dot(force, force) / mass + dot(moment, turning)
                )
                shift, turn = add_scaled(shift, impulse / mass, force), add_scaled(turn, impulse, turning)
        for index in own:
            swing = cross(turn, subtract(position(start, moved, members[index]), centre))
            put(steps, members[index], add_scaled(add(shift, swing), 0.5, cross(turn, swing)))
            put(steps, members[index], turn, SECOND)
