# Each augmentation left out in turn, on a coarse head. The test set has them all.
recipe: brain
set:
  sources: 48
  variants: 6
  head.voxel_mm: 8
  compression: {modes: 96, pilot: 32}
  train: {epochs: 20, width: 96, baselines: {zero: {}}}
vary:
  without:
    nothing: {}
    permuting: {augment.permute: false}
    turning: {augment.turn_deg: 0}
    scaling: {augment.peak_rad_s: null}
    mirroring: {augment.mirror: false}
    shifting: {augment.onset_ms: [31, 31]}
    all: {augment: {permute: false, turn_deg: 0, peak_rad_s: null, mirror: false, onset_ms: [31, 31]}}
seeds: [0, 1, 2]
metrics: [mps_rmse, mps_r2, out_of_range_share]
