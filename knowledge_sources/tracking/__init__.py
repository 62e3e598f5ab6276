"""From the directions of one block to sources that last."""
