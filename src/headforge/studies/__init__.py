"""The studies. Each is a package with the parts `scenes`, `synth`, `train`, `predict` and `eval`."""

from importlib import import_module
from types import ModuleType

from headforge.errors import InputError, nearest

STUDIES = {
    "pose": "headforge.studies.pose",
    "brain": "headforge.studies.brain",
    "hood": "headforge.studies.hood",
    "tms": "headforge.studies.tms",
    "assault": "headforge.studies.assault",
}


def study_part(study: str, part: str) -> ModuleType:
    """Import one part only, so that generating never loads torch."""
    if study not in STUDIES:
        raise InputError(f"There is no study `{study}`. Did you mean `{nearest(study, STUDIES)}`?")
    return import_module(f"{STUDIES[study]}.{part}")
