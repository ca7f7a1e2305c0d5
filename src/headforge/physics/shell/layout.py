"""From a structure to the arrays that the kernels work on."""

import numpy as np

from headforge.geometry.relief import Relief
from headforge.geometry.structure import Blend, Structure, areas_mm2, bilinear, half_axes, is_triangle
from headforge.kernels.blocks import zero_blocks
from headforge.kernels.lanes import WIDTH
from headforge.kernels.records import RECORD, SECOND
from headforge.physics.shell import sheets as at
from headforge.physics.shell.contact import PENALTY, Interface
from headforge.physics.shell.headform import RADIUS_MM, SKIN_MM, Head, Headform, loss_step
from headforge.physics.shell.inertia import Inertia
from headforge.physics.shell.joints import Joints, Nodes
from headforge.physics.shell.plasticity import moduli_of
from headforge.physics.shell.sheets import Sheets

_SHEAR_FACTOR = 5 / 6
# Of a shell's varying moment in its yield condition: 1 is the mean square, and 3 the value at an end.
_FOLD_WEIGHT = 2  # calibrated, with `fold_give`
_HELD_KG = 1e6  # a held node's mass within a rigid body
_STIFFEST_LINK = 0.5  # in reduced mass / Δt²
_TOUCH_SPACING_MM = 16  # larger shells get points between their nodes for the headform to touch
_TOUCH_RANGE_MM = 400  # from the headform's start


def lay_out_nodes(structure: Structure, inertia: Inertia, origin_mm: np.ndarray) -> Nodes:
    count = len(structure.nodes_mm)
    padded = count + 2 + count % 2  # whole registers, with a spare node for lanes that hold no shell
    moved, steps, forces, mobility = (zero_blocks(padded, RECORD) for _ in range(4))
    held = _held(structure)
    held[count - len(structure.hanging.nodes) :] = True
    for first, free, values in (
        (0, ~held[:, :3], inertia.mass_kg),
        (SECOND, ~held[:, 3:], inertia.rotary_kg_mm2),
    ):
        inverse = np.divide(inertia.step_ms**2, values, out=np.zeros(count), where=values > 0)
        mobility[:count, first : first + 3] = free * inverse[:, None]
    return Nodes((structure.nodes_mm - origin_mm).astype(np.float32), moved, steps, forces, mobility)


def _held(structure: Structure) -> np.ndarray:
    held = structure.fixed.copy()
    held[structure.shells[structure.has_role("rigid")]] = True
    return held


def lay_out_sheets(
    structure: Structure, chosen: np.ndarray, *, fold_give: float
) -> tuple[Sheets, np.ndarray]:
    """Of the `chosen` shells. Also each block's part.

    With `fold_give`, a shell's moments vary along it as its shear forces require, and it bends and yields
    by them too, so that a fold need not wait for a node. 1 is MacNeal's residual flexibility, which is exact
    for a beam; sheet that folds askew gives more. The effect vanishes as shells shrink. Triangles always
    have MacNeal's, as they lock without it.
    """
    groups = [np.flatnonzero(chosen & (structure.part_of == index)) for index in range(len(structure.parts))]
    order = np.concatenate(
        [np.pad(group, (0, -len(group) % WIDTH), "edge") for group in groups if len(group)] or groups
    )
    used = np.diff(order, prepend=-1) != 0  # the rest of a block repeats its last shell, on the spare node
    shells, thickness = structure.shells[order], structure.thickness_mm[order]
    parts = structure.part_of[order[::WIDTH]]
    young, poisson, strength = (
        structure.metal_values(name)[order] for name in ("young_gpa", "poisson", "yield_gpa")
    )
    corners_mm = structure.nodes_mm[shells]
    axes, area = half_axes(corners_mm), areas_mm2(corners_mm)
    half_mm2 = np.square(axes[:2]).sum(2)
    give = (2 + 2 * poisson) / (_SHEAR_FACTOR * young * thickness)  # shear strain, per force per width
    give = give + (fold_give or is_triangle(shells)) * 4 * half_mm2 / (young * thickness**3)
    drill_kn_mm = young * thickness * np.minimum(thickness**2, area / 10) / 12
    registers = {
        0: (4 * axes).transpose(0, 2, 1).reshape(9, len(order)),
        **{start - WIDTH: [strength] for start in range(at.LAYERS + at.LAYER, at.GRIP + 1, at.LAYER)},
        at.THICKNESS: [thickness],
        # The kernel's slips are 16 times over, and its drill 4 times.
        at.GRIP_RATES: [*area / give / (16**2 * half_mm2), drill_kn_mm / 4**2],
        at.LEVERS: bool(fold_give) * _FOLD_WEIGHT * np.square(64 * half_mm2 / (area * thickness**2)),
        at.RATE_FACTOR: [np.ones(len(order))],
    }
    blocks = zero_blocks(len(parts), at.BLOCK)
    for start, rows in registers.items():
        for index, values in enumerate(rows):
            blocks[:, start + index * WIDTH :][:, :WIDTH] = values.reshape(-1, WIDTH)
    corners = np.where(used[:, None], shells, len(structure.nodes_mm)).reshape(-1, WIDTH, 4).swapaxes(1, 2)
    moduli = np.array(
        [moduli_of(part.metal) if part.metal else np.zeros(6) for part in structure.parts], np.float32
    )
    scratch = zero_blocks(at.BATCH, at.SLOT)
    return Sheets(blocks, np.ascontiguousarray(RECORD * corners, np.uint32), moduli[parts], scratch), parts


