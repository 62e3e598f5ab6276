"""The event-based error rate of DCASE 2017 task 2, which judges onsets alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from casa.models.evaluation.scoring import Tally
from casa.records import Scene

TimedEvent = tuple[str, float]
"""A class and an onset in seconds."""
COLLAR = 0.5
BRIDGED = 1.0
"""Seconds without a detection that do not end an event, as in the `events` stage."""


def detected_onsets(scenes: Sequence[Scene]) -> list[TimedEvent]:
    onsets, last_heard = [], dict[str, float]()
    for scene in scenes:
        onsets += [(name, scene.start) for name in scene.detected if scene.start - last_heard.get(name, -9) > BRIDGED]
        last_heard |= dict.fromkeys(scene.detected, scene.end)
    return onsets


def score_events(true: Sequence[TimedEvent], said: Sequence[TimedEvent]) -> Tally:
    """A wrong class at the right time is one error, a substitution; any other unpaired event is one too."""
    shape = len(true), len(said)
    timely = np.array([abs(onset - other) <= COLLAR for _, onset in true for _, other in said], bool).reshape(shape)
    alike = np.array([label == other for label, _ in true for other, _ in said], bool).reshape(shape)
    pairs = linear_sum_assignment(timely * np.where(alike, len(true) + 1, 1), maximize=True)
    hits, paired = int((timely & alike)[pairs].sum()), int(timely[pairs].sum())
    errors = len(true) + len(said) - paired - hits
    return Counter(true_events=len(true), said_events=len(said), event_hits=hits, event_errors=errors)
