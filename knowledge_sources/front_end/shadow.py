"""Whether a head stands between the microphones.

A sound from the side reaches one microphone later. Behind a head it is also weaker there, and more so in the treble
than in the bass. Between bare microphones its level difference is the same at all frequencies: that of their gains.
So the level differences in dB of the six regions are taken to be

    gain + depth · (the head's own level differences at this delay) + error

with normally distributed gain, depth and errors, and the likelihood of a head is compared with that of a depth of 0.
The numbers were chosen with benchmarks/wiring.py.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from casa.conventions import Array
from casa.heads import Head, default_head
from casa.knowledge_sources.front_end.bands import head_templates
from casa.knowledge_sources.front_end.interaural import DELAYS, IN_REGION, DirectSound, best_delay, direct_sound


class _Model(NamedTuple):
    """What the level differences are like. All but `depth` are standard deviations."""

    depth: float
    depth_spread: float
    own_db: float
    """The error that the microphones or the head add."""
    room_db: float
    """The error that early reflections add, if no unit fits the delay."""


HEAD = _Model(depth=1.05, depth_spread=0.35, own_db=0.9, room_db=2.3)
MATCHED_PAIR = _Model(depth=0, depth_spread=0, own_db=0.3, room_db=0.3)
"""Only so even a pair is told from a head."""
ANY_PAIR = _Model(depth=0, depth_spread=0, own_db=2.0, room_db=3.5)
"""Microphones that are said to be bare may be unlike each other, and mounted on a body."""
GAIN_DB = 2.0
CHANCE_DB = 1.4
"""The standard deviations of the gain, and of one unit's level difference."""

# Which sounds are judged
PLACES = [-500e-6, -250e-6, -120e-6, 0, 120e-6, 250e-6, 500e-6]
"""The delays that divide the places. What is heard from one place shares its errors, so it counts only once."""
LEAST_DELAY = 45e-6
"""Seconds. Nearer to the median plane, a head casts no shadow that could be missed."""
BEYOND_CHANCE = 1.5
"""How many times √units must fit a block's delay."""
LEAST_REGIONS = 3
LEAST_UNITS = 2.0
"""A place is judged once so many regions have so many units that fit."""
KEPT = 0.95
"""The share of what was heard from a place that outlasts a further block from there."""

# The verdict, in natural logarithms of the likelihood ratio against the head that casa was told of
DOUBT = 1.5
"""So much of each place's evidence against it is put down to chance."""
MOST_FROM_A_PLACE = (-20.0, 8.0)
SUSPECT = 4.0
"""At this sum over the places, the user is warned. A head in a very reverberant room can reach it."""
MISFIT = 6.5
MENDED = 2.0
"""The verdict holds from when the sum reaches the first until it falls to the second."""
FORGIVEN = 0.5
"""While it holds, the share of its grounds that outlasts a sound that fits."""
PROVEN = -30.0
"""A cable can fail at any time, but a head does not vanish. At this sum, the question is settled."""

CLEAR_SHADOW_DB = 4.0
"""A body whose level differences span less, at 45° from the nose, might pass for none."""
_OBLIQUE_AZIMUTHS = [45, 135, 225, 315]
_SAME_DELAY = 50e-6
_MOST_BALANCE = 0.99
_LEAST_FITTING = 1e-3


def _shadows_by_azimuth(head: Head) -> Array:
    """[360, regions]: left over right in dB."""
    return 10 * head_templates(head)[..., 2] @ IN_REGION / IN_REGION.sum(axis=0)


@lru_cache(maxsize=256)
def _shadows_by_delay(head: Head) -> Array:
    """[DELAYS, regions]: the mean over the directions, in front and behind, whose delay is nearest."""
    phases = head_templates(head)[..., :2].swapaxes(1, 2) * IN_REGION.sum(axis=1)
    misses = ((DELAYS[:, None] - DELAYS[best_delay(phases)]) / _SAME_DELAY) ** 2
    weights = np.exp(misses.min(axis=1, keepdims=True) - misses)
    return weights @ _shadows_by_azimuth(head) / weights.sum(axis=1, keepdims=True)


