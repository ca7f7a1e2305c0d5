"""The keys of a training recipe. `train/brain.yaml` holds their defaults and meanings."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from headforge.learning.recipes import Folds, TrainingRecipe, training_resolver

Kind = Literal["modal", "tnn", "cnn", "zero"]


class Training(TrainingRecipe):
    model: Kind
    folds: Folds
    oscillators: Annotated[int, Field(ge=2, le=1024)]
    width: Annotated[int, Field(ge=4, le=4096)]
    strategy: Literal["sequential", "baseline"]
    frames: Annotated[int, Field(ge=1, le=1_000_000_000)] | None
    baselines: dict[Kind, dict[str, Any] | None]


resolve_training = training_resolver(
    Training, "brain", get_args(Kind), ("model", "oscillators", "width", "strategy")
)
