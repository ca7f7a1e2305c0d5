# The default model, and the default of every key. Other recipes state only what they change.
model: guided # or maps, resnet50, mobilenet, squeezenet, shufflenet, draft, constant
seed: 0
epochs: 25
batch_size: 32
optimiser: soap # or adam, muon
learning_rate: 0.004
weight_decay: 0.05 # with adam it is an L2 penalty: use 0
schedule: cosine # or constant
patience: null # epochs without a better validation loss before stopping; null never stops early
keep: last # or the epoch with the least validation loss, `best`
folds: 5 # one network for each fold of vehicles that it holds out; the model is their mean. 0 is one network.
loss: relative # or `mse` of HIC, the paper's

width: 16 # guided and maps: the first layer's channels
channels: II # the paper's networks: dataset I (structure) or II (structure, outer panel, inner panel)
imagenet: null # the paper's networks: a safetensors file of torchvision's weights to start from

# Trained beside the model, on the same split, with these changes to the keys above. null drops one.
baselines:
  constant: {}
  draft: {}
  maps: {epochs: 40, learning_rate: 0.008}
  resnet50: {epochs: 5, folds: 0, optimiser: adam, learning_rate: 0.0003, weight_decay: 0, keep: best}
