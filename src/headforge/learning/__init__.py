"""The training loop, stored models and intervals."""
