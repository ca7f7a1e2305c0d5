# The paper's four networks on its datasets I and II. It has the impacts of hood-range-resolution: --reuse them.
recipe: hood
set:
  vehicles: 120
  points: 3
  setting: draft
  headform: child
  speeds_km_h: [40]
  train: {epochs: 4, batch_size: 16, baselines: {constant: {}}}
vary:
  train.model: [resnet50, mobilenet, squeezenet, shufflenet]
  train.channels: [I, II]
seeds: [0, 1, 2]
metrics: [relative_error, mae, band_agreement]
