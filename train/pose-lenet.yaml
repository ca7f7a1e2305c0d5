# The paper's network and protocol. docs/pose.md lists what the paper leaves open.
model: lenet
pairs: 3500
epochs: 100
batch_size: 1
learning_rate: 0.0001
weight_decay: 0.00001
schedule: constant
patience: null
augment: false
baselines: {lenet: null}
