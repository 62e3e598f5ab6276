"""Auditory scene analysis for a two-eared robot: what is where, while it happens.

`casa.replay` analyses a recording, `casa.Listener` takes live samples, and `casa.represent` gives what the front end
makes of an array. `__init__.pyi` lists all the names; each is imported when it is first used.
"""

import os

import lazy_loader

# onnxruntime stores a device id and sends usage events to Microsoft, unless this is set before it is imported. Every
# path to it passes through here first: commands, programs, training and worker processes.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
