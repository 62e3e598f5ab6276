"""Closed-loop simulations, scored against their truth."""
