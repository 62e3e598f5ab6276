"""The event-based error rate of DCASE 2017 task 2, which judges onsets alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from casa.conventions import Array
from casa.knowledge_sources.identification.fusion import probability
from casa.knowledge_sources.thesis.perceptron import FRAME_SECONDS
from casa.models.evaluation.scoring import Tally, tally_events

TimedEvent = tuple[str, float]
"""A class and an onset in seconds."""
COLLAR = 0.5
"""Seconds by which an onset may be off."""
SHORTEST_PAUSE = 0.2
"""Seconds. A dip of a frame detector's scores ends an event if it is longer than this, and than their smoothing."""
EDGE = 0.5
"""The share of its peak at which an event's smoothed score begins. There, smoothing does not move a step."""
SMOOTHINGS = (3, 5, 9, 15, 25)
"""The frames that validation may choose to average."""
THRESHOLDS = np.linspace(0.2, 0.99, 80)
NEIGHBOURS = 15
"""A threshold is judged with so many around it, since a few clips make their errors jump."""


def likeliest_onset(scores: Array, detected: Array, frame_seconds: float, bridged: float) -> float | None:
    """Where the run of `detected` frames starts that holds the best of their `scores`; None if there is none.

    The task says that a recording holds one event at most. Pauses of up to `bridged` seconds do not end a run.
    """
    frames = np.flatnonzero(detected)
    if not len(frames):
        return None
    best = frames[scores[frames].argmax()]
    pauses = (np.diff(frames, prepend=-np.inf) - 1) * frame_seconds
    starts = frames[pauses > bridged]
    return float(starts[starts <= best][-1] * frame_seconds)


class OnsetRule(NamedTuple):
    """There is an event if the mean probability of so many frames in a row reaches the threshold."""

    smoothing: int
    threshold: float

    def onset(self, logits: Array) -> float | None:
        """In seconds, from one class's logits [frames]."""
        peak, onset = _candidate(logits, self.smoothing)
        return onset if peak >= self.threshold else None


def _candidate(logits: Array, smoothing: int) -> tuple[float, float]:
    """The highest smoothed probability of a recording, and the onset of the event that it lies in."""
    smoothed = uniform_filter1d(probability(logits), smoothing, mode="constant")
    peak = float(smoothed.max())
    bridged = max(SHORTEST_PAUSE, smoothing * FRAME_SECONDS)
    return peak, likeliest_onset(smoothed, smoothed >= EDGE * peak, FRAME_SECONDS, bridged) or 0.0


def choose_onset_rule(logits: Array, onsets: Array) -> tuple[OnsetRule, float]:
    """The rule with the lowest error rate, and that rate, if as many recordings hold an event as do not.

    `logits` are one class's [recordings, frames], and the true `onsets` [recordings] are NaN where there is none.
    """
    happens = ~np.isnan(onsets)
    weights = np.where(happens, 1 / max(1, happens.sum()), 1 / max(1, (~happens).sum()))
    rates = []
    for smoothing in SMOOTHINGS:
        peaks, found = np.array([_candidate(each, smoothing) for each in logits]).T
        said = peaks >= THRESHOLDS[:, None]
        hit = said & (np.abs(found - onsets) <= COLLAR)
        insertions = (said & ~hit) @ weights
        deletions = (happens & ~hit) @ weights
        rates.append(insertions + deletions)
    steadied = uniform_filter1d(rates, NEIGHBOURS, mode="constant", cval=1.0)
    row, column = np.unravel_index(steadied.argmin(), steadied.shape)
    return OnsetRule(SMOOTHINGS[row], round(float(THRESHOLDS[column]), 2)), float(rates[row][column])


def score_events(true: Sequence[TimedEvent], said: Sequence[TimedEvent]) -> Tally:
    """A wrong class at the right time is one error, a substitution; any other unpaired event is one too."""
    shape = len(true), len(said)
    timely = np.array([abs(onset - other) <= COLLAR for _, onset in true for _, other in said], bool).reshape(shape)
    alike = np.array([label == other for label, _ in true for other, _ in said], bool).reshape(shape)
    return tally_events(timely, alike)
