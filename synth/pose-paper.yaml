# The paper's data: one rigid head in 5,000 poses. Its 70/20/10 split is cut as three stretches.
study: pose
sequences: 1
frames: 5000
face: {blinks_per_min: 0, brows_per_min: 0, mouth_per_min: 0, glances_per_min: 0}
split: {by: stretch, validation: 0.2, test: 0.1}
train:
  pairs: 3500
  baselines: {lenet: {epochs: 40}}
