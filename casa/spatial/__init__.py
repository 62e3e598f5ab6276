"""Where things are: responses from SOFA files, and the yaw of the head."""
