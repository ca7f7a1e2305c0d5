"""`assault assess`: the loads and the risk of injury, given each of a case's scenarios."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from headforge import __version__
from headforge.errors import InputError
from headforge.files import PathLike, as_path, content_key, optional_path, write_json
from headforge.jobs.recipes import Overrides, study_layers
from headforge.jobs.runner import Fields
from headforge.jobs.threads import map_threads
from headforge.learning.stored import read_model
from headforge.measures.risk import RISK_CURVES, Loading, supported_risks
from headforge.outputs import claim_folder, describe_job
from headforge.progress import log, progress
from headforge.studies.assault.fields import by_name
from headforge.studies.assault.limits import LIMITS, is_narrow, unconverged
from headforge.studies.assault.predict.single import is_past_fracture, solve, solver_inputs
from headforge.studies.assault.scenes.blows import Blow, beyond_sampling, site_deg
from headforge.studies.assault.scenes.case import Scenario, read_case
from headforge.studies.assault.scenes.recipe import Impactor, Recipe, resolve_recipe
from headforge.studies.assault.synth.features import describe

if TYPE_CHECKING:  # torch is slow to import
    from headforge.studies.assault.train.first_layer import FirstLayer
    from headforge.studies.assault.train.second_layer import Classifier

MODEL_DRAWS, SOLVER_DRAWS, MAX_DRAWS = 128, 40, 4096
_TAIL_SHARE = 0.025
READING = (
    "Each risk is that of an injury, given that the scenario happened. "
    "None is the probability that a scenario "
    "happened, and the scenario with the higher risk is not thereby the likelier cause of an injury."
)


class _Draws:
    """One scenario's. A model and a classifier that were made alike share their drafts."""

    def __init__(self, blows: list[Blow], people: np.ndarray) -> None:
        self.blows, self.people = blows, people
        self._described: dict[tuple[str, bool], Fields] = {}

    def described(self, recipe: Recipe, drafts: bool) -> Fields:
        if (key := (recipe.model_dump_json(), drafts)) not in self._described:
            self._described[key] = describe(recipe, self.blows, drafts=drafts)
        return self._described[key]


def assess(
    case: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    *,
    model: PathLike | None = None,
    classifier: PathLike | None = None,
    draws: int | None = None,
    overrides: Overrides = (),
) -> dict[str, Any]:
    """By the solver, or by `model` where a whole scenario is within its training range."""
    parsed = read_case(case)
    if draws is not None and not 2 <= draws <= MAX_DRAWS:
        raise InputError(f"--draws {draws}: choose from 2 to {MAX_DRAWS:,}.")
    if model and overrides:
        raise InputError("A model has its own head and impactors. Leave out --set or --model.")
    first, second = _first_layer(model) if model else None, _classifier(classifier) if classifier else None
    recipe = first.recipe if first else resolve_recipe(study_layers("assault", overrides), "--set")
    settings = {name: scenario.set_in(recipe) for name, scenario in parsed.scenarios.items()}
    for _, scenario in settings.values():  # a slip in the last should not wait for the others
        list(map(site_deg, scenario.site))
    basis = {
        "version": __version__,
        "seed": parsed.seed,
        "people": parsed.model_dump(mode="json", include={"victim", "offender"}),
        "physics": recipe.physics(),
        "model": first and {"sha256": first.model.weights_sha256, "impacts": first.model.fitted["impacts"]},
        "classifier": second and {"sha256": second.model.weights_sha256, "record": second.record()},
    }
    inputs = {
        "case": content_key(parsed.model_dump(mode="json")),  # its names may be people's
        "draws": draws,
        "model": first and first.model.identity(),
        "classifier": second and second.model.identity(),
        **solver_inputs(recipe),
    }
    folder = optional_path(output)
    with claim_folder(folder, describe_job("assault assess", inputs)):
        scenarios = {}
        for number, (name, (own_recipe, scenario)) in enumerate(settings.items(), 1):
            log.info("Scenario %d of %d", number, len(settings))  # its name may be a person's
            drawn = _Draws(*parsed.draw(scenario, draws or MODEL_DRAWS))
            scenarios[name] = _assess_one(
                drawn, scenario, own_recipe, first, draws or SOLVER_DRAWS, parsed.seed
            )
            if second:
                scenarios[name]["classifier"] = _classify(drawn, second)
        curves = {
            name: {key: getattr(curve, key) for key in ("injury", "formula", "source", "validity", "limits")}
            for name, curve in RISK_CURVES.items()
        }
        result = {"reading": READING, "limits": LIMITS, "scenarios": scenarios, "curves": curves} | basis
        if folder:
            from headforge.studies.assault.predict.assessment_report import write_assessment

            write_json(folder / "assessment.json", result)
            write_assessment(folder / "report.html", parsed.reference, result)
    return result


