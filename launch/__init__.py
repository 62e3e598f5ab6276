"""Putting a session together: the command line, presets, the Python interface and the dashboard."""
