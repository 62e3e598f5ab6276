"""The binaural simulator: sounds, rooms, scenes and a robot with a neck."""
