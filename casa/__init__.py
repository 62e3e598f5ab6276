"""Auditory scene analysis for a two-eared robot: what is where, while it happens."""

import os

# onnxruntime stores a device id and sends usage events to Microsoft, unless this is set before it is imported. Every
# path to it passes through here first: commands, programs, training and worker processes.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
