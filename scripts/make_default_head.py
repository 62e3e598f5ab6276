"""Reduce MIT's KEMAR, as packaged in Debian's libmysofa1, to the default head's horizontal plane.

python scripts/make_default_head.py /usr/share/libmysofa/MIT_KEMAR_normal_pinna.sofa
"""

import sys
from pathlib import Path

import numpy as np

from casa.heads import DEFAULT_HEAD_FILE, TAPS
from casa.spatial.sofa import read_sofa

responses = read_sofa(Path(sys.argv[1]))
np.savez_compressed(DEFAULT_HEAD_FILE, azimuths=responses.azimuths, impulses=responses.impulses[..., :TAPS])
