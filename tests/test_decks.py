"""Decks in every format, their roles, and writing them."""

import json

import numpy as np
import pytest
import trimesh
from conftest import cli

from headforge.errors import InputError
from headforge.formats.decks.reading import read_deck
from headforge.formats.decks.writing import write_dyna, write_vtk
from headforge.geometry.structure import areas_mm2
from headforge.studies import hood
from headforge.studies.hood.scenes.front import build_front
from headforge.studies.hood.scenes.vehicle import read_families, vehicle_of

NODES = {1: (0, 0, 0), 2: (100, 0, 0), 3: (100, 100, 0), 4: (0, 100, 0), 5: (200, 50, 10)}
STEEL = "*MAT_PLASTIC_KINEMATIC\n1,7.85e-6,210,0.3,0.2,1\n0.04,5\n"
PART = "*PART\nhood\n1,1,1\n*SECTION_SHELL\n1,2\n0.8,0.8,0.8,0.8\n"
MESH = (
    "*NODE\n" + "".join(f"{node},{x},{y},{z}\n" for node, (x, y, z) in NODES.items())
    + "*ELEMENT_SHELL\n1,1,1,2,3,4\n2,1,2,5,3,3\n*BOUNDARY_SPC_NODE\n1,0,1,1,1\n4,0,1,1,1\n"
)  # fmt: skip


def columns(width, *rows):
    return "".join("".join(f"{cell:>{width}}" for cell in row) + "\n" for row in rows)


def fixed_dyna(width=None, mark=""):
    """In mm, s and t, as a preprocessor writes it."""
    ids, reals, card = (width or size for size in (8, 16, 10))
    nodes = "".join(
        f"{node:{ids}}" + columns(reals, [f"{value:.1f}" for value in place]) for node, place in NODES.items()
    )
    return (
        f"*part{mark}\n$ title\nhood\n{columns(card, (1, 7, 9))}*SECTION_SHELL_TITLE{mark}\nsheet\n"
        f"{columns(card, (7, 16), ['0.8'] * 4)}*MAT_003{mark}\n"
        f"{columns(card, (9, '7.85000-9', '2.1D5', '.3', '200.', '1000.'), ('40.', '5.'))}"
        f"*NODE{mark}\n{nodes}"
        f"*ELEMENT_SHELL{mark}\n{columns(ids, (1, 1, 1, 2, 3, 4), (2, 1, 2, 5, 3))}"
        f"*SET_NODE_LIST{mark}\n{columns(card, [3], (1, 4))}"
        f"*BOUNDARY_SPC_SET{mark}\n{columns(card, (3, 0, 1, 1, 1))}*END\n"
    )


