# The paper's protocol, which needs a GPU. For the single network, add --set model=rawres.
model: anares
width: 8
samples: 20000
epochs: 50
batch_size: 16
optimiser: adam
learning_rate: 0.005
schedule: exponential
keep: best
tissue_share: 1
loss: mse
baselines: {uniform: null, anares: null, rawres: null}
