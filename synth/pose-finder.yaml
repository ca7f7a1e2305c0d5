# Single frames from every side, with labels for each pixel: what the shipped model learns to find heads from.
study: pose
seed: 100
sequences: 480
frames: 1
noise: 0 # training adds its own, anew in each epoch
passes: [mask, template]
rig: {cameras: {cam0: {size_px: [176, 176]}, cam1: null}}
motion: {kind: still}
face: {blinks_per_min: 60, brows_per_min: 20, mouth_per_min: 30, glances_per_min: 60, strength: 0.8, training_liveliness: 1}
skin: {smooth_share: 0.5}
variation: {seat_mm: 4, seat_deg: 7}
realism:
  infrared: 0.25
  natural_eyes: 0.85
  hair: 0.8
  beard: 0.25
  glasses: 0.3
  torso: 0.8
  hands: 0.35
  tubes: 0.25
  clutter: 0.6
  room: 0.5
  random_lights: 0.85
  random_coil: 0.85
placement:
  cameras: 8
  azimuth_deg: [-100, 100]
  elevation_deg: [-45, 45]
  chin_share: 0.25
  roll_deg: 10
  distance_mm: [140, 1100]
  field_mm: [120, 420]
  aim_mm: 18
split: {validation: 0.02, test: 0.02}
train:
  model: anyrig
  views: 4096
  epochs: 70
  batch_size: 32
  optimiser: muon
  learning_rate: 0.003
  weight_decay: 0.05
  patience: null
  keep: last
