"""From a trained network to a file that users can run: export, thresholds and the card."""
