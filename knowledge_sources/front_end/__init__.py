"""The auditory front end: streaming representations of the two ear signals."""
