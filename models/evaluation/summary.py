"""From the trials' tallies to rows of figures and of paired differences, each with its bootstrap interval."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from casa.conventions import Array
from casa.models.evaluation.measures import MEASURES, OF_RECORDINGS, OVER_SCENES
from casa.models.evaluation.scoring import Tally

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


Figures = dict[str, Figure | None]
"""By the measure's name. None where the tallies cannot give it."""


@dataclass(frozen=True)
class Group:
    """Trials that get a row of their own, with the same trials in the same order under every condition."""

    tag: str | None
    """What the trials are grouped by; None for all of them."""
    value: str
    scenes: Sequence[str]
    """Each trial's scene."""
    tallies: Mapping[str, Sequence[Tally]]
    """Each trial's tally, by condition."""


@dataclass(frozen=True)
class Row:
    """The figures of one condition on one group of trials."""

    condition: str
    tag: str | None
    value: str
    trials: int
    figures: Figures
    differences: dict[str, Figures] = field(default_factory=dict)
    """This condition's figures less those of other conditions, by the other's name."""

    @property
    def scenes(self) -> str:
        """The group, in words."""
        return "all" if self.tag is None else f"{self.tag} {self.value}".removeprefix("scene ")


def grouped(
    tags: Sequence[Mapping[str, str]], tallies: Mapping[str, Sequence[Tally]], by: Sequence[str]
) -> list[Group]:
    """A group of all trials, and one for each value of each tag in `by`. `tags` holds those of each trial."""
    members: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for tag in (None, *by):
        for index, own in enumerate(tags):
            members[tag, own[tag] if tag else "all"].append(index)
    groups = []
    for (tag, value), indices in members.items():
        scenes = [tags[index]["scene"] for index in indices]
        chosen = {condition: [own[index] for index in indices] for condition, own in tallies.items()}
        groups.append(Group(tag, value, scenes, chosen))
    return groups


def summarise(measures: Sequence[str], groups: Sequence[Group], against: Mapping[str, Sequence[str]]) -> list[Row]:
    """A row for each condition and group. `against` names, for every condition, those that it is compared with.

    Every condition is resampled with the same draws. The luck of a trial that is hard for both therefore cancels in
    their difference, whose interval is often much narrower than either's own.
    """
    rows: dict[str, list[Row]] = {condition: [] for condition in against}
    for group in groups:
        values = {condition: _resampled(measures, group.scenes, group.tallies[condition]) for condition in against}
        for condition, others in against.items():
            own = values[condition]
            figures = {name: _figure(own[name]) for name in measures}
            differences = {
                other: {name: _figure(own[name] - values[other][name]) for name in measures} for other in others
            }
            rows[condition].append(Row(condition, group.tag, group.value, len(group.scenes), figures, differences))
    return [row for own_rows in rows.values() for row in own_rows]


def _resampled(measures: Sequence[str], scenes: Sequence[str], tallies: Sequence[Tally]) -> dict[str, Array]:
    """Each measure for each of the `_draws`: of the trials, or for a figure over scenes, of the scenes."""
    keys = sorted({key for tally in tallies for key in tally}, key=str)
    counts = np.array([[tally[key] for key in keys] for tally in tallies], float)
    times_drawn = np.array([np.bincount(rows, minlength=len(tallies)) for rows in _draws(len(tallies))])
    sums = [Counter(dict(zip(keys, row, strict=True))) for row in (times_drawn @ counts).tolist()]
    by_scene: dict[str, Tally] = defaultdict(Counter)
    for scene, tally in zip(scenes, tallies, strict=True):
        by_scene[scene].update(tally)

    def resampled(name: str) -> list[float]:
        if name not in OVER_SCENES:
            return list(map(MEASURES.get(name) or OF_RECORDINGS[name], sums))
        measure, combine = OVER_SCENES[name]
        values = np.array(list(map(measure, by_scene.values())))
        known = [drawn[~np.isnan(drawn)] for drawn in values[_draws(len(values))]]
        return [combine(drawn) if len(drawn) else np.nan for drawn in known]

    return {name: np.array(resampled(name)) for name in measures}


def _draws(count: int) -> Array:
    """Rows of indices, always the same for one `count`. The first takes each once."""
    return np.vstack([np.arange(count), np.random.default_rng(0).integers(count, size=(RESAMPLES, count))])


def _figure(values: Array) -> Figure | None:
    if np.isnan(values[0]):
        return None
    low, high = np.nanquantile(values, INTERVAL)
    # Adding 0 turns -0 into 0.
    return Figure(*(round(float(each), DECIMALS) + 0.0 for each in (values[0], low, high)))
