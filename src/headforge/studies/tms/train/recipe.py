"""The keys of a training recipe. `train/tms.yaml` holds their defaults and meanings."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from headforge.learning.recipes import TrainingRecipe, training_resolver

Kind = Literal["segment", "anares", "rawres", "uniform", "mean"]


class Training(TrainingRecipe):
    model: Kind
    samples: Annotated[int, Field(ge=1, le=1_000_000)]
    width: Annotated[int, Field(ge=2, le=128)]
    tissue_share: Annotated[float, Field(gt=0, le=1)]
    loss: Literal["relative", "mse"]
    baselines: dict[Kind, dict[str, Any] | None]


resolve_training = training_resolver(Training, "tms", get_args(Kind), ("model", "width"))
