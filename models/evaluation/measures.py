"""The figures that a study can report, from the tallies of its scenes."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from casa.models.evaluation.scoring import PLACEMENT_BINS, Tally

Measure = Callable[[Sequence[Tally]], float]
"""Takes one tally for each scene."""


def total(tallies: Sequence[Tally]) -> Tally:
    summed: Tally = Counter()
    for tally in tallies:
        summed.update(tally)
    return summed


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else math.nan


def _ratio(above: str, below: str) -> Measure:
    return lambda scenes: summed[above] / summed[below] if (summed := total(scenes))[below] else math.nan


def _class_mean(above: str, below: str) -> Measure:
    def measure(scenes: Sequence[Tally]) -> float:
        summed = total(scenes)
        classes = [key[1] for key, count in summed.items() if isinstance(key, tuple) and key[0] == below and count]
        return _mean([summed[above, name] / summed[below, name] for name in classes])

    return measure


def _median_of_scenes(measure: Measure) -> Measure:
    def median(scenes: Sequence[Tally]) -> float:
        values = [value for scene in scenes if not math.isnan(value := measure([scene]))]
        return float(np.median(values)) if values else math.nan

    return median


def _count_bias(truth: str) -> Measure:
    return lambda scenes: _ratio("said", "blocks")(scenes) - _ratio(truth, "blocks")(scenes)


def _worst_scene(measure: Measure) -> Measure:
    return lambda scenes: max((measure([scene]) for scene in scenes), key=abs)


def _specificity(kind: str) -> Measure:
    return lambda scenes: 1 - _class_mean(f"{kind}_said", kind)(scenes)


def _stream_bac(scenes: Sequence[Tally]) -> float:
    """A lone source has no other streams, and so no `pp` negatives."""
    specificities = [value for kind in ("pp", "npp") if not math.isnan(value := _specificity(kind)(scenes))]
    return (_class_mean("nearest_said", "present")(scenes) + _mean(specificities)) / 2


_detected, _clear = _class_mean("detected", "present"), _specificity("absent")

MEASURES: dict[str, Measure] = {
    "true_count": _ratio("true", "blocks"),
    "count_right": _ratio("count_right", "blocks"),
    "count_bias": _count_bias("true"),
    "worst_count_bias": _worst_scene(_count_bias("true")),
    "worst_count_bias_40db": _worst_scene(_count_bias("true_at_40_db")),
    "azimuth_error": _ratio("azimuth_error", "paired"),
    "f10": lambda scenes: 2 * (summed := total(scenes))["within_10"] / max(1, summed["true"] + summed["said"]),
    "reversals": _ratio("reversed", "sided"),
    "expected_reversals": _ratio("doubt", "sided"),
    "ghosts": _ratio("ghost_blocks", "blocks"),
    "id_switches": lambda scenes: 60 * _ratio("id_switches", "source_seconds")(scenes),
    "localized_f20": lambda scenes: 2 * _class_mean("seld_hits", "seld_all")(scenes),
    "localization_error": _class_mean("seld_error", "seld_paired"),
    "sensitivity": _class_mean("nearest_said", "present"),
    "specificity_pp": _specificity("pp"),
    "specificity_npp": _specificity("npp"),
    "stream_bac": _stream_bac,
    "time_bac": lambda scenes: (_detected(scenes) + _clear(scenes)) / 2,
    "time_bac2": lambda scenes: 1 - math.hypot(1 - _detected(scenes), 1 - _clear(scenes)) / math.sqrt(2),
    "bapr": _median_of_scenes(_class_mean("best_only", "detected")),
    "nep": _median_of_scenes(_class_mean("pp_said", "detected")),
    "placement_error": _median_of_scenes(_class_mean("placement_error", "detected")),
    **{f"placement_to_{edge}": _class_mean(f"said_to_{edge}", f"streams_to_{edge}") for edge in PLACEMENT_BINS},
    "stream_sdri": _ratio("stream_sdri", "streams_scored"),
    **{name: _ratio(name, "separated") for name in ("sdri", "si_sdri", "ca_sdri")},
    **{name: _ratio(name, "audible") for name in ("itd_error_us", "ild_error_db")},
}
OF_EXTRACTION = frozenset({"sdri", "si_sdri", "ca_sdri", "itd_error_us", "ild_error_db"})
