"""From binaural cues to the directions of the sources, and their number."""
