# The default model, and the default of every key. Other recipes state only what they change.
model: segment # or anares, rawres, uniform, mean
seed: 0
epochs: 3
batch_size: 6
optimiser: muon # or adam, soap
learning_rate: 0.02
weight_decay: 0
schedule: cosine # or constant, exponential
patience: null # epochs without a better validation loss before stopping; null never stops early
keep: last # or the epoch with the least validation loss, `best`

samples: 5000 # training holds at most this many patches or windows, so its memory stays flat
width: 24 # the first level's channels
tissue_share: 0.3 # anares: of `epochs`, for its first step
loss: relative # anares and rawres: or `mse` of the field strength, the paper's

# Trained beside the model, on the same split, with these changes to the keys above. null drops one.
baselines:
  mean: {}
  uniform: {}
  anares: {width: 8, epochs: 6, batch_size: 2, learning_rate: 0.01}
  rawres: {width: 8, epochs: 6, batch_size: 2, learning_rate: 0.01}
