"""Takes the echo of the robot's loudspeaker out of its ears."""
