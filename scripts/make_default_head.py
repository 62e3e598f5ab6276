"""Reduce MIT's KEMAR, as packaged in Debian's libmysofa1, to the default head's rings of directions.

python scripts/make_default_head.py /usr/share/libmysofa/MIT_KEMAR_normal_pinna.sofa
"""

import sys
from pathlib import Path

import numpy as np

from casa.heads import DEFAULT_HEAD_FILE, TAPS
from casa.spatial.sofa import read_sofa

ELEVATIONS = [0, -30, 20, 40, 60]

arrays = {"elevations": np.array(ELEVATIONS)}
for elevation in ELEVATIONS:
    ring = read_sofa(Path(sys.argv[1]), elevation)
    arrays[f"azimuths {elevation}"] = ring.azimuths
    arrays[f"impulses {elevation}"] = ring.impulses[..., :TAPS]
np.savez_compressed(DEFAULT_HEAD_FILE, allow_pickle=False, **arrays)
