"""Sheet-metal parts, how they are joined and where they are held. Units are mm, ms, kg, kN and GPa."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

# `body` is sheet that is not the hood's own, such as a fender. `rigid` parts do not move.
Role = Literal["outer", "inner", "body", "rigid"]


@dataclass(frozen=True, kw_only=True)
class Metal:
    """The yield stress σ rises with plastic strain at max(H₀ − c (σ − σ₀), H∞): Voce's law, then a line.

    At a strain rate ε̇ it is 1 + (ε̇/C)^(1/p) times that (Cowper and Symonds).
    """

    density_kg_mm3: float
    young_gpa: float
    poisson: float
    yield_gpa: float  # σ₀
    hardening_gpa: float = 0.0  # H∞
    first_hardening_gpa: float = 0.0  # H₀
    saturation: float = 0.0  # c
    rate_per_ms: float = 0.0  # C; 0 is no rate effect
    rate_exponent: float = 1.0  # p

    def yield_curve_gpa(self, plastic_strains: np.ndarray) -> np.ndarray:
        first, last, saturation = self.first_hardening_gpa, self.hardening_gpa, self.saturation
        if first <= last or not saturation:
            return self.yield_gpa + max(first, last) * plastic_strains
        bend = np.minimum(plastic_strains, np.log(first / max(last, 1e-30)) / saturation)
        return (
            self.yield_gpa
            - first / saturation * np.expm1(-saturation * bend)
            + last * (plastic_strains - bend)
        )

    @property
    def wave_mm_ms(self) -> float:
        """The speed of sound in a sheet."""
        return (self.young_gpa / self.density_kg_mm3 / (1 - self.poisson**2)) ** 0.5


@dataclass(frozen=True)
class Part:
    name: str
    role: Role
    metal: Metal | None = None  # a rigid part has none


@dataclass(frozen=True)
class Blend:
    """Points that each lie at a weighted mean of four nodes."""

    nodes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), int))
    weights: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))

    def of(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("pn,pn...->p...", self.weights, values[self.nodes])


@dataclass(frozen=True, kw_only=True)
class Structure:
    nodes_mm: np.ndarray  # (node, 3): x rearward, z up
    shells: np.ndarray  # (shell, 4); a triangle repeats its third node
    thickness_mm: np.ndarray  # (shell,)
    part_of: np.ndarray  # (shell,)
    parts: list[Part]
    fixed: np.ndarray  # (node, 6): which shifts and turns are held
    body_of: np.ndarray  # (node,): nodes of one number move as a rigid body; −1 is none
    point_mass_kg: np.ndarray  # (node,)
    links: np.ndarray  # (link, 2): nodes joined by a spring that is as stiff in every direction
    link_kn_mm: np.ndarray  # (link,)
    hanging: Blend = field(default_factory=Blend)  # the last nodes, which follow a coarser neighbour's edge

    def has_role(self, *roles: Role) -> np.ndarray:
        """Of each shell."""
        return np.array([part.role in roles for part in self.parts])[self.part_of]

    def metal_values(self, name: str) -> np.ndarray:
        """One property of each shell's metal, and 0 for rigid ones."""
        return np.array([getattr(part.metal, name, 0.0) for part in self.parts])[self.part_of]

    def with_shells(self, shells: np.ndarray, origins: np.ndarray) -> Structure:
        """Other shells, each with the gauge and part of the present shell that it came from."""
        return replace(
            self, shells=shells, thickness_mm=self.thickness_mm[origins], part_of=self.part_of[origins]
        )

    def pruned(self) -> Structure:
        """Without the nodes that nothing uses, and the bodies that cannot move. None may hang."""
        free = ~self.fixed.all(1)
        body_of = np.where(np.isin(self.body_of, self.body_of[free]), self.body_of, -1)
        used = np.union1d(np.append(self.shells, self.links), np.flatnonzero(body_of >= 0))
        return replace(
            self,
            nodes_mm=self.nodes_mm[used],
            shells=np.searchsorted(used, self.shells),
            fixed=self.fixed[used],
            body_of=body_of[used],
            point_mass_kg=self.point_mass_kg[used],
            links=np.searchsorted(used, self.links),
        )

    def triangles(self, chosen: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The chosen shells as triangles, and the shell of each."""
        origins = np.arange(len(self.shells))[chosen].repeat(2)
        halves = self.shells[chosen][:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
        whole = halves[:, 1] != halves[:, 2]
        return halves[whole], origins[whole]


def is_triangle(shells: np.ndarray) -> np.ndarray:
    return shells[:, 2] == shells[:, 3]


def half_axes(corners_mm: np.ndarray) -> np.ndarray:
    """a, b and h of each (shell, 4, 3), which spans x₀ + ξa + ηb + ξηh for ξ and η from −1 to 1."""
    return (np.array([[-1, 1, 1, -1], [-1, -1, 1, 1], [1, -1, 1, -1]]) / 4 @ corners_mm).swapaxes(0, 1)


def areas_mm2(corners_mm: np.ndarray) -> np.ndarray:
    a, b, _ = half_axes(corners_mm)
    return 4 * np.linalg.norm(np.cross(a, b), axis=1)


def bilinear(along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """(point, 4): the corners' weights, at these shares of a shell's two sides."""
    return np.stack(
        [(1 - along) * (1 - across), along * (1 - across), along * across, (1 - along) * across], -1
    )
