# The paper's data: 5,184 impacts of 2 to 40 rad/s, six variants of each source, split at random.
study: brain
sources: 864
variants: 6
augment: {peak_rad_s: [2, 40], peak_rad_s2: null, onset_ms: [31, 31]}
split: {by: random, validation: 0.1, test: 0.2}
