"""The keys of a training recipe. `train/pose.yaml` holds their defaults and meanings."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from headforge.learning.recipes import TrainingRecipe, training_resolver

Kind = Literal["keyframe", "anyrig", "lenet", "flow_ridge", "zero"]
PictureSide = Annotated[int, Field(ge=16, le=640)]


class Training(TrainingRecipe):
    model: Kind
    pairs: Annotated[int, Field(ge=1, le=10_000_000)]
    views: Annotated[int, Field(ge=0, le=10_000_000)]
    augment: bool
    channels: Annotated[int, Field(ge=2, le=256)]
    picture_px: tuple[PictureSide, PictureSide]
    baselines: dict[Kind, dict[str, Any] | None]


resolve_training = training_resolver(Training, "pose", get_args(Kind), ("model", "channels", "picture_px"))
