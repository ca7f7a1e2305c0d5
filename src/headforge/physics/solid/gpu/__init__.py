"""The solid solver on an NVIDIA GPU, for many impacts at once. It needs the extra `cuda`."""
