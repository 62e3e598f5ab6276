"""What models learn from: collections of sounds, their augmentation, and random scenes with their truth."""
