"""LS-DYNA keyword decks."""

import re
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.decks.deck import Deck, DeckPart, Material, find_nodes
from headforge.formats.decks.dyna_materials import constraint_flags, read_materials
from headforge.formats.decks.keywords import Keyword, read_keywords
from headforge.formats.decks.text import Sources, readable

# Output, numerics, definitions that act only where they are used, and contact, for which we have our own.
_HARMLESS = re.compile(
    r"TITLE|COMMENT|CONTROL_|DATABASE_|DEFINE_|SET_|SECTION_|HOURGLASS|EOS_|MAT_|SENSOR_DEFINE|INTERFACE_SPRINGBACK"
    r"|FREQUENCY_|INTEGRATION_|ELEMENT_SEATBELT_ACCELEROMETER|CONTACT_(?!.*(TIE|SPOTWELD|INTERFERENCE))"
)
_PART_CARDS, _MEMBRANES = {"PART": 2, "PART_CONTACT": 3}, (5, 9)
_THICKNESS_OPTIONS = {"THICKNESS", "BETA", "MCID"}  # they share one card, which begins with the gauges
_ELEMENT = (8,) * 10


def read_dyna(path: Path) -> Deck:
    sources = Sources(path)
    keywords = read_keywords(sources, path)
    reader = _Reader(Deck(path, sources.files), keywords)
    for keyword in keywords:
        if re.match(r"NODE$|ELEMENT_(SHELL|T?SOLID|TSHELL|BEAM|DISCRETE)", keyword.name):
            reader.read_mesh(keyword)
    reader.read_parts()
    for keyword in keywords:
        if not re.match(r"NODE$|PART|ELEMENT_(SHELL|T?SOLID|TSHELL|BEAM|DISCRETE)", keyword.name):
            reader.read_other(keyword)
    return reader.deck


