# How many heads the tracker needs. The frames are as many in each variant; two of its heads, or 30%, are held out.
recipe: pose
set:
  sequences: 28
  frames: 25
  train: {pairs: 400, epochs: 8, baselines: {zero: {}}}
vary:
  subjects: [3, 8, 28]
seeds: [0, 1, 2]
metrics: [rmse, mse, interval_coverage]
