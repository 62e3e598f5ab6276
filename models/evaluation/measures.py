"""The figures that a study can report, from tallies. A figure that the tally cannot give is NaN."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from casa.conventions import HOP, RATE, Array
from casa.models.evaluation.scoring import PLACEMENT_BINS, Tally

Measure = Callable[[Tally], float]
MINUTE = 60
HOUR = 3600


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else math.nan


def _ratio(above: str, below: str) -> Measure:
    return lambda tally: tally[above] / tally[below] if tally[below] else math.nan


def _rate(count: str, seconds: str, period: float) -> Measure:
    """How many in each `period` of seconds."""
    return lambda tally: period * _ratio(count, seconds)(tally)


def _class_mean(above: str, below: str) -> Measure:
    """The ratio's mean over the classes that have anything `below`."""

    def measure(tally: Tally) -> float:
        classes = [key[1] for key, count in tally.items() if isinstance(key, tuple) and key[0] == below and count]
        return _mean([tally[above, name] / tally[below, name] for name in classes])

    return measure


def _f(hits: str, true: str, said: str) -> Measure:
    """F = 2 hits / (true + said)."""
    return lambda tally: 2 * tally[hits] / (tally[true] + tally[said]) if tally[true] + tally[said] else math.nan


def _count_bias(truth: str) -> Measure:
    """The mean number of sources said, less the mean true number."""
    return lambda tally: _ratio("said", "blocks")(tally) - _ratio(truth, "blocks")(tally)


def _specificity(kind: str) -> Measure:
    return lambda tally: 1 - _class_mean(f"{kind}_said", kind)(tally)


def _stream_bac(tally: Tally) -> float:
    """A lone source has no other streams, and so no `pp` negatives."""
    both = [_specificity(kind)(tally) for kind in ("pp", "npp")]
    specificities = [value for value in both if not math.isnan(value)]
    return (_class_mean("nearest_said", "present")(tally) + _mean(specificities)) / 2


def _balanced(prefix: str, sensitivity: Measure, specificity: Measure) -> dict[str, Measure]:
    """BAC = (sensitivity + specificity) / 2, and BAC2 = 1 - √(((1 - sensitivity)² + (1 - specificity)²) / 2)."""
    return {
        f"{prefix}bac": lambda tally: (sensitivity(tally) + specificity(tally)) / 2,
        f"{prefix}bac2": lambda tally: 1 - math.hypot(1 - sensitivity(tally), 1 - specificity(tally)) / math.sqrt(2),
    }


def _worst(values: Array) -> float:
    """The value that is furthest from 0."""
    return float(values[np.abs(values).argmax()])


MEASURES: dict[str, Measure] = {
    "true_count": _ratio("true", "blocks"),
    "count_right": _ratio("count_right", "blocks"),
    "count_bias": _count_bias("true"),
    "azimuth_error": _ratio("azimuth_error", "paired"),
    "f10": _f("within_10", "true", "said"),
    "reversals": _ratio("reversed", "sided"),
    "expected_reversals": _ratio("doubt", "sided"),
    "ghosts": _ratio("ghost_blocks", "blocks"),
    "id_switches": _rate("id_switches", "source_seconds", MINUTE),
    "localized_f20": lambda tally: 2 * _class_mean("seld_hits", "seld_all")(tally),
    "localization_error": _class_mean("seld_error", "seld_paired"),
    "localization_recall": _class_mean("seld_paired", "seld_true"),
    "sensitivity": _class_mean("nearest_said", "present"),
    "specificity_pp": _specificity("pp"),
    "specificity_npp": _specificity("npp"),
    "stream_bac": _stream_bac,
    **_balanced("time_", _class_mean("detected", "present"), _specificity("absent")),
    "hit_rate": _class_mean("on_said", "on"),
    "false_alarm_rate": _class_mean("off_said", "off"),
    **_balanced("", _class_mean("on_said", "on"), _specificity("off")),
    **{f"placement_to_{edge}": _class_mean(f"said_to_{edge}", f"streams_to_{edge}") for edge in PLACEMENT_BINS},
    "event_error_rate": _ratio("event_errors", "true_events"),
    "event_f": _f("event_hits", "true_events", "said_events"),
    "found": _class_mean("clips_found", "clips"),
    "misnamed": _ratio("misnamed", "unknown_clips"),
    "false_urgent_an_hour": _rate("false_urgent", "unknown_seconds", HOUR),
    "right_tags": _class_mean("tag_clips_right", "tag_clips"),
    "faced": _ratio("talkers_faced", "talkers"),
    "inactivity": _ratio("inactivity", "models"),
    "stream_sdri": _ratio("stream_sdri", "streams_scored"),
    **{name: _ratio(name, "separated") for name in ("sdri", "si_sdri", "ca_sdri")},
    **{name: _ratio(name, "audible") for name in ("itd_error_us", "ild_error_db")},
}
"""Of the sum of all trials' tallies."""
OF_RECORDINGS: dict[str, Measure] = {
    "localized_error_rate": _ratio("place_errors", "true_places"),
    "segment_f": _f("segment_hits", "true_segments", "said_segments"),
    "segment_error_rate": _ratio("segment_errors", "true_segments"),
}
"""Likewise, but only annotated recordings give them."""
OVER_SCENES: dict[str, tuple[Measure, Callable[[Array], Any]]] = {
    "worst_count_bias": (_count_bias("true"), _worst),
    "worst_count_bias_40db": (_count_bias("true_at_40_db"), _worst),
    "seconds_to_face": (_rate("hops_to_face", "talkers", HOP / RATE), np.median),
    "bapr": (_class_mean("best_only", "detected"), np.median),
    "nep": (_class_mean("pp_said", "detected"), np.median),
    "placement_error": (_class_mean("placement_error", "detected"), np.median),
}
"""Measured in each scene, and then combined."""
NAMES = [*MEASURES, *OVER_SCENES]
OF_EXTRACTION = frozenset({"sdri", "si_sdri", "ca_sdri", "itd_error_us", "ild_error_db"})
OF_RARE_EVENTS = frozenset({"event_error_rate", "event_f", "inactivity"})
OF_PLACES = ("localized_f20", "localized_error_rate", "localization_error", "localization_recall")
OF_SPANS = ("segment_f", "segment_error_rate", "event_f", "event_error_rate")
"""What `casa score` reports of directions, and of times."""
OF_LONE_CLIPS = frozenset({"found", "misnamed", "false_urgent_an_hour", "right_tags"})
