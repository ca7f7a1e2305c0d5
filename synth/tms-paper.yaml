# The paper's 15 heads, 5 of them held out. It had 32,400 placements on each; a shard holds a head, and at most 2,000.
study: tms
seed: 1
heads: 15
placements: 2000
split: {validation: 0.13, test: 0.33}
