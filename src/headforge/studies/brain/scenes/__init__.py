"""What is simulated: the recipe, and seeded head rotations."""

from headforge.jobs.hints import AblationHints
from headforge.studies.brain.scenes.recipe import resolve_recipe

__all__ = ["ABLATION", "resolve_recipe"]
ABLATION = AblationHints(
    shrink=lambda _: {"sources": 16, "variants": 1, "compression.pilot": 6, "recordings.files": []},
    shrink_training={"frames": 64},
    epoch_size=lambda training, impacts: (
        impacts if training.model == "modal" else min(training.frames or 10 * impacts, 10 * impacts)
    ),
    common_sizes={"basis": lambda recipe: recipe.compression.pilot},
)
