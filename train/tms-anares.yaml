# For a CPU. tms-paper.yaml has the paper's protocol.
model: anares
width: 8
epochs: 30
batch_size: 2
learning_rate: 0.008
baselines: {uniform: null, anares: null, rawres: null}
