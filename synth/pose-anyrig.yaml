# Short sequences on random rigs: what the shipped model learns to weight cells, and its intervals, from.
study: pose
seed: 200
sequences: 200
frames: 25
flicker: 0.005
motion: {amplitude_mm: 2.5, amplitude_deg: 2.5, cycles_per_frame: [0.02, 0.07], gentle_share: 0.5}
face: {blinks_per_min: 25, strength: 0.5, training_liveliness: 6}
skin: {smooth_share: 0.4}
variation: {seat_mm: 3, seat_deg: 4}
realism:
  infrared: 0.3
  natural_eyes: 0.7
  hair: 0.6
  beard: 0.15
  glasses: 0.3
  torso: 0.6
  hands: 0.15
  tubes: 0.15
  clutter: 0.3
  room: 0.25
  random_lights: 0.5
  random_coil: 0.4
  low_light: 0.2
  vibration: 0.1
  compression: 0.4
  low_light_exposure: [0.03, 0.2]
  crf: [16, 26]
placement:
  cameras: 2
  azimuth_deg: [-70, 70]
  elevation_deg: [-35, 30]
  chin_share: 0.08
  distance_mm: [120, 700]
  field_mm: [140, 420]
split: {validation: 0.22, test: 0.02}
train:
  model: anyrig
  pairs: 4800
  epochs: 8
  batch_size: 3
  optimiser: soap
  learning_rate: 0.004
  baselines: {zero: null, flow_ridge: null, lenet: null}
