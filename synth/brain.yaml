# The demo, in about 8 minutes on 2 cores, and the default of every key. Other recipes state what they change.
study: brain
seed: 0
sources: 480 # how many impacts to generate; with `recordings`, each of yours is one
variants: 2 # of each source
duration_ms: 100

recordings: # your own sources, read as `headforge brain predict` reads them
  files: [] # files or folders
  axes: null
  units: null
  rate_hz: null
  channel: null
  cfc: 180

generator: # the most that a source reaches
  peak_rad_s: 60
  peak_rad_s2: 20000

augment:
  permute: true # variants go through the six orders of the axes
  turn_deg: 90 # the most by which the rotation axis is turned
  peak_rad_s: [2, 50] # null keeps the source's own
  peak_rad_s2: 20000 # scaling stops short of this acceleration; null lets it pass
  mirror: true # when the azimuth at the peak passes 90°; embedded head only
  onset_ms: [5, 35] # where the impact starts; the edges are padded

head:
  voxel_mm: 4
  labels: null # a NIfTI volume of your own, in place of the embedded head
  white_labels: [1]
  grey_labels: [2]
  shear_kpa: 13 # grey matter's, at once
  relaxing_share: 0.86
  relaxation_ms: 1
  stiffening_kpa: 10 # times (Ī₁ − 3); it does not relax
  bulk_mpa: 0.8
  density_kg_m3: 1040
  white_factor: 1.5 # how much stiffer white matter is
  layer_mm: 2 # between the brain and the skull, to which it sticks
  layer_factor: 1.5
  falx_n_m: 450 # its tension; null is no falx
  tentorium: true # rigid
  reference: false # slow: a bulk modulus of 10,000 times the shear modulus, and the whole inertial load
  courant: 0.98 # the time step, as a share of the stable one

compression:
  modes: 320
  pilot: 128 # how many training impacts the modes are fitted to: the more violent ones

split:
  by: source # `random` is the paper's, and leaky
  validation: 0.08
  test: 0.12

train: {} # changes to the training recipe, train/brain.yaml
