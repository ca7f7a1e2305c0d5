# The demo, in about 4 minutes on 2 cores, and the default of every key. Other recipes state what they change.
study: pose
seed: 0
sequences: 56
frames: 42 # in each sequence
frame_rate_hz: 30

heads: embedded # or a mesh, a folder of meshes, a Headspace folder, or a name in assets_manifest.yaml
heads_units: mm # of your meshes: mm, cm or m
heads_axes: +Y up, +Z face # of your meshes
subjects: null # how many different heads; null gives each sequence its own, while they last
select: {} # by metadata, such as {sex: female, age_years: [18, 40]}
exclude: [] # by name, such as ["00012"]

rig: head_coil # a name in scenes/ or a file; change its keys like rig.coil.rungs=8

renderer: raster # or cycles
cycles_samples: 32
cycles_bounces: 4 # 0 is direct light only
cycles_device: cpu # or gpu

noise: 2 # the sensor's standard deviation, in grey levels
blur_px: 0 # the standard deviation of a Gaussian defocus
flicker: 0 # the relative standard deviation of each picture's exposure

motion:
  kind: sinusoids # or drift, replay, still
  # sinusoids: each degree of freedom has its own frequency, which wanders within the range
  amplitude_mm: 1.5
  amplitude_deg: 1.5
  cycles_per_frame: [0.05, 0.08]
  jitter: 0.03 # white noise, as a share of the amplitude
  gentle_share: 0.3 # of the sequences that hold no test frame: these move 2 to 30 times less
  # drift: a slow wander with sudden nods, within the same amplitudes
  drift_per_min: 1.0 # mm or degrees
  nods_per_min: 6
  nod_deg: 1.0
  # replay: a realignment file
  file: null
  format: null # fsl, spm, afni, fmriprep or csv; null takes it from the file's name
  frames_per_row: 1

face: # embedded heads only; a rate of 0 turns that action off
  blinks_per_min: 15
  brows_per_min: 4
  mouth_per_min: 4
  glances_per_min: 20
  strength: 0.3 # of brow and mouth actions; 1 is a full expression
  training_liveliness: 5 # training sequences have this many times the brow and mouth actions

skin: # embedded heads only
  contrast: 1 # of blotches, pores, freckles and stubble
  smooth_share: 0.3 # of the sequences that hold no test frame: these have 2 to 8 times less contrast

variation: # standard deviations, drawn once for each sequence
  seat_mm: 2
  seat_deg: 2
  light_gain: 0.15 # relative
  light_shift_mm: 15
  camera_shift_mm: 0 # the calibration follows the camera
  camera_turn_deg: 0
  coil_radius_mm: 0
  coil_turn_deg: 0

realism: # the share of sequences that have each of these: 0 or false for none, 1 or true for all
  # embedded heads only
  infrared: 0 # near-infrared looks: smooth, pale skin, a grey sclera, a pale iris and glints
  natural_eyes: 0 # lashes, and a duller sclera
  hair: 0 # of any shade and style, or bald, in place of dark cropped hair
  beard: 0
  glasses: 0 # frames without lenses
  # around the head
  torso: 0 # clothed, and breathing
  hands: 0 # two, which wander near the face
  tubes: 0 # one to four, which hang from the rig and end near the mouth
  clutter: 0 # patterned objects, beside and behind the head
  room: 0 # patterned walls, in place of the coil and the bore
  random_lights: 0 # two or three unequal lamps on any side, in place of the rig's
  random_coil: 0 # in place of the rig's
  # the camera
  low_light: 0 # a short exposure, with shot noise and clipped blacks
  vibration: 0
  compression: 0 # H.264, in runs of 100 frames
  # how much, where they apply
  breathing_mm: 4 # the chest's rise in a breath
  low_light_exposure: [0.03, 0.05] # relative; this gives a median level of about 22
  full_well_electrons: 20000 # in a white pixel, which sets the shot noise
  vibration_deg: 0.05 # the standard deviation of a camera's rotation about each axis
  crf: [23, 23] # x264's constant rate factor

placement: # cameras placed at random for each sequence, in place of the rig's, whose image size they take
  cameras: null # how many; null keeps the rig's
  azimuth_deg: [-60, 60] # about the body's axis, from the nose towards the right ear
  elevation_deg: [-25, 25] # towards the crown
  chin_share: 0 # of the cameras: these look along the body, from over the chest
  roll_deg: 15 # at most, either way
  distance_mm: [130, 220] # from the face; less where the bore is in the way
  field_mm: [170, 280] # the width of the image at the face
  aim_mm: 8 # the standard deviation of the point looked at

passes: [] # more fields: any of depth, mask, normals, flow, landmarks and template

calibration_error: # standard deviations of how far the stored calibration is from the truth
  shift_mm: 0
  turn_deg: 0
  focal: 0 # relative

split:
  by: auto # head, sequence or stretch, the first that has three groups; `random` is the paper's, and leaky
  validation: 0.15
  test: 0.15

train: {} # changes to the training recipe, train/pose.yaml