HARDENING = 210 / 209
NASTRAN = f"""SOL 700
CEND
SPC = 5
BEGIN BULK
CORD2C,1,0,0.,0.,0.,0.,0.,1.,+A
+A,1.,0.,0.
{columns(8, ("GRID    ", 1, "", "0.", "0.", "0."), ("GRID    ", 2, "", "1.-1", "0.", "0."))}\
GRID*   {3:>16}{"":16}{"0.1":>16}{"0.1":>16}
*       {"0.":>16}
grid,4,1,0.1,90.,0.
GRID,5,,0.2,0.05,0.01 $ the tip
CQUAD4,1,1,1,2,3,4
CTRIA3,2,1,2,5,3
PSHELL,1,1,0.0008,1,,1
MAT1,1,2.1+11,,0.3,7850.
MATS1,1,,PLASTIC,{HARDENING}+9,1,1,2.+8
SPC1,5,123,1,4
SPC1,6,123456,2
ENDDATA
"""
ABAQUS = f"""*Heading
*Part, name=Hood
*Node
{"".join(f"{node}, {y - 5}, {-x}, {z}{chr(10)}" for node, (x, y, z) in NODES.items())}\
*Element, type=S4R
1, 1, 2, 3, 4
*Element, type=S3
2, 2, 5, 3
*Elset, elset=all, generate
1, 2, 1
*Shell Section, elset=all, material=Steel
0.8, 5
*End Part
*Assembly, name=Assembly
*Instance, name=Hood-1, part=Hood
5., 0., 0.
0., 0., 0., 0., 0., 1., 90.
*End Instance
*Nset, nset=edge, instance=Hood-1
1, 4
*End Assembly
** materials
*Material, name=Steel
*Density
7.85e-9,
*Elastic
210000., 0.3
*Plastic
200., 0.
{200 + 1000 * HARDENING}, 1.
*Rate Dependent
40., 5.
*Step
*Boundary
edge, PINNED
*End Step
"""
SAME_HOOD = {
    "comma.k": PART + STEEL + MESH,
    "fixed.key": f"*KEYWORD\n{fixed_dyna()}",
    "long.k": f"*KEYWORD LONG=Y\n{fixed_dyna(20)}",
    "marked.K": f"*KEYWORD\n{fixed_dyna(20, ' +')}",
    "windows.k": "\ufeff" + f"*KEYWORD\n{fixed_dyna()}".replace("\n", "\r\n"),
    "parameters.k": "*PARAMETER\nR half,0.4\n*PARAMETER_EXPRESSION\nR gauge,2*&half\n"
    + PART.replace("0.8", "&gauge")
    + STEEL
    + MESH,
    "curve.k": PART
    + "*MAT_024\n1,7.85e-6,210,0.3\n0.04,5,3\n*DEFINE_CURVE\n3,0,0,0.001\n0,200\n1,1204.785\n"
    + MESH,
    "metres.bdf": NASTRAN,
    "instance.inp": ABAQUS,
}


