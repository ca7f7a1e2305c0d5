"""Abaqus input files, flat or with parts and instances."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from headforge.errors import InputError
from headforge.formats.decks.abaqus_blocks import Block, read_blocks
from headforge.formats.decks.abaqus_materials import read_property
from headforge.formats.decks.deck import (
    HEXAHEDRON,
    LINE,
    QUAD,
    TETRAHEDRON,
    TRIANGLE,
    WEDGE,
    Deck,
    DeckPart,
    Kind,
    Material,
    dof_flags,
)
from headforge.formats.decks.text import Sources, id_range, number

_ELEMENTS = {
    r"S4|R3D4|M3D4|S8": QUAD,
    r"S3|STRI3|R3D3|M3D3": TRIANGLE,
    r"(C3D|COH3D|SC)8": HEXAHEDRON,
    r"(C3D|COH3D|SC)6": WEDGE,
    r"C3D(4|10)": TETRAHEDRON,
    r"B31|T3D2|CONN3D2|SPRING[A2]": LINE,
}
_HARMLESS = re.compile(
    r"HEADING|PREPRINT|END|ASSEMBLY|STEP|STATIC|DYNAMIC|FREQUENCY|BULKVISCOSITY|.*(OUTPUT|PRINT|FILE|MASSSCALING)$"
    r"|RESTART|[CD]S?LOAD|AMPLITUDE|SURFACE|CONTACT|FRICTION|SECTIONCONTROLS|ORIENTATION|EXPANSION"
)
_SUPPORTS = {"ENCASTRE": "123456", "PINNED": "123", "XSYMM": "156", "YSYMM": "246", "ZSYMM": "345"}
_INSTANCE_IDS = 10**9  # each instance's numbers start at a multiple of this


def read_abaqus(path: Path) -> Deck:
    sources = Sources(path)
    blocks = read_blocks(sources, path)
    return _Reader(Deck(path, sources.files)).read(blocks)


class _Reader:
    def __init__(self, deck: Deck) -> None:
        self.deck, self._material = deck, Material()
        self._materials: dict[str, Material] = {}
        self._sets: dict[tuple[str, str], np.ndarray] = {}  # by NSET or ELSET, and name
        self._elements: list[tuple[Kind, np.ndarray, np.ndarray]] = []
        self._sections: list[tuple[Block, str]] = []
        self._offsets, self._prefix = {"": 0}, ""
        self._move = lambda points: points

    def read(self, blocks: list[Block]) -> Deck:
        parts: dict[str, list[Block]] = {}
        defining: list[Block] | None = None
        for block in blocks:
            if block.name in ("PART", "ENDPART"):
                defining = (
                    parts.setdefault(block.options.get("NAME", ""), []) if block.name == "PART" else None
                )
            elif defining is not None:
                defining.append(block)
            elif block.name == "INSTANCE":
                self._enter(block)
                for inner in parts.get(block.options.get("PART", ""), []):
                    self._read_block(inner)
            elif block.name == "ENDINSTANCE":
                self._prefix, self._move = "", lambda points: points
            else:
                self._read_block(block)
        self._make_parts()
        return self.deck

    def _enter(self, instance: Block) -> None:
        self._prefix = f"{instance.options.get('NAME')}."
        self._offsets[self._prefix] = _INSTANCE_IDS * len(self._offsets)
        shift, turn = np.concatenate([instance.numbers(7), np.zeros((2, 7))])[:2]
        axis = turn[3:6] - turn[:3]
        rotation = Rotation.from_rotvec(axis / (np.linalg.norm(axis) or 1) * turn[6], degrees=True)
        self._move = lambda points: rotation.apply(points + shift[:3] - turn[:3]) + turn[:3]

    def _members(self, kind: str, label: str, block: Block, prefix: str = "") -> np.ndarray:
        """Of a set, or the one number that `label` is."""
        label, prefix = label.strip('"'), prefix or self._prefix
        instance, dot, own = (prefix + label).rpartition(".")
        if own.isdigit() and instance + dot in self._offsets:
            return np.array([self._offsets[instance + dot] + int(own)])
        if (kind, prefix + label) not in self._sets:
            raise InputError(
                f"{block.place}: *{block.name} needs the set {label}, which is not defined before it."
            )
        return self._sets[kind, prefix + label]

    def _extend(self, kind: str, block: Block, ids: np.ndarray) -> None:
        key = kind, self._prefix + block.options.get(kind, "")
        self._sets[key] = np.union1d(self._sets.get(key, ids), ids).astype(np.int64)

    def _read_block(self, block: Block) -> None:
        deck, name, options, offset = self.deck, block.name, block.options, self._offsets[self._prefix]
        shape = next(
            (shape for kind, shape in _ELEMENTS.items() if re.match(kind, options.get("TYPE", ""))), None
        )
        if name == "NODE" and not {"INPUT", "SYSTEM"} & options.keys():
            table = block.numbers(4)
            deck.add_nodes(offset + table[:, 0], self._move(table[:, 1:]))
            self._extend("NSET", block, offset + table[:, 0])
        elif name == "ELEMENT" and shape and "INPUT" not in options:
            table = offset + block.numbers(2 + max(shape[1]))
            self._elements.append((shape[0], table[:, 0], table[:, 1:][:, shape[1]]))
            self._extend("ELSET", block, table[:, 0])
            if options["TYPE"].startswith(("S8", "M3D")):
                deck.refuse(f"*ELEMENT, TYPE={options['TYPE']}", block.place)
        elif name in ("NSET", "ELSET"):
            self._extend(name, block, self._set_members(block))
        elif name.endswith("SECTION") or (name == "RIGIDBODY" and "ELSET" in options):
            self._sections.append((block, self._prefix))
        elif name == "BOUNDARY":
            self._read_supports(block)
        elif name == "MPC" and all(row[0] in ("BEAM", "TIE") for row in block.rows):
            for row in block.rows:  # two sets pair up in order, and one node joins them all
                ends = np.broadcast_arrays(*(self._members("NSET", cell, block) for cell in row[1:]))
                deck.bodies += list(np.column_stack(ends))
        elif name == "MATERIAL":
            self._material = self._materials[options.get("NAME", "")] = Material()
        elif "TIED" in options or not (read_property(self._material, block) or _HARMLESS.match(name)):
            deck.refuse(f"*{name}" + ", TIED" * ("TIED" in options), block.place)

    def _set_members(self, block: Block) -> np.ndarray:
        options = block.options
        if block.name == "NSET" and "ELSET" in options:
            return self._nodes_of(self._members("ELSET", options["ELSET"], block))
        prefix = f"{options['INSTANCE']}." if "INSTANCE" in options else self._prefix
        if "GENERATE" in options:
            offset = self._offsets.get(prefix, 0)
            found = [
                offset + id_range(first, last, block.place, step or 1)
                for first, last, step in block.numbers(3)
            ]
        else:
            found = [
                self._members(block.name, cell, block, prefix) for row in block.rows for cell in row if cell
            ]
        return np.concatenate([np.zeros(0, int), *found])

    def _nodes_of(self, elements: np.ndarray) -> np.ndarray:
        return np.concatenate([nodes[np.isin(ids, elements)].ravel() for _, ids, nodes in self._elements])

    def _read_supports(self, block: Block) -> None:
        place = block.place
        for label, first, last, value in ([*row, "", "", ""][:4] for row in block.rows):
            dofs = (
                _SUPPORTS.get(first)
                or id_range(number(first, place), number(last or first, place), place)[:6]
            )
            self.deck.held.append((self._members("NSET", label, block), dof_flags(dofs)))
            if number(value, place):
                self.deck.refuse("*BOUNDARY that moves", place)

    def _make_parts(self) -> None:
        """Each section is a part, numbered in turn from 1. Elements with none are part 0."""
        parts = [np.zeros(len(ids), int) for _, ids, _ in self._elements]
        for index, (block, prefix) in enumerate(
            sorted(self._sections, key=lambda one: one[0].name == "RIGIDBODY"), 1
        ):
            label = block.options.get("ELSET", "")
            members = self._members("ELSET", label, block, prefix)
            before: list[int] = []
            for own, (_, ids, _) in zip(parts, self._elements, strict=True):
                before += own[np.isin(ids, members)][:1].tolist()
                own[np.isin(ids, members)] = index
            material = self._materials.get(block.options.get("MATERIAL", ""), Material())
            part = self.deck.parts[index] = DeckPart(name=prefix + label, material=material)
            if block.name == "RIGIDBODY":
                inherited = [self.deck.parts[one] for one in before if one]
                part.material = replace(
                    inherited[0].material if inherited else material, rigid="free", flaw=""
                )
                part.thickness = inherited[0].thickness if inherited else 0
                reference = self._members("NSET", block.options.get("REFNODE", ""), block, prefix)
                self.deck.bodies.append(np.append(reference, self._nodes_of(members)).astype(np.int64))
            odd = block.options.keys() & {"COMPOSITE", "NODALTHICKNESS"} or block.options.get(
                "OFFSET", "0"
            ).strip("0.")
            if block.name == "SHELLSECTION" and not odd and block.rows:
                part.thickness = block.numbers(1)[0, 0]
            if material.flaw or odd or block.name in ("SHELLGENERALSECTION", "MEMBRANESECTION"):
                self.deck.refuse(
                    material.flaw or f"*{block.name} that is no plain sheet", block.place, [index]
                )
        for own, (kind, _, nodes) in zip(parts, self._elements, strict=True):
            self.deck.add_elements(kind, own, nodes)
        for index in self.deck.parts.keys() - {part for own in parts for part in np.unique(own)}:
            del self.deck.parts[index]
