"""Auditory scene analysis for a two-eared robot: what is where, while it happens."""
