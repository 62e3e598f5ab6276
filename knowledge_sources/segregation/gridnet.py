"""TS-TFGridNet of Wu and Wang (2025) as a baseline: tag the mixture, then extract each tagged class from it."""

FEATURES = "spectra-16ms-1"
WINDOW = 256
"""Samples in a frame: 16 ms, every 8 ms."""
