"""Two renderers of one plain-data scene: Blender's Cycles and a numba rasteriser."""