def lay_out_joints(structure: Structure, inertia: Inertia) -> Joints:
    count, hanging, links = len(structure.nodes_mm), structure.hanging, structure.links
    held = _held(structure)
    mass_kg = np.where(held[:, :3].all(1), _HELD_KG, inertia.mass_kg)
    rotary = np.where(held[:, 3:].all(1), _HELD_KG * 1e4, inertia.rotary_kg_mm2)
    arm_mm2 = np.square(np.diff(structure.nodes_mm[links], axis=1) / 2).sum(2)
    sharing = np.bincount(links.ravel(), minlength=count)[links]
    turning = np.divide(arm_mm2, rotary[links], out=np.zeros(links.shape), where=rotary[links] > 0)
    give = (sharing * (1 / mass_kg[links] + turning)).sum(1)
    members = np.flatnonzero(structure.body_of >= 0)
    members = members[np.argsort(structure.body_of[members], kind="stable")]
    body_starts = np.flatnonzero(np.diff(structure.body_of[members], prepend=-1, append=-1))
    ways = held[members].reshape(-1, 2, 3)
    member, way = np.nonzero((ways & ~ways.all(2, keepdims=True)).reshape(-1, 6))
    return Joints(
        hanging=np.column_stack([np.arange(count - len(hanging.nodes), count), hanging.nodes[:, :2]]).astype(
            np.uint32
        ),
        hanging_share=hanging.weights[:, 1].astype(np.float32),
        links=links.astype(np.uint32),
        link_kn_mm=np.minimum(structure.link_kn_mm, _STIFFEST_LINK / give / inertia.step_ms**2),
        link_forces=np.zeros((len(links), 3)),
        body_starts=body_starts,
        support_starts=np.searchsorted(member, body_starts),
        supported=members[member].astype(np.uint32),
        supports=np.eye(6)[way],
        body_nodes=members.astype(np.uint32),
        body_inertia=np.column_stack([mass_kg[members] + 1e-12, rotary[members] + 1e-9]),
    )


def lay_out_interface(structure: Structure, inertia: Inertia, *, rigid: bool, penalty: float) -> Interface:
    """The sheets' nodes against the rigid parts, or else against the other sheets."""
    count, is_rigid = len(structure.nodes_mm), structure.has_role("rigid")
    triangles, origins = structure.triangles(is_rigid == rigid)
    node_parts, node_skins = np.full(count, -1, np.int32), np.zeros(count)
    node_parts[structure.shells[~is_rigid]] = structure.part_of[~is_rigid, None]
    np.maximum.at(node_skins, structure.shells[~is_rigid], structure.thickness_mm[~is_rigid, None] / 2)
    skins = structure.thickness_mm[origins] / 2
    return Interface(
        triangles=triangles.astype(np.uint32),
        triangle_parts=structure.part_of[origins].astype(np.int32),
        triangle_skins=skins,
        node_parts=node_parts,
        node_skins=node_skins,
        widest_gaps=node_skins + skins.max(initial=0),
        stiffness=np.where(inertia.mass_kg > 0, penalty * inertia.mass_kg / inertia.step_ms**2, np.inf),
        held=np.zeros((count, 3)),
    )


