"""Counts what was right and wrong in one trial. `measures` turns the counts into figures."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from casa.conventions import ACTIVE_WITHIN_DB, BLOCK_SECONDS, Array, angle_between, fold
from casa.records import Scene, Source, TrueSource

Tally = Counter[Any]
"""Sums by name, or by (name, class)."""
Heard = Sequence[tuple[list[TrueSource], Scene]]
"""For each block, the true sources and the scene."""
NEAR = 20.0
PRECISE = 10.0
"""Degrees within which a source counts as found, and as well placed."""
SIDED_WITHIN = 60.0
"""Degrees from the median plane. Nearer to an ear, a direction and its mirror are too close to tell apart."""
REVERSED_BEYOND = 30.0
INAUDIBLE_DB = -60
THESIS_ACTIVE_WITHIN_DB = 40
"""The thesis counts a source as active within this of its loudest block."""
PLACEMENT_BINS = (10, 30, 60, 180)
"""The upper edges, in degrees from the target."""


def _active(sources: list[TrueSource]) -> list[TrueSource]:
    return [source for source in sources if source.activity_db >= -ACTIVE_WITHIN_DB]


def _pairs(true: Sequence[TrueSource], said: Sequence[Source]) -> Iterator[float]:
    """The full-circle errors of the best one-to-one pairing."""
    true_azimuths = np.array([each.azimuth for each in true])
    said_azimuths = np.array([each.azimuth for each in said])
    errors = angle_between(true_azimuths[:, None], said_azimuths)
    yield from errors[linear_sum_assignment(errors)].tolist()


def _lateral_distance(true: TrueSource, said: Source) -> float:
    return float(abs(fold(true.azimuth) - fold(said.azimuth)))


def _with_earlier(heard: Heard) -> Iterator[tuple[list[TrueSource], list[TrueSource], Scene]]:
    """For each block: the truth of the block before, whose sound may still ring, its own truth, and its scene."""
    for (earlier, _), (truth, scene) in zip([heard[0], *heard], heard, strict=False):
        yield earlier, truth, scene


def score_directions(heard: Heard) -> Tally:
    """Count, direction and ghosts, whatever the class."""
    tally: Tally = Counter()
    for earlier, truth, scene in _with_earlier(heard):
        true = _active(truth)
        said = [source for source in scene.sources if source.active]
        errors = list(_pairs(true, said))
        lately = [
            now
            for now, then in zip(truth, earlier, strict=True)
            if max(now.activity_db, then.activity_db) > INAUDIBLE_DB
        ]
        unexplained = [each for each in said if all(_lateral_distance(other, each) > NEAR for other in lately)]
        tally.update(
            blocks=1,
            true=len(true),
            true_at_40_db=sum(source.activity_db >= -THESIS_ACTIVE_WITHIN_DB for source in truth),
            said=len(said),
            count_right=len(said) == len(true),
            paired=len(errors),
            within_10=sum(error <= PRECISE for error in errors),
            ghost_blocks=bool(unexplained) or len(said) > len(lately),
        )
        tally["azimuth_error"] += sum(errors)  # type: ignore[assignment]
    return tally


def score_doubt(heard: Heard) -> Tally:
    """Front-back reversals of the sources away from the ears, beside what `mirror_probability` expects."""
    tally: Tally = Counter()
    for truth, scene in heard:
        for said in (source for source in scene.sources if source.active):
            near = [true for true in _active(truth) if _lateral_distance(true, said) <= PRECISE]
            if len(near) == 1 and abs(fold(near[0].azimuth)) <= SIDED_WITHIN:
                tally.update(sided=1, reversed=angle_between(near[0].azimuth, said.azimuth) > REVERSED_BEYOND)
                tally["doubt"] += said.mirror_probability  # type: ignore[assignment]
    return tally


def score_identities(heard: Heard) -> Tally:
    """As in CLEAR MOT: a source keeps its track while that stays near, and a new one is a switch."""
    tally: Tally = Counter(source_seconds=len(heard) * len(heard[0][0]) * BLOCK_SECONDS)  # type: ignore[call-overload]
    last_id: dict[int, int] = {}
    for truth, scene in heard:
        near = [
            (last_id.get(index) != said.id, angle_between(true.azimuth, said.azimuth), index, said.id)
            for index, true in enumerate(truth)
            for said in scene.sources
            if true.activity_db >= -ACTIVE_WITHIN_DB and said.active and _lateral_distance(true, said) <= NEAR
        ]
        matched: dict[int, int] = {}
        for _, _, index, each in sorted(near):
            if index not in matched and each not in matched.values():
                matched[index] = each
                tally["id_switches"] += last_id.get(index, each) != each
        last_id |= matched
    return tally


def score_localized(heard: Heard, classes: Sequence[str]) -> Tally:
    """DCASE's location-dependent detection and class-dependent localization, over the full circle."""
    tally: Tally = Counter()
    for truth, scene in heard:
        for name in classes:
            true = [source for source in _active(truth) if source.label == name]
            said = [source for source in scene.sources if source.active and source.label == name]
            if true or said:
                count_localized(tally, name, list(_pairs(true, said)), len(true), len(said))
    return tally


