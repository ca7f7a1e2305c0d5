# The paper's two ways to train on its six tasks, with its CNN, on a coarse head.
recipe: brain
model: cnn
set:
  sources: 48
  variants: 6
  head.voxel_mm: 8
  compression: {modes: 96, pilot: 32}
  train: {epochs: 8, baselines: {zero: {}}}
vary:
  train.strategy: [baseline, sequential]
seeds: [0, 1, 2]
metrics: [mps_rmse, mps_r2, displacement_rmse_mm]
