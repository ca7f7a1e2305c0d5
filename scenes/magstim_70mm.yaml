# A Magstim 70 mm figure-of-eight. Copy it for another coil of circular windings.
# In the coil's frame, y is along the handle's prolongation and z points into the head.
wings: # a sense of 1 runs from x to y
  - {centre_mm: [-45, 0], sense: -1}
  - {centre_mm: [45, 0], sense: 1}
turns: 9
radii_mm: [28, 44] # of the first turn and the last
layers_mm: [-4.17, -6.5, -8.83] # the z of each; they share the current