def saved(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("name", SAME_HOOD)
def test_every_format_and_unit_system_gives_the_same_structure(tmp_path, name):
    structure = hood.load_design(saved(tmp_path, name, SAME_HOOD[name])).structure
    assert structure.nodes_mm == pytest.approx(np.array(list(NODES.values())), abs=1e-9)
    assert structure.shells.tolist() == [[0, 1, 2, 3], [1, 4, 2, 2]]
    assert structure.thickness_mm == pytest.approx([0.8, 0.8])
    assert np.argwhere(structure.fixed).tolist() == [[node, dof] for node in (0, 3) for dof in range(3)]
    metal = structure.parts[0].metal
    assert (metal.density_kg_mm3, metal.young_gpa, metal.poisson) == pytest.approx((7.85e-6, 210, 0.3))
    assert metal.yield_curve_gpa(np.array([0, 0.2])) == pytest.approx([0.2, 0.2 + 0.2 * HARDENING], rel=2e-3)
    assert (metal.rate_per_ms, metal.rate_exponent) == pytest.approx((0, 1) if "bdf" in name else (0.04, 5))


def test_a_table_of_curves_becomes_a_hardening_law_and_a_rate_law(tmp_path):
    strains, rates = np.linspace(0, 0.4, 30), (0, 0.001, 0.1)
    static = 0.55 * (0.008 + strains) ** 0.22
    curves = "".join(
        f"*DEFINE_CURVE\n{index},0\n"
        + "".join(f"{x},{y * (1 + (rate / 2) ** 0.25)}\n" for x, y in zip(strains, static, strict=True))
        for index, rate in enumerate(rates, 11)
    )
    material = (
        "*MAT_024\n1,7.85e-6,210,0.3\n0,0,10\n*DEFINE_TABLE\n10,0\n" + columns(20, *zip(rates)) + curves
    )
    metal = hood.load_design(saved(tmp_path, "a.k", PART + material + MESH)).structure.parts[0].metal
    assert metal.yield_curve_gpa(strains[:19]) == pytest.approx(static[:19], rel=0.03)
    assert (metal.rate_per_ms, metal.rate_exponent) == pytest.approx((2, 4), rel=1e-3)


def test_includes_are_found_in_any_case_and_missing_or_circular_ones_are_named(tmp_path):
    (tmp_path / "sub dir").mkdir()
    saved(tmp_path / "sub dir", "Mesh é.k", MESH + "*END\n")
    main = saved(tmp_path, "main.k", "*INCLUDE\nsub dir\\mesh é.K\n" + PART + STEEL)
    assert hood.inspect_deck(main)["shells"] == 2
    with pytest.raises(InputError, match=r"missing: one\.k, two\.k"):
        read_deck(saved(tmp_path, "b.k", "*INCLUDE\none.k\n*INCLUDE_TRANSFORM\ntwo.k\n0\n"))
    with pytest.raises(InputError, match="circle"):
        read_deck(saved(tmp_path, "c.k", "*INCLUDE\nc.k\n"))


@pytest.mark.parametrize(
    ("text", "units", "message"),
    [
        (PART + STEEL + MESH.replace("5,200,50,10\n", ""), None, "node 5"),
        (PART + STEEL + MESH + "*NODE\n5,1,1,1\n", None, "node 5 is defined twice"),
        (PART + STEEL + MESH.replace("200,50", "2oo,50"), None, "`2oo` is not a number"),
        (PART + STEEL + MESH.replace("200,50", "nan,50"), None, "`nan` is not a number"),
        (PART.replace("0.8", "&t") + STEEL + MESH, None, "&t, which no"),
        (PART + STEEL + MESH, "m-s-kg", "in mm-ms-kg, not m-s-kg"),
        (PART + STEEL.replace("7.85e-6", "7.8e-8") + MESH, None, "Give --units"),
        (MESH, "mm-ms-kg", "no gauge"),
        (PART + STEEL + MESH + "*AIRBAG_PARTICLE\n1\n", None, r"\*AIRBAG_PARTICLE \(.*line 22\)"),
        (PART + "*MAT_054\n1,1.5e-6\n" + MESH, "mm-ms-kg", r"\*MAT_054"),
        (PART + STEEL + "*MAT_ADD_EROSION\n1,0\n" + MESH, None, "MAT_ADD_EROSION"),
        (PART + STEEL.replace("0.04,5", "0,0,0.3") + MESH, None, "failure strain"),
        ("just some words\n", None, "no nodes"),
    ],
    ids=range(13),
)
def test_a_deck_that_cannot_be_trusted_is_refused_by_name(tmp_path, text, units, message):
    with pytest.raises(InputError, match=message):
        hood.load_design(saved(tmp_path, "a.k", text), units=units)


@pytest.mark.parametrize("name", ["fixed.key", "curve.k", "metres.bdf", "instance.inp"])
def test_a_mangled_deck_gives_a_message_and_never_a_crash(tmp_path, name):
    rng, lines, refused = np.random.default_rng(0), SAME_HOOD[name].split("\n"), 0
    for _ in range(120):
        changed, at = list(lines), rng.integers(len(lines))
        cut = rng.integers(len(lines[at]) + 1)
        changed[at] = (
            lines[at][:cut]
            + rng.choice(["", "-", "9e99", ",", "x", "*", "0", "9" * 30])
            + lines[at][cut + rng.integers(40) :]
        )
        try:
            hood.load_design(saved(tmp_path, name, "\n".join(changed)))
        except InputError:
            refused += 1
    assert 0 < refused < 120


@pytest.fixture(scope="module")
def front():
    return build_front(vehicle_of(read_families("hood_families"), 7, 2))


def test_an_exported_vehicle_reads_back_with_its_roles_and_stance(tmp_path, front):
    write_dyna(tmp_path / "van.k", front, "van")
    design = hood.load_design(tmp_path / "van.k")
    assert [(part.name, part.role) for part in design.structure.parts] == [
        (part.name, part.role) for part in front.parts
    ]
    for name in ("nodes_mm", "shells", "thickness_mm", "links", "link_kn_mm"):
        assert getattr(design.structure, name) == pytest.approx(getattr(front, name), rel=1e-4, abs=1e-5)
    assert design.structure.metal_values("hardening_gpa") == pytest.approx(
        front.metal_values("hardening_gpa"), rel=1e-4
    )
    assert design.structure.fixed[front.fixed].all()
    assert (design.ground_mm, design.wrap_origin_mm) == pytest.approx((0, 0), abs=1e-5)

    write_vtk(tmp_path / "van.vtk", front)
    words = (tmp_path / "van.vtk").read_text().split()
    cells, numbers = map(int, words[words.index("CELLS") + 1 :][:2])
    assert cells == len(front.shells) + len(front.links)
    assert words[words.index("CELLS") + 3 + numbers] == "CELL_TYPES"


PRODUCTION = """*PART
bonnet inner
2,1,1
*PART
adhesive
3,3,3
*MAT_ARUP_ADHESIVE
3,1e-6
*PART
hinge bracket
4,1,4
*PART
engine
5,3,3
*MAT_RIGID
4,7.85e-6,210,0.3
0
*NODE
{nodes}*ELEMENT_SHELL
3,2,11,12,13,14
4,4,11,14,42,41
*ELEMENT_SOLID
1,3,21,22,23,24,25,26,27,28
2,5,31,32,33,34,35,36,37,38
*CONSTRAINED_JOINT_REVOLUTE
41,31,42,34
*CONSTRAINED_SPOTWELD
2,12
*CONTACT_TIED_SHELL_EDGE_TO_SURFACE
3,1,3,3
"""


def test_roles_let_a_deck_with_adhesive_and_a_hinge_joint_run(tmp_path):
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    places = {10: (98, 1, [-4]), 20: (6, 92, [-3.5, -0.5]), 30: (80, 10, [-90, -60]), 40: (100, 0, [-30])}
    nodes = "".join(
        f"{first + 1 + 4 * level + index},{x},{y},{z}\n"
        for first, (size, offset, heights) in places.items()
        for level, z in enumerate(heights)
        for index, (x, y) in enumerate(size * square + offset)
    )
    deck = saved(tmp_path, "car.k", PART + STEEL + MESH + PRODUCTION.format(nodes=nodes))
    with pytest.raises(InputError, match=r"JOINT_REVOLUTE.*CONTACT_TIED.*--roles"):
        hood.load_design(deck)
    done = cli("hood", "inspect", deck, "-o", tmp_path / "roles.yaml", "--json")
    found = json.loads(done.stdout)
    assert (found["nodes"], found["shells"]) == (29, 4)
    assert [part["role"] for part in found["parts"]] == ["outer", "inner", "tied", "body", "rigid"]
    assert len(found["unsupported"]) == 3

    design = hood.load_design(deck, roles=tmp_path / "roles.yaml")
    structure = design.structure
    assert structure.nodes_mm[np.sort(structure.links)].tolist() == [[[100, 100, 0], [99, 99, -4]]]
    assert np.sum(structure.has_role("rigid")) == 6
    assert sorted(np.unique(structure.body_of, return_counts=True)[1])[:2] == [2, 6]
    result = hood.strike_hood(design, (60, 50, 0), speed_km_h=3, angle_deg=90)
    assert result["energy_error"] < 0.02 < result["hic15"]

    moving = saved(tmp_path, "moving.k", deck.read_text().replace("5,3,3", "5,3,4"))
    roles = saved(
        tmp_path, "moving.yaml", (tmp_path / "roles.yaml").read_text().replace("5: rigid", "5: body")
    )
    assert hood.load_design(moving, roles=roles).structure.point_mass_kg.sum() == pytest.approx(
        80 * 80 * 30 * 7.85e-6
    )

    edited = saved(
        tmp_path, "roles.yaml", (tmp_path / "roles.yaml").read_text().replace(": locked", ": stop")
    )
    with pytest.raises(InputError, match="JOINT_REVOLUTE"):
        hood.load_design(deck, roles=edited)
    with pytest.raises(InputError, match="may hold your edits"):
        hood.inspect_deck(deck, edited)


def test_roles_turn_the_axes_and_add_supports(tmp_path):
    roles = "rearward: -y\nup: +z\nparts: {1: outer}\n"
    roles += "supports: {deck: false, near: [{at_mm: [200, 50, 10], radius_mm: 5}]}"
    design = hood.load_design(
        saved(tmp_path, "a.k", PART + STEEL + MESH), roles=saved(tmp_path, "r.yaml", roles)
    )
    assert design.structure.nodes_mm[design.structure.fixed.any(1)].tolist() == [[-50, 200, 10]]


INNER = "*PART\nHOOD_INR\n2,2,2\n*SECTION_SHELL\n2,2\n1\n*NODE\n11,0,0,-9\n12,90,0,-9\n13,90,90,-9\n"
INNER += "*ELEMENT_SHELL\n9,2,11,12,13,13\n"
TWO_METALS = "*MAT_PLASTIC_KINEMATIC\nDC04,7.85e-6,210,0.3,0.2\n0,0\n2,2.7e-6,70,0.3,0.2\n0,0\n"


def test_local_parameters_labels_names_in_comments_and_several_cards_under_one_keyword(tmp_path):
    outer = PART.replace("hood\n1,1,1", "$HMNAME COMPS       1skin\n$HWCOLOR COMPS 1\n \n1,1,DC04").replace(
        "0.8", "&t"
    )
    saved(
        tmp_path,
        "outer.k",
        "*PARAMETER_LOCAL\nR t,0.7\n" + outer + MESH.replace("SPC_NODE", "SPC_NODE_ID\n7,hinges"),
    )
    saved(tmp_path, "inner.k", "*PARAMETER_LOCAL\nR t,2\n" + INNER.replace("2,2\n1\n", "2,2\n&t\n"))
    structure = hood.load_design(
        saved(tmp_path, "a.k", "*INCLUDE\nouter.k\ninner.k\n" + TWO_METALS)
    ).structure
    assert structure.thickness_mm.tolist() == [0.7, 0.7, 2]
    assert [(part.name, part.role, part.metal.young_gpa) for part in structure.parts] == [
        ("skin", "outer", 210),
        ("HOOD_INR", "inner", 70),
    ]
    assert structure.fixed.any(1).sum() == 2


def test_a_rigid_part_that_is_free_to_turn_keeps_that_freedom(tmp_path):
    hinge = INNER.replace("11,12,13,13", "11,12,2,2") + "*MAT_RIGID\n2,7.85e-6,210,0.3\n1,7,6\n"
    structure = hood.load_design(saved(tmp_path, "a.k", PART + STEEL + MESH + hinge)).structure
    held = structure.fixed[structure.body_of >= 0]
    assert len(held) == 4 and held[held.any(1)].tolist() == [[True, True, True, True, False, True]]


def test_the_proposal_waves_no_structural_card_through_and_seams_stand_in_for_ties(tmp_path):
    cards = "*CONTACT_TIED_NODES_TO_SURFACE\n2,1\n*INITIAL_VELOCITY_NODE\n1,5\n"
    deck = saved(tmp_path, "a.k", PART.replace("1,1,1", "1,1,DC04") + TWO_METALS + MESH + INNER + cards)
    hood.inspect_deck(deck, roles := tmp_path / "roles.yaml")
    with pytest.raises(InputError, match=r"follow \*CONTACT_TIED_NODES_TO_SURFACE \([^)]*\)\. "):
        hood.load_design(deck, roles=roles)
    text = (
        roles.read_text()
        .replace('": stop', '": ignored')
        .replace("seams: []", "seams: [{parts: [2, 1], within_mm: 14}]")
    )
    assert hood.load_design(deck, roles=saved(tmp_path, "b.yaml", text)).structure.links.tolist() == [
        [5, 0],
        [6, 1],
    ]
    with pytest.raises(InputError, match="Nothing holds"):
        hood.load_design(deck, roles=saved(tmp_path, "c.yaml", text.replace("deck: true", "deck: false")))


def test_a_bush_keeps_its_stiffness_and_its_grounded_end(tmp_path):
    text = NASTRAN.replace(
        "SPC1,5,123,1,4", "SPC1,5,123,9\nGRID,9,,0.,0.,-0.02\nCBUSH,8,3,1,9\nPBUSH,3,K,5.+4,5.+4,5.+4"
    )
    structure = hood.load_design(saved(tmp_path, "a.bdf", text)).structure
    assert structure.link_kn_mm == pytest.approx([0.05]) and structure.fixed[
        structure.links[0], 0
    ].tolist() == [False, True]
    with pytest.raises(InputError, match="beams, rods or connectors"):
        hood.load_design(saved(tmp_path, "b.bdf", text.replace("K,5.+4", "K,5.+7")))


def test_abaqus_sets_of_elements_pair_constraints_and_tied_contact(tmp_path):
    sets = "*Nset, nset=edge,\n elset=Hood-1.all\n"
    sets += "*Nset, nset=a, instance=Hood-1\n1, 2\n*Nset, nset=b, instance=Hood-1\n4, 5\n"
    text = ABAQUS.replace("*Nset, nset=edge, instance=Hood-1\n1, 4\n", sets + "*MPC\nBEAM, a, b\n")
    structure = hood.load_design(saved(tmp_path, "a.inp", text)).structure
    assert structure.fixed[:, 0].all() and structure.body_of.tolist() == [0, 1, -1, 0, 1]
    assert (
        "*CONTACTPAIR, TIED"
        in read_deck(saved(tmp_path, "b.inp", text + "*Contact Pair, tied\na, b\n")).unsupported
    )


@pytest.mark.parametrize("suffix", ["stl", "obj"])
def test_a_bare_surface_needs_a_gauge_a_material_and_units(tmp_path, suffix):
    path = tmp_path / f"skin.{suffix}"
    trimesh.Trimesh(np.array(list(NODES.values())) / 1000, [[0, 1, 2], [0, 2, 3], [1, 4, 2]]).export(path)
    with pytest.raises(InputError, match="--units"):
        hood.load_design(path, gauge_mm=1, material="steel")
    with pytest.raises(InputError, match="--material"):
        hood.load_design(path, units="m-s-kg", gauge_mm=1)
    design = hood.load_design(path, units="m-s-kg", gauge_mm=1.1, material="aluminium")
    structure = design.structure
    assert areas_mm2(structure.nodes_mm[structure.shells]).sum() == pytest.approx(
        10_000 + 50 * np.hypot(100, 10)
    )
    assert (structure.thickness_mm[0], structure.parts[0].metal.young_gpa) == (1.1, 70)
    assert structure.fixed[:, :3].all() and "pinned" in " ".join(design.notes)


@pytest.mark.parametrize(
    ("name", "nodes", "shells"),
    [
        ("birdball.k", 1281, 100),
        ("bracket.k", 1972, 1865),
        ("beer_can_mesh.k", 3437, 3320),
        ("car6/main_v223.k", 2378, 2424),
        ("plate.bdf", 36, 25),
        ("ISat_Dploy_Sm.dat", 5367, 4612),
    ],
)
def test_other_peoples_decks_are_counted(shared, name, nodes, shells):
    found = hood.inspect_deck(shared / "decks" / name)
    assert (found["nodes"], found["shells"]) == (nodes, shells)
    if "car6" in name:
        assert {"id": 3, "name": "Hood", "role": "outer", "thickness": 1}.items() <= found["parts"][2].items()


@pytest.mark.parametrize("option", ["THICKNESS", "BETA", "MCID", "THICKNESS_BETA"])
def test_shells_bring_their_own_gauges_under_each_option(tmp_path, option):
    mesh = MESH.replace(
        "SHELL\n1,1,1,2,3,4\n2,1,2,5,3,3", f"SHELL_{option}\n1,1,1,2,3,4\n1,1,2,2,5\n2,1,2,5,3,3\n0,0,0,0,5"
    )
    assert hood.load_design(saved(tmp_path, "a.k", PART + STEEL + mesh)).structure.thickness_mm.tolist() == [
        1.5,
        0.8,
    ]


def test_a_power_laws_failure_strain_and_an_uneven_spring_are_not_passed_over(tmp_path):
    def material(card):
        return read_deck(saved(tmp_path, "a.k", PART + card + MESH)).parts[1].material

    power_law = "*MAT_POWER_LAW_PLASTICITY\n1,7.85e-6,210,0.3,0.5,0.2\n0,0,{}\n"
    assert "failure strain" in material(power_law.format(0.3)).flaw and not material(power_law.format(0)).flaw
    spring = "*MAT_LINEAR_ELASTIC_DISCRETE_BEAM\n1,7.85e-6,100,{0},{0}\n0\n0\n"
    assert material(spring.format(100)).spring == 100 and not material(spring.format(0)).spring
