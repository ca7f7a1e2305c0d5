"""Recipes and the shard runner."""
