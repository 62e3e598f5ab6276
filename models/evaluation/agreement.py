"""Counts how well an answer agrees with a recording's annotation, as DCASE and sed_eval do."""

import itertools
import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from casa.conventions import angle_between, fold
from casa.models.evaluation.annotations import Annotation, Place, Span, joined
from casa.models.evaluation.scoring import NEAR, Tally, count_localized, tally_events

Angles = Literal["sphere", "azimuth", "lateral"]
Directions = tuple[tuple[float, float], ...]
"""Azimuths and elevations."""
_ANGLE_DECIMALS = 4
"""Trigonometry must not turn an error of exactly 20° into a miss."""


@dataclass(frozen=True)
class Rules:
    """The choices that a scorer has. Times are seconds."""

    segment: float = 1.0
    collar: float = 0.5
    """By how much an onset may be off."""
    offsets: float | None = None
    """With this, an offset too must lie within the collar, or within this share of the true event's length."""
    join: float | None = None
    """With this, events of a class that lie no further apart count as one."""
    angles: Angles | None = None
    """Without, `lateral` for a folded annotation and otherwise `sphere`."""


def score_by_class(true: Annotation, said: Annotation, rules: Rules) -> dict[str | None, Tally]:
    """The tally of each class that either has, and under None that of all, where a wrong class is only one error."""
    tallies: dict[str | None, Tally] = {None: score_annotation(true, said, rules)}
    for name in true.names | said.names:
        only = {name: name}.get
        tallies[name] = score_annotation(true.renamed(only), said.renamed(only), rules)
    return tallies


def score_annotation(true: Annotation, said: Annotation, rules: Rules) -> Tally:
    """Segments and events; and directions, if both have them."""
    true_spans, said_spans = (
        each.spans if rules.join is None else joined(each.spans, rules.join) for each in (true, said)
    )
    tally = _score_segments(true_spans, said_spans, rules.segment)
    for some_true, some_said in _within_reach(sorted(true_spans), sorted(said_spans), rules.collar):
        tally.update(_score_events(some_true, some_said, rules))
    if true.places is not None and said.places is not None:
        angles = rules.angles or ("lateral" if true.is_folded else "sphere")
        tally.update(_score_places(true.places, said.places, angles))
    return tally


def _score_segments(true: Sequence[Span], said: Sequence[Span], seconds: float) -> Tally:
    """A class is active in each segment that one of its events touches. In a segment, errors = max(missed, false)."""
    true_cells, said_cells = (_active_cells(spans, seconds) for spans in (true, said))
    missed = Counter(segment for segment, _ in true_cells - said_cells)
    false = Counter(segment for segment, _ in said_cells - true_cells)
    return Counter(
        true_segments=len(true_cells),
        said_segments=len(said_cells),
        segment_hits=len(true_cells & said_cells),
        segment_errors=(missed | false).total(),
    )


def _active_cells(spans: Sequence[Span], seconds: float) -> set[tuple[int, str]]:
    return {
        (segment, name)
        for onset, offset, name in spans
        for segment in range(math.floor(onset / seconds), math.ceil(offset / seconds))
    }


def _within_reach(true: list[Span], said: list[Span], collar: float) -> Iterator[tuple[list[Span], list[Span]]]:
    """Sorted events in groups between which no pair is timely, so that a long recording needs no large matrix."""
    apart = 3 * collar  # two would do; the third leaves no doubt about an event that lies exactly on a collar
    starts = [index for index in range(len(true)) if not index or true[index].onset - true[index - 1].onset > apart]
    onsets = [span.onset for span in said]
    done = 0
    for start, end in itertools.pairwise([*starts, len(true)]):
        first = max(done, bisect_left(onsets, true[start].onset - apart / 2))
        yield [], said[done:first]
        done = bisect_right(onsets, true[end - 1].onset + apart / 2)
        yield true[start:end], said[first:done]
    yield [], said[done:]


def _score_events(true: list[Span], said: list[Span], rules: Rules) -> Tally:
    if not true or not said:
        return Counter(true_events=len(true), said_events=len(said), event_errors=len(true) + len(said))
    true_onsets, true_offsets, true_names = (np.array(column)[:, None] for column in zip(*true, strict=True))
    said_onsets, said_offsets, said_names = map(np.array, zip(*said, strict=True))
    timely = np.abs(true_onsets - said_onsets) <= rules.collar
    if rules.offsets is not None:
        leeway = np.maximum(rules.collar, rules.offsets * (true_offsets - true_onsets))
        timely &= np.abs(true_offsets - said_offsets) <= leeway
    return tally_events(timely, true_names == said_names)


def _score_places(true: Sequence[Place], said: Sequence[Place], angles: Angles) -> Tally:
    """Frame by frame, as DCASE does since 2024. A pair that is too far apart is a false report, but not also a miss."""
    true_cells, said_cells = _by_frame_and_class(true), _by_frame_and_class(said)
    tally: Tally = Counter()
    missed: Counter[int] = Counter()
    false: Counter[int] = Counter()
    for frame, name in sorted(true_cells.keys() | said_cells.keys()):
        ours, theirs = true_cells.get((frame, name), ()), said_cells.get((frame, name), ())
        errors = _paired_errors(ours, theirs, angles)
        count_localized(tally, name, errors, len(ours), len(theirs))
        missed[frame] += len(ours) - len(errors)
        false[frame] += len(theirs) - sum(error <= NEAR for error in errors)
    tally.update(true_places=len(true), place_errors=(missed | false).total())
    return tally


def _by_frame_and_class(places: Sequence[Place]) -> dict[tuple[int, str], Directions]:
    cells: dict[tuple[int, str], Directions] = defaultdict(tuple)
    for place in places:
        cells[place.frame, place.name] += ((place.azimuth, place.elevation),)
    return cells


@lru_cache(maxsize=4096)
def _paired_errors(true: Directions, said: Directions, angles: Angles) -> list[float]:
    """The angles of the best one-to-one pairing. Most frames repeat the one before them."""
    if not true or not said:
        return []
    errors = np.array([[_angle(*one, *other, angles) for other in said] for one in true])
    return errors[linear_sum_assignment(errors)].round(_ANGLE_DECIMALS).tolist()


def _angle(azimuth: float, elevation: float, other_azimuth: float, other_elevation: float, angles: Angles) -> float:
    """In degrees. On the sphere, cos angle = sin e₁ sin e₂ + cos e₁ cos e₂ cos(a₁ - a₂)."""
    if angles == "lateral":
        return abs(fold(azimuth) - fold(other_azimuth))
    if angles == "azimuth":
        return angle_between(azimuth, other_azimuth)
    one, other, turn = map(math.radians, (elevation, other_elevation, azimuth - other_azimuth))
    cosine = math.sin(one) * math.sin(other) + math.cos(one) * math.cos(other) * math.cos(turn)
    return math.degrees(math.acos(max(-1, min(1, cosine))))
