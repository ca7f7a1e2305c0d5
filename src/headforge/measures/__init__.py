"""Coordinate frames and the quantities that studies report."""
