# The paper's CNN, at a size for a CPU. brain-cnn-paper.yaml is the paper's own protocol.
model: cnn
frames: null
epochs: 20
batch_size: 64
optimiser: adam
learning_rate: 0.003
baselines: {tnn: null, cnn: null}
