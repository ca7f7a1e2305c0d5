"""The keys of a training recipe. `train/assault.yaml` holds their defaults and meanings."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from headforge.jobs.recipes import Settings
from headforge.learning.recipes import TrainingRecipe, training_resolver

Kind = Literal["mlp", "paper", "gp", "linear", "draft", "constant"]
FoldCount = Annotated[int, Field(ge=2, le=20)]


class Grid(Settings):
    learning_rate: Annotated[list[Annotated[float, Field(ge=1e-12, le=1e30)]], Field(min_length=1)]
    layers: Annotated[list[Annotated[int, Field(ge=1, le=20)]], Field(min_length=1)]
    neurons: Annotated[list[Annotated[int, Field(ge=1, le=1024)]], Field(min_length=1)]
    sample: Annotated[int, Field(ge=1, le=1_000_000)] | None


class Boosting(Settings):
    folds: FoldCount
    inner_folds: FoldCount
    depths: Annotated[list[Annotated[int, Field(ge=1, le=12)]], Field(min_length=1)]
    rounds: Annotated[list[Annotated[int, Field(ge=1, le=5000)]], Field(min_length=1)]
    resamples: Annotated[int, Field(ge=2, le=1000)]


class Training(TrainingRecipe):
    model: Kind
    folds: FoldCount
    grid: Grid
    injury: Boosting
    baselines: dict[Kind, dict[str, Any] | None]


resolve_training = training_resolver(Training, "assault", get_args(Kind), ())
