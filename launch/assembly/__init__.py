"""From options and presets to a running session."""
