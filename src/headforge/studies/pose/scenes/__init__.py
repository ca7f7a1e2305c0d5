"""What is rendered: the rig, the subjects and their motion."""

from headforge.jobs.hints import AblationHints
from headforge.studies.pose.scenes.recipe import resolve_recipe

__all__ = ["ABLATION", "resolve_recipe"]
ABLATION = AblationHints(
    shrink=lambda recipe: {
        "sequences": min(recipe.sequences, 4),
        "frames": min(recipe.frames, 12 if recipe.renderer == "cycles" else 42),
    },
    shrink_training={"pairs": 96},
    epoch_size=lambda training, _: training.pairs,
)