class _Reader:
    def __init__(self, deck: Deck, keywords: list[Keyword]) -> None:
        self.deck, self._keywords = deck, keywords
        sets = (keyword.whole() for keyword in keywords if keyword.name.startswith("SET_NODE"))
        self._sets: dict[float, list[Keyword]] = {}
        for keyword in sets:
            self._sets.setdefault(keyword.values(0, 1)[0], []).append(keyword)

    def read_mesh(self, keyword: Keyword) -> None:
        deck, (_, kind, *options) = self.deck, f"{keyword.name}_".split("_")
        cards, options = "\n".join(keyword.cards).rstrip().split("\n"), options[:-1]
        if keyword.name == "NODE":
            table = keyword.table((8, 16, 16, 16, 8, 8))
            deck.add_nodes(table[:, 0], table[:, 1:4])
            for codes in np.unique(table[table[:, 4:].any(1), 4:], axis=0):
                deck.held.append(
                    (table[(table[:, 4:] == codes).all(1), 0].astype(int), constraint_flags(*codes))
                )
            return
        if (
            kind in ("SOLID", "TSHELL") and not keyword.rows(cards[:1], _ELEMENT)[:, 2:].any()
        ):  # two cards each
            size = 2 + 2 * len(options)
            deck.add_elements(
                "solid", keyword.rows(cards[::size], (8, 8))[:, 1], keyword.rows(cards[1::size], (8,) * 8)
            )
            return
        gauged = {*options} & _THICKNESS_OPTIONS
        size = 1 + (len({*options} - gauged) + bool(gauged)) * (2 if kind == "SOLID" else 1)
        table = keyword.table(_ELEMENT[: 4 if kind in ("BEAM", "DISCRETE") else 10], slice(None, None, size))
        if kind == "SHELL":
            listed = keyword.rows([*cards, ""][1::size][: len(table)], (16,) * 4) if gauged else table[:, :0]
            deck.add_elements(
                "shell", table[:, 1], table[:, 2:6], listed.sum(1) / (listed > 0).sum(1).clip(1)
            )
            if table[:, 6:].any() or {*options} - gauged:
                card = f"*{keyword.name}{' with mid-side nodes' * bool(table[:, 6:].any())}"
                deck.refuse(card, keyword.place, table[:, 1].astype(int).tolist())
        else:
            deck.add_elements("line" if table.shape[1] == 4 else "solid", table[:, 1], table[:, 2:])

    def read_parts(self) -> None:
        materials: dict[float, Material] = {}
        places: dict[float, str] = {}
        for number, material, keyword in read_materials(self._keywords):
            if number in materials:  # an addition, such as *MAT_ADD_EROSION
                flaw = material.flaw or materials[number].flaw
                material = materials[number] if keyword.name.startswith("MAT_ADD") else material
                material.flaw = flaw
            materials[number] = material
            places[number] = (
                keyword.place if material.flaw == f"*{keyword.name}" else places.get(number, keyword.place)
            )
        shell_sections = (keyword for keyword in self._keywords if keyword.name == "SECTION_SHELL")
        sections = {one.label(0): one for keyword in shell_sections for one in _sections(keyword)}
        for keyword in (one for one in self._keywords if one.name.startswith("PART")):
            if keyword.name not in _PART_CARDS:
                self.deck.refuse(f"*{keyword.name}", keyword.place)
                continue
            for one in keyword.groups(_PART_CARDS[keyword.name]):
                if (number := int(one.values(1, 1)[0])) in self.deck.parts:
                    material = materials.get(one.label(1, 2), Material())
                    self.deck.parts[number] = DeckPart(name=readable(one.cards[0]).strip(), material=material)
                    if material.flaw:
                        self.deck.refuse(material.flaw, places[one.label(1, 2)], [number])
                    self._finish_part(number, sections.get(one.label(1, 1)))

    def _finish_part(self, number: int, section: Keyword | None) -> None:
        deck, part = self.deck, self.deck.parts[number]
        if section:
            part.thickness, *_, offset, added_mass = section.values(1, 6)
            if offset or added_mass or section.values(0, 2, first=1)[0] in _MEMBRANES:
                deck.refuse("*SECTION_SHELL with NLOC, MAREA or no bending", section.place, [number])
        if part.material.held is not None and part.material.rigid == "free":
            (ids, coordinates), own = deck.nodes(), deck.nodes_of(number)
            centre = -1 - number  # an id that no deck has
            deck.add_nodes([centre], coordinates[find_nodes(deck, ids, own)].mean(0))
            deck.bodies.append(np.array([centre, own[0]]))
            deck.held.append((np.array([centre]), part.material.held))

    def read_other(self, keyword: Keyword) -> None:
        deck, name = self.deck, keyword.name
        if name in ("BOUNDARY_SPC_NODE", "BOUNDARY_SPC_SET", "BOUNDARY_SPC"):
            rows = keyword.listed()
            for kind in np.unique(rows[:, 1:], axis=0):
                own, flags = rows[(rows[:, 1:] == kind).all(1), 0], kind[1:] != 0
                sets = [self._set(one, keyword) for one in own] if name.endswith("SET") else [own.astype(int)]
                deck.held.append((np.concatenate(sets), flags))
                if kind[0] and (np.ptp(1 * flags[:3]) or np.ptp(1 * flags[3:])):
                    deck.refuse(f"*{name} in local axes", keyword.place)
        elif name in ("CONSTRAINED_SPOTWELD", "CONSTRAINED_RIVET"):
            rows = keyword.listed((10,) * 4)
            deck.bodies += list(rows[:, :2].astype(int))
            if name.endswith("WELD") and ((rows[:, 2:] > 0) & (rows[:, 2:] < 1e10)).any():
                deck.refuse(f"*{name} with a failure force", keyword.place)
        elif name == "CONSTRAINED_GENERALIZED_WELD_SPOT":
            deck.bodies += [self._set(one.values(0, 1)[0], one) for one in keyword.groups(2)]
        elif name == "CONSTRAINED_NODAL_RIGID_BODY":
            deck.bodies += [
                self._set(one.values(0, 3)[2] or one.values(0, 1)[0], one) for one in keyword.groups(1)
            ]
            if any(any(one.values(0, 7)[5:]) for one in keyword.groups(1)):
                deck.refuse(f"*{name} with releases", keyword.place)
        elif name == "CONSTRAINED_EXTRA_NODES_NODE":
            deck.bodies += [
                np.append(deck.nodes_of(part)[:1], int(node)) for part, node in keyword.table((10, 10))
            ]
        elif name == "CONSTRAINED_EXTRA_NODES_SET":
            deck.bodies += [
                np.append(deck.nodes_of(part)[:1], self._set(nodes, keyword))
                for part, nodes in keyword.table((10, 10))
            ]
        elif name == "CONSTRAINED_RIGID_BODIES":
            deck.bodies += [
                np.concatenate([deck.nodes_of(part)[:1] for part in parts])
                for parts in keyword.table((10, 10))
            ]
        elif name == "ELEMENT_MASS":
            deck.masses += [(int(node), mass) for _, node, mass in keyword.table((8, 8, 16))]
        elif re.match(r"CONSTRAINED_JOINT_(?!STIFFNESS)", name):
            for nodes in keyword.listed((10,) * 6):
                deck.refuse(f"*{name}", keyword.place, joins=nodes[nodes > 0].astype(int))
        elif name == "INCLUDE_TRANSFORM":
            factors = {*keyword.values(2, 3)}
            if any(keyword.values(0, 7)) or keyword.values(3, 1)[0] or not factors <= {0, 1}:
                deck.refuse("*INCLUDE_TRANSFORM that moves, scales or renumbers", keyword.place)
        elif not _HARMLESS.match(name):
            deck.refuse(f"*{name}", keyword.place)

    def _set(self, number: float, user: Keyword, depth: int = 0) -> np.ndarray:
        if number not in self._sets or depth > 8:
            raise InputError(
                f"{user.place}: *{user.name} needs node set {number:.0f}, which is not defined. Add its file."
            )
        found = [np.zeros(0, int)]
        for keyword in self._sets[number]:
            kind = keyword.name.removesuffix("_COLLECT")
            if kind not in (
                "SET_NODE",
                "SET_NODE_LIST",
                "SET_NODE_LIST_GENERATE",
                "SET_NODE_ADD",
                "SET_NODE_COLUMN",
            ):
                self.deck.refuse(f"*{keyword.name}", keyword.place)
                continue
            listed = keyword.table(cards=slice(1, None))[:, : 1 if kind.endswith("COLUMN") else 8]
            listed = listed[listed > 0].astype(int)
            if kind.endswith("GENERATE"):
                ids = self.deck.nodes()[0]
                found += [
                    ids[(first <= ids) & (ids <= last)]
                    for first, last in zip(listed[::2], listed[1::2], strict=False)
                ]
            else:
                found += (
                    [self._set(one, keyword, depth + 1) for one in set(listed)]
                    if kind.endswith("ADD")
                    else [listed]
                )
        return np.concatenate(found)


def _sections(keyword: Keyword) -> list[Keyword]:
    """A layered section has cards of angles after its two, so it stands alone."""
    groups = list(keyword.groups(2))
    return groups[:1] if groups and groups[0].values(0, 7)[6] else groups
