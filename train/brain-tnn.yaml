# The paper's transformer, at a size for a CPU. brain-tnn-paper.yaml is the paper's own protocol.
model: tnn
frames: 4000
epochs: 2
batch_size: 8
optimiser: adam
learning_rate: 0.0005
baselines: {tnn: null, cnn: null}
