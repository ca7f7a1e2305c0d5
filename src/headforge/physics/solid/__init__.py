"""Explicit total-Lagrangian finite elements on voxels."""
