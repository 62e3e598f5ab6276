"""Soft masks for the tracked sources, and their sound."""
