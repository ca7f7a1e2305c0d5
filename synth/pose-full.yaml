# The model to take to real heads: many subjects, with livelier faces and more varied light.
study: pose
sequences: 240
frames: 60
flicker: 0.01
face: {blinks_per_min: 20, brows_per_min: 10, mouth_per_min: 6, strength: 0.4}
variation: {seat_mm: 3, seat_deg: 3, light_gain: 0.25, light_shift_mm: 25}
train:
  pairs: 8000
  epochs: 16
  baselines: {lenet: {epochs: 16}}
