# For a CPU. tms-paper.yaml has the paper's protocol.
model: rawres
width: 8
epochs: 10
batch_size: 4
baselines: {uniform: null, anares: null, rawres: null}
