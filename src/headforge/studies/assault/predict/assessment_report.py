"""The report of a case."""

from pathlib import Path
from typing import Any

from headforge.reports.page import Section, Table, write_page
from headforge.studies.assault.fields import KINEMATICS
from headforge.studies.assault.limits import LIMITS, MESH_NOTE, PAST_FRACTURE
from headforge.studies.assault.predict.tables import LOADS_NOTE, TITLES, loads_table, rough
from headforge.studies.assault.scenes.speeds import SEVERITY_SPREAD, SPEED_RULE

_INTERVALS = (
    "A figure is the mean risk, or the median load, over the scenario's draws. Brackets hold the share "
    "of blows given below, with a model's error included where one was used. "
    "They leave out the error of the solver, of each curve, and how people differ."
)
_MARKS = (
    "‡ Some draws are outside the curve's range, or past fracture: that figure is an extrapolation. "
    "Where the force is past fracture, the skull may well break, and the model can say no more. "
    "A curve is withheld for a kind of loading that it was not fitted to."
)
_CLASSIFIER = (
    "Your classifier knows only its own cases. Its probabilities carry their share of injuries, "
    "which depends on how they were collected, and its intervals come from resampling them."
)
_SOURCES = (
    "The constants were checked against abstracts and other implementations, not against the full papers."
)


def write_assessment(path: Path, reference: str, result: dict[str, Any]) -> None:
    scenarios, curves = result["scenarios"], result["curves"]
    risks = [
        [curve["injury"], *(_risk(one["risks"][name], one["loads_valid"]) for one in scenarios.values())]
        for name, curve in curves.items()
    ]
    broken = [
        "draws past the force that breaks skulls",
        *(f"{one['past_fracture_share']:.0%}" for one in scenarios.values()),
    ]
    held = ["the brackets hold", *(f"{one['interval_share']:.0%}" for one in scenarios.values())]
    notes = [result["reading"], LIMITS, _INTERVALS, _MARKS]
    table = Table(["", *scenarios], [broken, *risks, held])
    sections = [Section("Risk of injury, given each scenario", notes, tables=[table])]
    if result["classifier"]:
        sections.append(_classifier_section(scenarios, result["classifier"]["record"]))
    sections += [_scenario_section(name, one) for name, one in scenarios.items()]
    sources = [
        [curve["injury"], curve["formula"], curve["validity"], curve["source"], _spelled(curve["limits"])]
        for curve in curves.values()
    ]
    model = result["model"]
    basis = [
        f"Victim: {_spelled(result['people']['victim'])}. Offender: "
        f"{_spelled(result['people']['offender'])}. "
        "The loads and the curves take no account of the victim's age, sex or build.",
        f"headforge {result['version']}, seed {result['seed']}, "
        f"{result['physics']['head']['voxel_mm']:g} mm voxels. assessment.json has every setting.",
        *(
            [
                f"The model learnt from {model['impacts']:,} simulated impacts. "
                f"Its SHA-256 is {model['sha256']}."
            ]
            if model
            else []
        ),
    ]
    sections += [
        Section(
            "The curves",
            [_SOURCES],
            tables=[Table(["injury", "risk", "validity", "source", "range"], sources)],
        ),
        Section("Basis", basis),
    ]
    write_page(path, f"Assessment: {reference}" if reference else "Assessment", sections)


def _scenario_section(name: str, one: dict[str, Any]) -> Section:
    priors, marked = one["priors"], one["not_converged"]
    paragraphs = [
        f"Priors, each drawn evenly and independently: {_spelled(priors)}.",
        f"{one['draws']} draws by the {one['by']}, "
        f"at {one['speed_m_s'][0]:.1f} to {one['speed_m_s'][1]:.1f} m/s."
        + (
            f" The model was not trained on this {one['outside_the_model']}."
            if one["outside_the_model"]
            else ""
        ),
    ]
    if "severity" in priors:
        paragraphs.append(f"The speed is within {SEVERITY_SPREAD:.0%} of this rule: {SPEED_RULE}")
    if "fall_height_m" in priors:
        paragraphs.append(
            "The head falls freely from rest. A push makes it faster, and an arm that breaks the fall slower."
            + " The surface's softness is assumed, not measured." * ("pad" in priors)
        )
    if not one["loads_valid"]:
        paragraphs.append(f"In {one['past_fracture_share']:.1%} of the draws: {PAST_FRACTURE}")
    head = Table(
        ["the head", "peak"],
        [[TITLES[key], _load(one["head"][key]) + "†" * (key in marked)] for key in KINEMATICS],
    )
    heading = f"Scenario: {name}" + " (loads invalid)" * (not one["loads_valid"])
    return Section(
        heading, [*paragraphs, LOADS_NOTE, MESH_NOTE], tables=[head, loads_table(one["loads"], marked, _load)]
    )


def _classifier_section(scenarios: dict[str, Any], record: dict[str, Any]) -> Section:
    rows = [
        [
            injury.replace("_", " "),
            *(_risk(one["classifier"][injury], one["loads_valid"]) for one in scenarios.values()),
            f"{own['injured']} of {own['cases']}",
            *("{:.2f} ({:.2f} to {:.2f})".format(*own[key]) for key in ("auc", "accuracy")),
            f"{own['majority_accuracy']:.2f}",
            "yes" if own["auc"][1] > 0.5 else "NO",
        ]
        for injury, own in record.items()
    ]
    headings = [
        "injury",
        *scenarios,
        "cases injured",
        "cross-validated AUC",
        "accuracy",
        "majority class",
        "better than chance",
    ]
    return Section("Your classifier", [_CLASSIFIER], tables=[Table(headings, rows)])


def _risk(risk: dict[str, Any], valid: bool) -> str:
    if "withheld" in risk:
        return f"withheld: {risk['withheld']}"
    mean, low, high = (
        "<1%" if risk[key] < 0.01 else ">99%" if risk[key] > 0.99 else f"{risk[key]:.0%}"
        for key in ("mean", "low", "high")
    )
    return f"{mean} ({low} to {high})" + "‡" * bool(risk.get("extrapolated_share") or not valid)


def _load(load: dict[str, float]) -> str:
    return "{} ({} to {})".format(*(rough(load[key], 2) for key in ("median", "low", "high")))


def _spelled(values: dict[str, Any]) -> str:
    def one(value: Any) -> str:
        if isinstance(value, dict):
            return f"({_spelled(value)})"
        if isinstance(value, list | tuple):
            return (" or " if isinstance(value[0], str) else " to ").join(map(one, dict.fromkeys(value)))
        return f"{value:,g}" if isinstance(value, float | int) else value

    return (
        "; ".join(f"{key} {one(value)}" for key, value in values.items() if value not in (None, []))
        or "unknown"
    )
