"""What is struck: seeded vehicles, and the recipe that draws them."""

from headforge.jobs.hints import AblationHints
from headforge.studies.hood.scenes.recipe import resolve_recipe

__all__ = ["ABLATION", "resolve_recipe"]
ABLATION = AblationHints(
    shrink=lambda recipe: {"vehicles": min(recipe.vehicles, 8), "points": min(recipe.points, 3)},
    input_keys=("voxels",),
)
