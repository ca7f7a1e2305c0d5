# The default model, and the default of every key. Other recipes state only what they change.
model: modal # or tnn, cnn, zero
seed: 0
epochs: 30
batch_size: 16 # modal: impacts; tnn and cnn: frames
optimiser: soap # or adam, muon
learning_rate: 0.015
weight_decay: 0
schedule: cosine # or constant
patience: null # epochs without a better validation loss before stopping; null never stops early
keep: best # the epoch with the least validation loss, or the last
folds: 0 # also cross-validate, by source, in this many folds

oscillators: 32 # modal: the size of its state
width: 192 # modal: of its hidden layers

strategy: sequential # tnn and cnn: one network for the six tasks in turn; `baseline` is one for each
frames: 2000 # tnn and cnn: how many frames a task trains on; null is all

# Trained beside the model, on the same split, with these changes to the keys above. null drops one.
baselines:
  zero: {}
  tnn: {epochs: 1, frames: 600, batch_size: 8, optimiser: adam, learning_rate: 0.0005}
  cnn: {epochs: 3, frames: 6000, batch_size: 64, optimiser: adam, learning_rate: 0.003}
