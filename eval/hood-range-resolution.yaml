# The paper's twelve windows. For its own scale, which needs a GPU: `recipe: hood-paper`, `model: hood-paper`.
recipe: hood
model: shufflenet
set:
  vehicles: 120
  points: 3
  setting: draft
  headform: child
  speeds_km_h: [40]
  train: {epochs: 4, batch_size: 16, baselines: {constant: {}}}
vary:
  voxels.range_mm: [100, 200, 300, 400]
  voxels.resolution_mm: [20, 10, 5]
seeds: [0, 1, 2]
metrics: [relative_error, mae, band_agreement]
