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
"""Seconds by which an onset may be off."""
BRIDGED = 1.0
"""Seconds without a detection that do not end an event, as in the `events` stage."""


def likeliest_event(scenes: Sequence[Scene], name: str) -> list[TimedEvent]:
    """The task names each recording's class, and says that it holds one event at most: the highest-scoring is given."""
    peaks = []
    onset = 0.0
    last_heard = -np.inf
    for scene in scenes:
        if name in scene.detected:
            if scene.start - last_heard > BRIDGED:
                onset = scene.start
            last_heard = scene.end
            peaks.append((scene.classes[name], onset))
    return [(name, max(peaks)[1])] if peaks else []


def score_events(true: Sequence[TimedEvent], said: Sequence[TimedEvent]) -> Tally:
    """A wrong class at the right time is one error, a substitution; any other unpaired event is one too."""
    shape = len(true), len(said)
    timely = np.array([abs(onset - other) <= COLLAR for _, onset in true for _, other in said], bool).reshape(shape)
    alike = np.array([label == other for label, _ in true for other, _ in said], bool).reshape(shape)
    # One hit is worth more than all substitutions together.
    worth = np.where(timely, np.where(alike, len(true) + 1, 1), 0)
    pairs = linear_sum_assignment(worth, maximize=True)
    hits = int((timely & alike)[pairs].sum())
    paired = int(timely[pairs].sum())
    errors = len(true) + len(said) - paired - hits
    return Counter(true_events=len(true), said_events=len(said), event_hits=hits, event_errors=errors)
