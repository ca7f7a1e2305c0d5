"""The keys of a training recipe. `train/brain.yaml` holds their defaults and meanings."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PositiveInt, field_validator

from headforge.learning.recipes import TrainingRecipe, training_resolver

Kind = Literal["modal", "tnn", "cnn", "zero"]


class Training(TrainingRecipe):
    model: Kind
    folds: Annotated[int, Field(ge=0, le=20)]
    oscillators: Annotated[int, Field(ge=2, le=1024)]
    width: Annotated[int, Field(ge=4, le=4096)]
    strategy: Literal["sequential", "baseline"]
    frames: PositiveInt | None
    baselines: dict[Kind, dict[str, Any] | None]

    @field_validator("folds")
    @classmethod
    def _is_not_one(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("one fold leaves nothing to train on: use 0, or 2 and more")
        return folds


resolve_training = training_resolver(
    Training, "brain", get_args(Kind), ("model", "oscillators", "width", "strategy")
)
