"""Renderers and solvers: where labels come from."""
