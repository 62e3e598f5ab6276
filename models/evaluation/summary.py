"""From the trials' tallies to a study's rows, each figure with its bootstrap confidence interval."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from casa.conventions import Array
from casa.models.evaluation.measures import MEASURES, OVER_SCENES
from casa.models.evaluation.scenes import Trial
from casa.models.evaluation.scoring import Tally
from casa.models.evaluation.study import Study

RESAMPLES = 400
INTERVAL = (0.025, 0.975)
DECIMALS = 3


class Figure(NamedTuple):
    """With its 95 % interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:g}" if self.low == self.high else f"{self.value:g} ({self.low:g} to {self.high:g})"


@dataclass(frozen=True)
class Row:
    """The figures of one condition on one group of trials."""

    condition: str
    tag: str | None
    """What the trials are grouped by; None for all of them."""
    value: str
    trials: int
    figures: dict[str, Figure | None]

    @property
    def scenes(self) -> str:
        """The group, in words."""
        return "all" if self.tag is None else f"{self.tag} {self.value}".removeprefix("scene ")


def summarise(study: Study, condition: str, played: Sequence[tuple[Trial, Tally]]) -> Iterator[Row]:
    """A row for all trials, and one for each value of each tag in the study's `by`."""
    groups: dict[tuple[str | None, str], list[tuple[Trial, Tally]]] = defaultdict(list)
    for tag in (None, *study.by):
        for trial, tally in played:
            groups[tag, trial.tags[tag] if tag else "all"].append((trial, tally))
    for (tag, value), members in groups.items():
        yield Row(condition, tag, value, len(members), estimate(study.measures, members))


def estimate(names: list[str], played: Sequence[tuple[Trial, Tally]]) -> dict[str, Figure | None]:
    """Each named measure, or None where the tallies lack it.

    Trials are resampled, or for a figure over scenes, scenes.
    """
    keys = sorted({key for _, tally in played for key in tally}, key=str)
    counts = np.array([[tally[key] for key in keys] for _, tally in played], float)
    sums = [Counter(dict(zip(keys, counts[rows].sum(axis=0).tolist(), strict=True))) for rows in _draws(len(played))]
    scenes: dict[str, Tally] = defaultdict(Counter)
    for trial, tally in played:
        scenes[trial.tags["scene"]].update(tally)

    def resampled(name: str) -> list[float]:
        if name in MEASURES:
            return list(map(MEASURES[name], sums))
        measure, combine = OVER_SCENES[name]
        values = np.array(list(map(measure, scenes.values())))
        values = values[~np.isnan(values)]
        return [combine(values[rows]) for rows in _draws(len(values))] if len(values) else [np.nan]

    return {name: _figure(np.array(resampled(name))) for name in names}


def _draws(count: int) -> Array:
    """Rows of indices. The first takes each once."""
    return np.vstack([np.arange(count), np.random.default_rng(0).integers(count, size=(RESAMPLES, count))])


def _figure(values: Array) -> Figure | None:
    if np.isnan(values[0]):
        return None
    low, high = np.nanquantile(values, INTERVAL)
    return Figure(*(round(float(each), DECIMALS) for each in (values[0], low, high)))