def count_localized(tally: Tally, name: str, errors: Sequence[float], true: int, said: int) -> None:
    """Add one class in one block or frame: the `errors` of its pairs, among so many `true` and `said` sources."""
    tally["seld_hits", name] += sum(error <= NEAR for error in errors)
    tally["seld_all", name] += true + said
    tally["seld_true", name] += true
    tally["seld_paired", name] += len(errors)
    tally["seld_error", name] += sum(errors)  # type: ignore[assignment]


def tally_events(timely: Array, alike: Array) -> Tally:
    """From [true, said] bools that tell which pairs of events agree in time, and which in class.

    As in sed_eval, the hits are paired first, and then the substitutions among the events that are left.
    """
    true, said = timely.shape
    hit_rows, hit_columns = _earliest_pairs(timely & alike)
    substituted, _ = _earliest_pairs(np.delete(np.delete(timely, hit_rows, axis=0), hit_columns, axis=1))
    hits = len(hit_rows)
    errors = true + said - 2 * hits - len(substituted)
    return Counter(true_events=true, said_events=said, event_hits=hits, event_errors=errors)


def _earliest_pairs(allowed: Array) -> tuple[Array, Array]:
    """The rows and columns of as many one-to-one pairs as are `allowed`; where there is a choice, the first ones."""
    lateness = np.add.outer(*map(np.arange, allowed.shape))
    worth_of_a_pair = sum(allowed.shape) ** 2  # more than the lateness of all pairs together
    rows, columns = linear_sum_assignment(np.where(allowed, worth_of_a_pair - lateness, 0), maximize=True)
    are_pairs = allowed[rows, columns]
    return rows[are_pairs], columns[are_pairs]


def score_classes(heard: Heard, classes: Sequence[str], detects: Callable[[Scene, str], bool]) -> Tally:
    """The block's decisions, wherever the sound is: on the target while it sounds, and on every silent class."""
    tally: Tally = Counter()
    for earlier, truth, scene in _with_earlier(heard):
        audible = {source.label for source in truth + earlier if source.activity_db > INAUDIBLE_DB}
        sounding = {source.label for source in _active(truth[:1])}
        for name in classes:
            if name in sounding or name not in audible:
                kind = "on" if name in sounding else "off"
                tally.update({(kind, name): 1, (f"{kind}_said", name): detects(scene, name)})
    return tally


def score_streams(heard: Heard, classes: Sequence[str], says: Callable[[Source, str], bool], all_sound: bool) -> Tally:
    """The thesis's measures. With `all_sound`, only in the blocks in which every source sounds.

    Its negatives are of two kinds: `pp` are the other streams of a block in which the class is present, and `npp`
    the streams of a block in which it is not.
    """
    tally: Tally = Counter()
    for truth, scene in heard:
        if all_sound and min(source.activity_db for source in truth) < -THESIS_ACTIVE_WITHIN_DB:
            continue
        streams = [source for source in scene.sources if source.active]
        target = truth[0]
        for name in set(classes) - {source.label for source in truth}:
            false = [says(stream, name) for stream in streams]
            counts = {"npp": len(false), "npp_said": sum(false), "absent": 1, "absent_said": any(false)}
            tally.update({(key, name): value for key, value in counts.items()})
        if target.label and target.activity_db >= -ACTIVE_WITHIN_DB:
            ranked = sorted((angle_between(each.azimuth, target.azimuth), says(each, target.label)) for each in streams)
            tally.update({(key, target.label): value for key, value in _present(ranked).items()})
    return tally


def _present(streams: list[tuple[float, bool]]) -> dict[str, Any]:
    """For a block that holds the target: its streams' distances and decisions, nearest first."""
    said = [positive for _, positive in streams]
    nearest = any(said[:1])
    others = sum(said[1:])
    counts: dict[str, Any] = {"present": 1, "nearest_said": nearest, "pp": len(said[1:]), "pp_said": others}
    if any(said):
        error = np.mean([distance for distance, positive in streams if positive])
        counts |= {"detected": 1, "best_only": nearest and not others, "placement_error": error}
        for distance, positive in streams:
            reach = next(edge for edge in PLACEMENT_BINS if distance <= edge)
            for key, value in ((f"streams_to_{reach}", 1), (f"said_to_{reach}", positive)):
                counts[key] = counts.get(key, 0) + value
    return counts
