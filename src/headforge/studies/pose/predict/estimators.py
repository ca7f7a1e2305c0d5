"""Which model tracks some footage, and the estimator for each kind of model."""

from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.calibration import Calibration
from headforge.geometry.camera import Camera
from headforge.learning.stored import SHIPPED_MODEL, StoredModel, read_model
from headforge.progress import log
from headforge.studies.pose.fields import resize_pictures
from headforge.studies.pose.tracking.estimator import Estimator, Images
from headforge.studies.pose.tracking.found_estimator import FoundEstimator
from headforge.studies.pose.tracking.found_model import FoundModel
from headforge.studies.pose.tracking.networks import PLACE_CENTRE_MM
from headforge.studies.pose.tracking.surveyed_estimator import SurveyedEstimator
from headforge.studies.pose.tracking.surveyed_view import SurveyedView

_LEAST_RESEMBLANCE = 0.3
_LARGEST_SHIFT = 0.04  # of the image's width: a face that is further from where it was learned is missed


def load_estimator(
    model: StoredModel, calibration: Calibration | None = None, masks: Images | None = None
) -> Estimator:
    """`calibration` and the boolean `masks` are at the size that the cameras film at."""
    if model.kind == "anyrig":
        if "intervals" not in model.fitted:
            raise InputError(
                f"{model.folder} holds only a head finder. Complete it with `headforge train DATASET --from "
                f"{model.folder}`, on a dataset from `headforge synth pose-anyrig`."
            )
        return FoundEstimator(FoundModel.from_stored(model.arrays(), model.fitted), calibration, masks)
    if model.kind == "keyframe":
        return SurveyedEstimator(
            model, calibration.cameras if calibration and calibration.placed else None, masks
        )
    if masks:
        raise InputError(f"{model.folder} is a {model.kind} model, which takes no --mask.")
    from headforge.studies.pose.predict.step_estimators import STEP_ESTIMATORS  # torch is slow to import

    return STEP_ESTIMATORS[model.kind](model)


def choose_model(
    model: StoredModel, images: Images, calibration: Calibration | None, *, any_rig: bool
) -> StoredModel:
    """`model`, unless it knows one rig and these first `images` are from another.

    The shipped model then takes over, given `any_rig` or a `calibration`. Otherwise the footage is refused.
    """
    reason = None if model.kind == "anyrig" else _why_another_rig(model, images, calibration)
    if reason is None:
        return model
    if not any_rig and calibration is None:
        raise InputError(
            f"{reason} Leave out the model, or give --any-rig, to track with the shipped one. "
            "`headforge train DATASET --from shipped` adapts that to your rig."
        )
    log.warning("%s Tracking with the shipped model instead.", reason)
    return read_model(Path(SHIPPED_MODEL), "pose")


def _why_another_rig(model: StoredModel, images: Images, calibration: Calibration | None) -> str | None:
    fitted = model.fitted
    names = fitted["camera_names"]
    for name, image, aspect in zip(names, images, fitted["aspects"], strict=True):
        height, width = image.shape
        if abs(width / height / aspect - 1) > 0.02:
            return (
                f"The images of {name} are {width}×{height}, but {model.folder} was trained on a shape of "
                f"{aspect:.2f} to 1."
            )
    if model.kind != "keyframe":
        return None
    survey = SurveyedView.from_stored(fitted["cameras"], model.arrays())
    resized = resize_pictures(images, tuple(fitted["size_px"]))
    resemblance = survey.resemblance(resized)
    if resemblance.min() < _LEAST_RESEMBLANCE:
        if survey.resemblance(resized[::-1]).min() >= _LEAST_RESEMBLANCE:
            return f"The cameras look swapped: {model.folder} takes them in the order {', '.join(names)}."
        return (
            f"The coil's edges in {names[resemblance.argmin()]} are not where {model.folder} learned them, "
            "so this footage is from another rig."
        )
    if calibration and calibration.placed:
        for name, stated, given in zip(names, fitted["stated_cameras"], calibration.cameras, strict=True):
            camera = Camera.from_dict(stated)
            shift_px = camera.project(PLACE_CENTRE_MM) - given.resized(camera.size_px).project(
                PLACE_CENTRE_MM
            )
            if np.linalg.norm(shift_px) > _LARGEST_SHIFT * camera.size_px[0]:
                return f"The calibration puts {name} far from where {model.folder} learned it."
    return None
