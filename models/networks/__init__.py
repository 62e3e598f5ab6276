"""The torch definitions of the learned stages."""