def lay_out_head(structure: Structure, inertia: Inertia, headform: Headform, start_mm: np.ndarray) -> Head:
    """At rest, at the origin. It can touch the outer panel, and whatever that does not cover."""
    corners_mm = structure.nodes_mm[structure.shells]
    beyond_mm = np.maximum(corners_mm.min(1) - start_mm, start_mm - corners_mm.max(1)).clip(0)
    shells = np.flatnonzero(np.linalg.norm(beyond_mm, axis=1) < _TOUCH_RANGE_MM)
    points, area_mm2, origins = _touch_points(structure, shells)
    places_mm = points.of(structure.nodes_mm)
    covered = Relief(structure, "outer").under(places_mm)[0] > places_mm[:, 2] - 1e-3
    kept = np.flatnonzero(structure.has_role("outer")[origins] | ~covered)

    # Shells that meet at a node share one point there.
    at_node = points.weights[kept].max(1) == 1
    node = points.nodes[kept, points.weights[kept].argmax(1)]
    _, first, merged = np.unique(np.where(at_node, node, -1 - kept), return_index=True, return_inverse=True)
    corners = np.where(at_node[:, None], node[:, None], points.nodes[kept])[first]
    weights = np.where(at_node[:, None], [1, 0, 0, 0], points.weights[kept])[first]
    density = structure.metal_values("density_kg_mm3") * structure.thickness_mm
    mass_kg = np.bincount(merged, (area_mm2 * np.where(density > 0, density, 1e-5)[origins])[kept])
    stiffest = PENALTY * mass_kg / inertia.step_ms**2
    skin_mm = np.bincount(merged, area_mm2[kept]) / SKIN_MM
    return Head(
        motion=np.zeros((4, 3)),
        mobility=(inertia.step_ms**2 / headform.mass_kg, inertia.step_ms**2 / headform.inertia_kg_mm2),
        loss_step=loss_step(headform, inertia.step_ms),
        corners=corners.astype(np.uint32),
        weights=weights,
        reaches=RADIUS_MM + structure.thickness_mm[origins[kept[first]]] / 2,
        skin_stiffness=skin_mm * headform.skin_gpa if headform.skin_gpa else stiffest,
        stiffest=stiffest,
        held=np.zeros((len(first), 3)),
    )


def _touch_points(structure: Structure, shells: np.ndarray) -> tuple[Blend, np.ndarray, np.ndarray]:
    """A lattice over each shell, corners included: its points, their areas, and the shell of each."""
    corners_mm = structure.nodes_mm[structure.shells[shells]]
    a, b, h = half_axes(corners_mm)
    cells = np.ceil(2 * np.linalg.norm([a, b], axis=2) / _TOUCH_SPACING_MM).astype(int).clip(1, 200)
    counts = (cells + 1).prod(0)
    own = np.repeat(np.arange(len(shells)), counts)
    lattice = np.array(np.divmod(np.arange(len(own)) - (counts.cumsum() - counts)[own], cells[1, own] + 1))
    shares = lattice / cells[:, own]
    xi, eta = (2 * shares - 1)[..., None] * (1 - 2 / 3 / cells[:, own, None])
    stretch = np.linalg.norm(np.cross(a[own] + eta * h[own], b[own] + xi * h[own]), axis=1)
    area_mm2 = 4 * stretch * (np.where(shares % 1 == 0, 0.5, 1) / cells[:, own]).prod(0)
    return Blend(structure.shells[shells[own]], bilinear(*shares)), area_mm2, shells[own]
