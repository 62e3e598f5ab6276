"""Which sources a user means by a name or a direction."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from casa.conventions import BLOCK_SECONDS, Array, angle_between, mirror
from casa.knowledge_sources.identification.evidence import FORGET_SECONDS
from casa.knowledge_sources.identification.fusion import logit, probability
from casa.knowledge_sources.identification.names import answers_to
from casa.knowledge_sources.segregation.stretch import Heard
from casa.records import Scene, Source

NEAR = 20.0
"""Degrees from the asked-for azimuth within which a source is taken."""
POSSIBLE_MIRROR = 0.05
"""From this mirror probability on, a source is also taken at its mirror."""
MIRROR_HANDICAP = 5.0
"""Degrees, so that a source that is really there goes first."""
NAME_SECONDS = 6.0
"""A sound's scores are averaged over so long before and after each block."""
DIRECTION_SECONDS = 1.0
"""The same for whether it is at a direction, which a moving source soon leaves."""
LEAST_SCORE = 1e-4
"""Records round their scores to this."""
EXPECTED_ODDS = 100.0
"""Scores assume that known sounds are rare. The odds that one which the user expects is there at all are this many
times higher. On validation scenes, 300 gains 0.1 dB more, and lets 8 dB more through when the class is absent."""
UNEXPECTED_ODDS = 3.0
HALF_WEIGHT_ODDS = 0.8
"""An error in dB costs less than one in power, so a sound is let through by half at these odds."""
SHARPNESS = 5
"""The power of the odds. Half of the right sound is worth little, and so is half of a wrong one."""


def source_towards(azimuth: float, scene: Scene, among: Collection[int]) -> int | None:
    """The id of the nearest source, if it is near. One that may really lie at its mirror also counts there."""
    distances: dict[int | None, float] = {None: NEAR}
    for source in scene.sources:
        if source.id in among:
            distances[source.id] = angle_between(source.world_azimuth, azimuth)
            if source.mirror_probability > POSSIBLE_MIRROR:
                mirrored = mirror(source.azimuth) + scene.head_yaw
                distances[source.id] = min(distances[source.id], MIRROR_HANDICAP + angle_between(mirrored, azimuth))
    return min(distances, key=distances.__getitem__)


def weights_towards(azimuth: float, ids: list[int], heard: Sequence[Heard]) -> Array:
    """[ids + 1, blocks] of 0 and 1. The last row is for what is on no source, which has no direction."""
    nearest = {each.scene.block: source_towards(azimuth, each.scene, each.ids) for each in heard}
    is_nearest = _table(ids, heard, lambda source, scene: source.id == nearest[scene.block])
    of_sources = _over_each_sound(is_nearest, DIRECTION_SECONDS) >= 0.5
    return np.vstack([of_sources, np.zeros(len(heard))])


def weights_of_name(name: str, expected: bool, ids: list[int], heard: Sequence[Heard]) -> Array:
    """[ids + 1, blocks]: how much of each source to take, 0 to 1. The last row is for what is on no source.

    With p a sound's score, P the chance that any sound of its time has the name, and K the odds of the user's
    expectation, the sound has the name with the chance K p / (K P + 1 - P). So a doubtful sound is taken unless a
    surer one is there.
    """
    scores = _scores(name, ids, heard)
    odds = EXPECTED_ODDS if expected else UNEXPECTED_ODDS
    of_none = np.prod(1 - scores, axis=0)
    chances = odds * scores / (odds * (1 - of_none) + of_none)
    in_favour = chances**SHARPNESS
    against = (HALF_WEIGHT_ODDS * (1 - chances)) ** SHARPNESS
    is_unplaced = [1 if each.masks and _is_unplaced(name, each.scene) else np.nan for each in heard]
    of_rest = np.nan_to_num(_over_each_sound(np.array([is_unplaced]), NAME_SECONDS)) * of_none
    return np.vstack([in_favour / (in_favour + against), of_rest])


def _scores(name: str, ids: list[int], heard: Sequence[Heard]) -> Array:
    """[ids, blocks]: the mean of a sound's scores as logits, or the share of its blocks with the tag if higher."""
    of_classes = _table(ids, heard, lambda source, _: _class_score(name, source))
    logits = logit(of_classes.clip(LEAST_SCORE, 1 - LEAST_SCORE))
    is_tagged = _table(ids, heard, lambda source, _: answers_to([name], None, source.tag))
    by_class = probability(_over_each_sound(logits, NAME_SECONDS))
    return np.nan_to_num(np.fmax(by_class, _over_each_sound(is_tagged, NAME_SECONDS)))


def _class_score(name: str, source: Source) -> float:
    if not source.scores:
        return np.nan
    return sum(score for label, score in source.scores.items() if answers_to([name], label, None))


def _table(ids: list[int], heard: Sequence[Heard], value_of: Callable[[Source, Scene], float]) -> Array:
    """[ids, blocks], and NaN where a source has no mask."""
    table = np.full((len(ids), len(heard)), np.nan)
    for column, each in enumerate(heard):
        for source in each.scene.sources:
            if source.id in ids and source.id in each.ids:
                table[ids.index(source.id), column] = value_of(source, each.scene)
    return table


def _is_unplaced(name: str, scene: Scene) -> bool:
    """Whether it is heard on no source, as a tone is whose direction is in doubt.

    A scene has no tag for such a sound, so its class stands for the tags within it.
    """
    placed = {source.label for source in scene.sources}
    unplaced = [label for label in scene.detected if label not in placed]
    return answers_to(unplaced, None, name) or any(answers_to([name], label, None) for label in unplaced)


def _over_each_sound(values: Array, seconds: float) -> Array:
    """[sources, blocks]: the mean over the blocks of the same sound that lie within `seconds`.

    `values` are NaN where a source is not heard. Its sound's mean also holds in a short pause, and just before and
    after the sound. Elsewhere the result is NaN.
    """
    means = np.full(values.shape, np.nan)
    times = np.arange(values.shape[1]) * BLOCK_SECONDS
    for mean, row in zip(means, values, strict=True):
        is_heard = ~np.isnan(row)
        if is_heard.any():
            heard_at = times[is_heard]
            sounds = np.cumsum(np.diff(heard_at, prepend=heard_at[0]) > FORGET_SECONDS)
            counts = (sounds[:, None] == sounds) & (np.abs(heard_at[:, None] - heard_at) <= seconds)
            where_heard = counts @ row[is_heard] / counts.sum(axis=1)
            distances = np.abs(times[:, None] - heard_at)
            is_near = distances.min(axis=1) <= FORGET_SECONDS
            mean[is_near] = where_heard[distances[is_near].argmin(axis=1)]
    return means
