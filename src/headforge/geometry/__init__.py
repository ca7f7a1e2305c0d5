"""Cameras and textured meshes, as plain data."""
