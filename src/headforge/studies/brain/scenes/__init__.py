"""What is simulated: the recipe, and seeded head rotations."""

from headforge.studies.brain.scenes.recipe import resolve_recipe

__all__ = ["resolve_recipe"]
