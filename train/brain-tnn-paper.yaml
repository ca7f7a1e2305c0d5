# The paper's protocol for its transformer. It took a week on a V100.
model: tnn
strategy: sequential
frames: null
epochs: 500
batch_size: 40
optimiser: adam
learning_rate: 0.0001
schedule: constant
patience: 30
folds: 5
baselines: {tnn: null, cnn: null}
