"""What the robot does about what it hears."""
