# The default model, and the default of every key. Other recipes state only what they change.
model: keyframe # or anyrig, lenet, flow_ridge, zero
seed: 0
pairs: 1600 # training uses at most about this many pairs of frames, so its memory stays flat
epochs: 10
batch_size: 8
optimiser: adam # or soap, muon
learning_rate: 0.004
weight_decay: 0.0001
schedule: cosine # or constant
patience: 6 # epochs without a better validation loss before stopping; null never stops early
keep: best # the epoch with the least validation loss, or the last
augment: true

channels: 16 # keyframe and anyrig: the width of the network that weights the cells
views: 0 # anyrig: above 0, train only a new head finder, on so many images an epoch
picture_px: [80, 60] # lenet: each of the four pictures in its grid

# Trained beside the model, on the same split, with these changes to the keys above. null drops one.
baselines:
  zero: {}
  flow_ridge: {}
  lenet: {patience: 6, keep: best, epochs: 20, batch_size: 16, learning_rate: 0.001, weight_decay: 0.00001, augment: false}
