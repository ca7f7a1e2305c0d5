# Each kind of randomisation left out in turn. The test set has them all.
recipe: pose
set:
  sequences: 28
  frames: 25
  train: {pairs: 400, epochs: 8, baselines: {zero: {}}}
vary:
  without:
    nothing: {}
    seating: {variation: {seat_mm: 0, seat_deg: 0}}
    lighting: {variation: {light_gain: 0, light_shift_mm: 0}}
    expressions: {face: {blinks_per_min: 0, brows_per_min: 0, mouth_per_min: 0, glances_per_min: 0}}
    sensor effects: {noise: 0, train.augment: false}
seeds: [0, 1, 2]
metrics: [rmse, mse, interval_coverage]
