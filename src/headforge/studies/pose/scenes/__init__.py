"""What is rendered: the rig, the subjects and their motion."""

from headforge.studies.pose.scenes.recipe import resolve_recipe

__all__ = ["resolve_recipe"]
