# Adapting the shipped model to a lab's footage: what `train DATASET --from shipped` runs.
model: anyrig
pairs: 480
epochs: 4
batch_size: 2
learning_rate: 0.001
# The baselines need a pose for each frame, and keep the settings that they have in train/pose.yaml.
baselines:
  flow_ridge: {pairs: 1600}
  lenet: {pairs: 1600}