def _assess_one(
    drawn: _Draws, scenario: Scenario, recipe: Recipe, first: FirstLayer | None, most_solved: int, seed: int
) -> dict[str, Any]:
    blows = drawn.blows
    beyond = next(filter(None, (beyond_sampling(recipe, blow) for blow in blows)), None) if first else None
    if first and not beyond:
        fields = drawn.described(recipe, first.takes_draft)
        beyond = "severity" if first.out_of_range(fields).any() else None
    if first and not beyond:
        outputs, factors = first.predict(fields)
        misses = np.random.default_rng(seed).normal(size=(len(blows), 1)) / ndtri(0.975)
        outputs = outputs * factors**misses
    else:
        blows = blows[:most_solved]
        impacts = map_threads(lambda blow: solve(recipe, blow).outputs, blows)
        outputs = np.array(list(progress(impacts, "Simulating", len(blows))))
    head, loads = by_name(outputs.T)["head"], by_name(map(_spread, outputs.T))
    broken, impactor = float(is_past_fracture(outputs).mean()), recipe.impactors[str(scenario.impactor)]
    return {
        "priors": scenario.model_dump(mode="json", exclude_none=True),
        "speed_m_s": [min(blow.speed_m_s for blow in blows), max(blow.speed_m_s for blow in blows)],
        "by": "model" if first and not beyond else "solver",
        "outside_the_model": beyond,
        "draws": len(blows),
        "interval_share": min((len(blows) - 1) / (len(blows) + 1), 1 - 2 * _TAIL_SHARE),
        "past_fracture_share": broken,
        "loads_valid": not broken,
        "head": loads.pop("head"),
        "loads": loads,
        "not_converged": unconverged(impactor, recipe.head.voxel_mm),
        "risks": _risks(head, broken, _loading(impactor, recipe.neck)),
    }


def _loading(impactor: Impactor, neck: str) -> Loading:
    if impactor.pad:
        return Loading.PADDED
    if is_narrow(impactor):
        return Loading.NARROW
    return Loading.BROAD_ON_DUMMY if neck == "dummy" else Loading.BROAD


def _risks(head: dict[str, np.ndarray], broken: float, loading: Loading) -> dict[str, dict[str, Any]]:
    """A figure that cannot be trusted is not given."""
    if broken > _TAIL_SHARE:
        return {name: {"withheld": "past fracture"} for name in RISK_CURVES}
    results: dict[str, dict[str, Any]] = {}
    for name, risks in supported_risks(head, loading).items():
        if isinstance(risks, str):
            results[name] = {"withheld": risks}
        else:
            extrapolated = RISK_CURVES[name].is_extrapolated(head)
            results[name] = _spread(risks) | {
                "mean": float(risks.mean()),
                "extrapolated_share": float(extrapolated.mean()),
            }
    return results


def _classify(drawn: _Draws, second: Classifier) -> dict[str, Any]:
    from headforge.studies.assault.train.case_features import case_features, is_covered

    recipe, records = second.first.recipe, second.record()
    if any(beyond_sampling(recipe, blow) for blow in drawn.blows):
        return {injury: {"withheld": "outside its first layer"} for injury in records}
    features = case_features(second.first, drawn.described(recipe, second.first.takes_draft), drawn.people)
    results: dict[str, Any] = {}
    for injury, own in second.probabilities(features).items():
        if records[injury]["auc"][1] <= 0.5:
            results[injury] = {"withheld": "no better than chance"}
        elif not is_covered(second.model.fitted["injuries"][injury]["coverage"], features):
            results[injury] = {"withheld": "unlike its cases"}
        else:
            results[injury] = _spread(own[1:]) | {"mean": float(own[0].mean())}
    return results


def _spread(values: np.ndarray) -> dict[str, float]:
    """The middle 95%. Of fewer than 40 values, it is their whole range."""
    low, median, high = np.quantile(values, [_TAIL_SHARE, 0.5, 1 - _TAIL_SHARE], method="weibull").tolist()
    return {"low": low, "median": median, "high": high}


def _first_layer(model: PathLike) -> FirstLayer:
    from headforge.studies.assault.train.first_layer import FirstLayer

    return FirstLayer(read_model(as_path(model), "assault"))


def _classifier(folder: PathLike) -> Classifier:
    from headforge.studies.assault.train.second_layer import Classifier

    second = Classifier(read_model(as_path(folder), "assault"))
    if second.model.fitted["simulated"]:
        raise InputError(
            f"{folder} was trained on a simulated cohort, and says nothing about real injuries. "
            "Train one on your own cases."
        )
    return second
