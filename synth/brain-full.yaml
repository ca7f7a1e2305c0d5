# The model to use: as many impacts as the paper's, from more sources, and longer training.
study: brain
sources: 2592
variants: 2
compression: {modes: 384, pilot: 192}
split: {validation: 0.03, test: 0.06}
train:
  epochs: 16
  baselines:
    tnn: {frames: 1200}
    cnn: {frames: 12000}
