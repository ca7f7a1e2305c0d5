# A head coil in an MRI bore. docs/pose.md defines the frame: x to the subject's right,
# y out of the face, z to the crown, in mm from the centre of rotation.

nose_tip_mm: [0, 108, -30] # where each head is seated

coil:
  inner_radius_mm: 128
  ends_mm: [-125, 115] # z of the two rings
  rungs: 8
  rung_width_mm: 14
  thickness_mm: 8
  turn_deg: 0 # 0 puts a rung over the nose
  albedo: 0.25

bore:
  radius_mm: 300
  albedo: 0.6

auto_exposure: 0.7 # how far the exposure follows the skin's reflectance: 0 not at all, 1 fully

# Glowing discs. White matter 100 mm from one has radiance `intensity`; the sensor is full at 1.
lights:
  left: {position_mm: [-145, 240, 45], aim_mm: [0, 70, 0], radius_mm: 30, intensity: 4.6}
  right: {position_mm: [145, 240, 45], aim_mm: [0, 70, 0], radius_mm: 30, intensity: 4.6}

# As OpenCV gives them: rvec and tvec_mm take a point from the rig's frame to the camera's.
# These two are 205 mm from the axis, 30 degrees to each side, with the crown at the picture's top.
cameras:
  cam0:
    size_px: [320, 240]
    focal_px: [270, 270]
    centre_px: [159.5, 119.5]
    distortion: [0, 0, 0, 0, 0] # k1, k2, p1, p2, k3
    rvec: [0.6346, 1.8585, -1.8298]
    tvec_mm: [-27.5, -3.2, 203.1]
  cam1:
    size_px: [320, 240]
    focal_px: [270, 270]
    centre_px: [159.5, 119.5]
    distortion: [0, 0, 0, 0, 0]
    rvec: [0.6346, -1.8585, 1.8298]
    tvec_mm: [27.5, -3.2, 203.1]
