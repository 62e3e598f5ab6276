"""The stages of the system in Trowitzsch (2019), which `--preset thesis` runs as a baseline."""
