# The small job that `blender -b -P synth/render.py` renders when it is given no recipe.
study: pose
renderer: cycles
sequences: 1
frames: 6
cycles_samples: 16