def _log_likelihood(model: _Model, level_db: Array, shadow_db: Array, fit: Array, units: Array) -> float:
    """Of the regions' level differences, up to a constant. `fit` is the share of the `units` that fit the delay."""
    variances = model.own_db**2 + (1 - fit) * (model.room_db**2 + CHANCE_DB**2 / (units * fit**2))
    covariance = np.diag(variances) + GAIN_DB**2 + model.depth_spread**2 * np.outer(shadow_db, shadow_db)
    errors = level_db - model.depth * shadow_db
    return -float(errors @ np.linalg.solve(covariance, errors) + np.linalg.slogdet(covariance).logabsdet) / 2


@dataclass
class _Place:
    """What was heard from one range of delays."""

    sums: Array = field(default_factory=lambda: np.zeros((4, IN_REGION.shape[1])))
    """By region: the three of `DirectSound`, and a head's shadow at its delay, weighted by all that fits."""
    evidence: float = 0.0

    def add(self, sound: DirectSound, shadow_db: Array) -> None:
        self.sums = KEPT * self.sums + [sound.units, sound.fitting, sound.balance, shadow_db * sound.fitting.sum()]

    def log_ratio(self, suspected: _Model, told: list[_Model]) -> float:
        """log(likelihood of the `suspected` / that of the likeliest `told`), or 0 until enough has been heard."""
        units, fitting, balance, shadow = self.sums
        if np.count_nonzero(fitting > LEAST_UNITS) < LEAST_REGIONS:
            return 0.0
        shadow_db = shadow / fitting.sum()
        fitting = np.maximum(fitting, _LEAST_FITTING)
        units = units + 1  # a few units fit by chance
        balance = np.clip(balance / fitting, -_MOST_BALANCE, _MOST_BALANCE)
        level_db = 10 * np.log10((1 + balance) / (1 - balance))
        heard = level_db, shadow_db, fitting / units, units
        return _log_likelihood(suspected, *heard) - max(_log_likelihood(each, *heard) for each in told)


class ShadowTest:
    """Compares the shadow that is heard with that of the head which casa was told of."""

    def __init__(self, head: Head) -> None:
        self.misfits = False
        """The verdict so far."""
        self.is_suspect = False
        """There is evidence for a misfit, though perhaps too little for that verdict."""
        self._models = (MATCHED_PAIR, [HEAD]) if head.casts_a_shadow else (HEAD, [MATCHED_PAIR, ANY_PAIR])
        self._shadows = _shadows_by_delay(head if head.casts_a_shadow else default_head())
        self._places = [_Place() for _ in range(len(PLACES) + 1)]
        least_span = np.ptp(_shadows_by_azimuth(head)[_OBLIQUE_AZIMUTHS], axis=1).min()
        self._is_settled = head.casts_a_shadow and least_span < CLEAR_SHADOW_DB

    def hear(self, covariance: Array) -> None:
        """Take in one block's [FRAMES, 4, BANDS] covariance."""
        if self._is_settled:
            return
        sound = direct_sound(covariance)
        delay = DELAYS[sound.delay]
        if abs(delay) < LEAST_DELAY or sound.fitting.sum() < BEYOND_CHANCE * np.sqrt(sound.units.sum() + 1):
            return
        place = self._places[np.searchsorted(PLACES, delay)]
        place.add(sound, self._shadows[sound.delay])
        log_ratio = place.log_ratio(*self._models)
        beyond_doubt = log_ratio - min(max(log_ratio, 0), DOUBT)
        place.evidence = float(np.clip(beyond_doubt, *MOST_FROM_A_PLACE))
        if self.misfits and log_ratio < 0:
            self._forgive()
        total = sum(each.evidence for each in self._places)
        self.misfits = total > MENDED if self.misfits else total >= MISFIT
        self.is_suspect = total >= SUSPECT
        self._is_settled = total <= PROVEN

    def _forgive(self) -> None:
        """A wrong verdict costs every direction, so each sound that speaks against it weakens its grounds."""
        for place in self._places:
            place.evidence = min(place.evidence, FORGIVEN * place.evidence)
