"""What is stimulated: seeded heads, their T1 images, coils and their placements."""

from headforge.jobs.hints import AblationHints
from headforge.studies.tms.scenes.recipe import resolve_recipe

__all__ = ["ABLATION", "resolve_recipe"]
ABLATION = AblationHints(
    shrink=lambda recipe: {"heads": 3, "placements": min(recipe.placements, 16)},
    shrink_training={"samples": 16},
    epoch_size=lambda training, windows: (
        training.samples if training.model == "segment" else min(training.samples, windows)
    ),
    input_keys=("window_mm",),
)
