"""How soon the head faces a talker."""

from collections import Counter

import numpy as np

from casa.conventions import HOP, RATE, Array, angle_between
from casa.models.evaluation.scoring import Tally

FACED = 10.0
"""Degrees."""
STAY_SECONDS = 0.5
"""A head that only swings past the talker has not faced them."""


def score_orienting(yaw: Array, world_azimuth: float, onset: float) -> Tally:
    """`yaw` holds each hop of the trial. A talker who is never faced counts with all the time to its end."""
    is_faced = angle_between(yaw[round(onset * RATE / HOP) :], world_azimuth) <= FACED
    stays = np.lib.stride_tricks.sliding_window_view(is_faced, round(STAY_SECONDS * RATE / HOP)).all(axis=1)
    hops = int(stays.argmax()) if stays.any() else len(is_faced)
    return Counter(talkers=1, talkers_faced=int(stays.any()), hops_to_face=hops)
