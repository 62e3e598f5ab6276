"""The fast lane: what the robot knows and does before a block is complete."""
