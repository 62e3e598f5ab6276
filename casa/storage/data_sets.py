"""The names of the files that lie beside a data set's recordings."""

MANIFEST = "manifest.csv"
CLASS_MAP = "classes.toml"
YAW_SUFFIX = ".yaw.csv"
IMAGES_SUFFIX = ".images"
"""These two follow a recording's name: for the head's direction, and for the folder with each source alone."""
