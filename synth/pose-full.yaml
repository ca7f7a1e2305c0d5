# A better model of the default rig: many subjects, with more varied seating and light.
study: pose
sequences: 240
frames: 42
flicker: 0.01
face: {strength: 0.4, training_liveliness: 4}
variation: {seat_mm: 3, seat_deg: 3, light_gain: 0.25, light_shift_mm: 25}
train:
  pairs: 6000
  epochs: 14
  # Validation faces are calm, so their loss levels off before expressions are learned.
  patience: null
  keep: last
