"""The headform: a rigid sphere, under a skin that presses on each point of the sheet by its depth there."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headforge.compiled import kernel
from headforge.kernels.vectors import add, add_scaled, add_to, cross, dot, put, row, scale, subtract
from headforge.physics.friction import contact_force
from headforge.physics.shell.contact import DAMPING
from headforge.physics.shell.joints import Nodes, position

RADIUS_MM = 82.5
SKIN_MM = 14.0
_SKIN_LOSS = 0.3  # the share by which it presses harder on the way in, and less on the way out
_LOSS_SPEED_MM_MS = 0.5  # below which that share fades
_SKIN_SHEAR = 1 / 3  # of rubber's stiffness
CENTRE, SHIFT, TURN, IMPULSE = range(4)  # the rows of `Head.motion`


@dataclass(frozen=True, kw_only=True)
class Headform:
    mass_kg: float
    inertia_kg_mm2: float
    angle_deg: float  # of its flight, to the ground
    skin_gpa: float | None  # pressure = this × d / (SKIN_MM − d) at a depth d. None is no skin.


# One skin is calibrated to both corridors of UN R127's drop from 376 mm:
# 245 to 300 g for the child, and 225 to 275 g for the adult.
HEADFORMS = {
    "child": Headform(mass_kg=3.5, inertia_kg_mm2=10_000, angle_deg=50, skin_gpa=0.02),
    "adult": Headform(mass_kg=4.5, inertia_kg_mm2=11_500, angle_deg=65, skin_gpa=0.02),
    "rigid": Headform(mass_kg=3.5, inertia_kg_mm2=0.4 * 3.5 * RADIUS_MM**2, angle_deg=50, skin_gpa=None),
}


class Head(NamedTuple):
    motion: np.ndarray  # (4, 3). The shift and turn are the last step's; the impulse is a sum of forces.
    mobility: tuple[float, float]  # Δt² over its mass, and over its inertia
    loss_step: float  # _LOSS_SPEED × Δt, or 0 without a skin
    corners: np.ndarray  # (point, 4): the points of the structure that it can touch
    weights: np.ndarray  # (point, 4)
    reaches: np.ndarray  # from its centre, at first touch
    skin_stiffness: np.ndarray
    stiffest: np.ndarray  # that the time step bears
    held: np.ndarray  # (point, 3): the force on each


def loss_step(headform: Headform, step_ms: float) -> float:
    return _LOSS_SPEED_MM_MS * step_ms if headform.skin_gpa else 0.0


@kernel
def is_in_reach(head: Head, points: np.ndarray, margin: float) -> np.ndarray:
    near = np.empty(len(head.corners), np.bool_)
    for point in range(len(near)):
        offset = scale(-1.0, row(head.motion, CENTRE))
        for corner in range(4):
            offset = add_scaled(offset, head.weights[point, corner], row(points, head.corners[point, corner]))
        near[point] = dot(offset, offset) < (head.reaches[point] + margin) ** 2
    return near


@kernel
def press_and_move(head: Head, near: np.ndarray, nodes: Nodes, friction: float) -> float:
    """Add the head's forces on the `near` points, and move it a step. Returns the work done against them."""
    start, moved, steps, forces, _ = nodes
    motion, corners, weights, held = head.motion, head.corners, head.weights, head.held
    centre, shift, turn = row(motion, CENTRE), row(motion, SHIFT), row(motion, TURN)
    pushed, twisted, work = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0
    for point in near:
        count = 1 if weights[point, 0] == 1 else 4
        arm = scale(-1.0, centre)
        for corner in range(count):
            arm = add_scaled(arm, weights[point, corner], position(start, moved, corners[point, corner]))
        before, force = row(held, point), (0.0, 0.0, 0.0)
        if dot(arm, arm) >= head.reaches[point] ** 2 and dot(before, before) == 0:
            continue
        distance, slide = math.sqrt(dot(arm, arm)), subtract(cross(arm, turn), shift)
        for corner in range(count):
            slide = add_scaled(slide, weights[point, corner], row(steps, corners[point, corner]))
        depth = head.reaches[point] - distance
        normal = scale(1 / distance, arm)
        stiffest = head.stiffest[point]
        if depth > 0:
            sinking = -dot(slide, normal)
            stiffness = min(head.skin_stiffness[point] / max(1 - depth / SKIN_MM, 0.02), stiffest)
            loss = DAMPING * stiffest
            if head.loss_step:
                loss = min(loss, _SKIN_LOSS * stiffness * depth / max(abs(sinking), head.loss_step))
            pressing = max(stiffness * depth + loss * sinking, 0.0)
            gripping = _SKIN_SHEAR * stiffness if head.loss_step else stiffness
            force = contact_force(before, normal, pressing, gripping, friction, slide)
            for corner in range(count):
                add_to(forces, corners[point, corner], weights[point, corner], force)
            pushed, twisted = subtract(pushed, force), subtract(twisted, cross(arm, force))
        work -= 0.5 * dot(add(force, before), slide)
        put(held, point, force)
    add_to(motion, IMPULSE, 1.0, pushed)
    add_to(motion, SHIFT, head.mobility[0], pushed)
    add_to(motion, TURN, head.mobility[1], twisted)
    add_to(motion, CENTRE, 1.0, row(motion, SHIFT))
    return work
