# Short sequences on random rigs: what the shipped model learns to weight cells, and its intervals, from.
study: pose
seed: 200
sequences: 360
frames: 25
flicker: 0.005
motion: {amplitude_mm: 1.8, amplitude_deg: 1.8, cycles_per_frame: [0.03, 0.08], gentle_share: 0.3}
face: {blinks_per_min: 25, strength: 0.5, training_liveliness: 8}
skin: {smooth_share: 0.3}
variation: {seat_mm: 3, seat_deg: 4}
realism:
  infrared: 0.25
  natural_eyes: 0.5
  hair: 0.4
  beard: 0.1
  glasses: 0.25
  torso: 0.4
  hands: 0.08
  tubes: 0.08
  clutter: 0.15
  room: 0.15
  random_lights: 0.35
  random_coil: 0.2
  low_light: 0.2
  vibration: 0.05
  compression: 0.35
  low_light_exposure: [0.025, 0.12]
  crf: [17, 25]
placement:
  cameras: 2
  azimuth_deg: [-65, 65]
  elevation_deg: [-35, 30]
  chin_share: 0.05
  distance_mm: [110, 450]
  field_mm: [130, 330]
split: {validation: 0.16, test: 0.01}
train:
  model: anyrig
  pairs: 9600
  epochs: 5
  batch_size: 4
  optimiser: soap
  learning_rate: 0.005
  weight_decay: 0.05
  patience: null
  keep: last
  baselines: {zero: null, flow_ridge: null, lenet: null}
