# The paper's protocol for its CNN. It took 35 hours on a V100.
model: cnn
strategy: sequential
frames: null
epochs: 400
batch_size: 256
optimiser: adam
learning_rate: 0.0001
schedule: constant
patience: 30
folds: 5
baselines: {tnn: null, cnn: null}
