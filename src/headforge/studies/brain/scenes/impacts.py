"""The impacts of a dataset: each is a variant of a source."""

from dataclasses import dataclass

import numpy as np

from headforge.errors import InputError
from headforge.formats.kinematics import Hints, find_recordings, read_recordings
from headforge.studies.brain.kinematics import peak_speed
from headforge.studies.brain.recordings import to_frames
from headforge.studies.brain.scenes.augment import augment
from headforge.studies.brain.scenes.generator import generate_impact
from headforge.studies.brain.scenes.recipe import Recipe


@dataclass(frozen=True)
class Impact:
    recipe: Recipe
    source: int
    variant: int
    recorded: np.ndarray | None  # the user's source; None is a generated one

    @property
    def name(self) -> str:
        return f"Variant {self.variant} of source {self.source}"

    def spin_rad_s(self) -> np.ndarray:
        recipe, source = self.recipe, self.recorded
        if source is None:
            source = generate_impact(recipe.generator, recipe.duration_ms, self._rng(0))
        mirror = recipe.augment.mirror and recipe.head.labels is None
        settings = recipe.augment.model_copy(update={"mirror": mirror})
        spin = augment(source, self.variant, settings, recipe.duration_ms + 1, self._rng(1 + self.variant))
        return spin.astype(np.float32)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng(
            np.random.SeedSequence(self.recipe.seed, spawn_key=(self.source, stream))
        )


def read_sources(recipe: Recipe) -> dict[str, np.ndarray | None]:
    """By name: the user's recordings in a seeded order, or else places for generated ones."""
    settings = recipe.recordings
    if not settings.files:
        return {f"generated-{index:06d}": None for index in range(recipe.sources)}
    hints = Hints(
        axes=settings.axes, units=settings.units, rate_hz=settings.rate_hz, channel=settings.channel
    )
    sources: dict[bytes, tuple[str, np.ndarray]] = {}
    for path in find_recordings(settings.files):
        for recording in read_recordings(path, hints):
            if isinstance(recording, InputError):
                raise recording
            spin = to_frames(recording, settings.cfc)[0]
            if peak_speed(spin - spin[0]) == 0:
                raise InputError(f"{recording.place}: the head's speed never changes. Leave it out.")
            # A recording that is given twice must not stand in two splits.
            sources.setdefault(spin.tobytes(), (f"{len(sources):06d}-{path.stem}", spin))
    if len(sources) < 3:
        raise InputError(f"recordings.files holds {len(sources)} impacts. The splits need three or more.")
    named = list(sources.values())
    return dict(named[index] for index in np.random.default_rng(recipe.seed).permutation(len(named)))
