"""Many jobs at once, on local cores or a cluster, and the record of those that are finished."""
