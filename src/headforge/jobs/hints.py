"""What an ablation needs to know of a study. Each study's `scenes.ABLATION` is one of these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class AblationHints:
    # From a recipe, to the changes that make it take seconds but leave a sample's cost as it is.
    shrink: Callable[[Any], dict[str, Any]]
    shrink_training: Mapping[str, Any] = field(default_factory=dict)
    # What an epoch's cost is in proportion to, from a training recipe and the number of training samples.
    epoch_size: Callable[[Any, int], float] = lambda _, samples: samples
    # The same for common stages, from a recipe. Those not named cost the same at any size.
    common_sizes: Mapping[str, Callable[[Any], float]] = field(default_factory=dict)
    # Keys that say how a sample is shown to a model, not what it is. The test set follows each variant's.
    input_keys: tuple[str, ...] = ()
    # Raise it when a change to training or scoring changes the results, so that no table mixes old and new.
    training_version: int = 1
