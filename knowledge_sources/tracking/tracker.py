"""Sources with lasting ids in the world frame."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from casa.config import Settings
from casa.conventions import BLOCK_SECONDS, angle_between, fold, mirror, wrap
from casa.engine.blackboard import View
from casa.hypotheses import DirectionEvidence, Peak, SourceCount, Track, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.localization.geometry import TURNING
from casa.knowledge_sources.localization.peaks import lateral_error

MAX_TRACKS = 8
NEW_SPEED_VARIANCE = 15.0**2
RESTLESSNESS = 1.0, 0.3
"""How much a source's speed may change in a block: a floor in °/s, and a share of the speed."""
JITTER = 2.0
"""Degrees by which a peak varies from block to block. Its lasting error is larger, but no filter removes that."""
WIDEST_GATE = 25.0
MAX_ODDS = 5.0
"""A bound on the log odds of front against back, so that a wrong belief can be undone."""


@dataclass
class _Belief:
    """A Kalman filter of one source's direction and speed, and the odds that it is not its mirror."""

    id: int
    azimuth: float
    yaw: float
    """The head's when the source was last heard; the rival direction is the mirror as seen from then."""
    heard_at: int
    confidence: float
    spectral_odds: float
    """The localizer's opinion, averaged: its errors last, so they must not add up."""
    variance: float
    turning_odds: float = 0.0
    """The sum of what head turns have shown."""
    speed: float = 0.0
    covariance: float = 0.0
    speed_variance: float = NEW_SPEED_VARIANCE
    evidence: float = 0.0
    turned: float = 0.0

    @property
    def odds(self) -> float:
        return self.spectral_odds + self.turning_odds

    @property
    def rival(self) -> float:
        return mirror(self.azimuth - self.yaw) + self.yaw

    def predict(self, block: int) -> None:
        step, silent = BLOCK_SECONDS, block - self.heard_at - 1
        self.azimuth += self.speed * step
        self.variance += 2 * step * self.covariance + step**2 * self.speed_variance + 0.5
        self.covariance += step * self.speed_variance
        self.speed_variance += RESTLESSNESS[0] ** 2 + (RESTLESSNESS[1] * self.speed) ** 2
        if silent:
            # One that was clearly moving goes on for a while; any other has probably never moved.
            keep = 1.0 if silent < 4 and abs(self.speed) > 4 and self.evidence > 2 else 0.6
            self.speed, self.covariance = keep * self.speed, keep * self.covariance
            self.speed_variance *= keep**2
            self.turning_odds *= 0.95  # what speaks next may be another source

    def cost(self, peak: Peak, yaw: float, block: int) -> float:
        """Roughly the negative log likelihood that the peak is this source; infinite outside the gate."""
        spread = math.sqrt(self.variance + lateral_error(peak.azimuth) ** 2)
        gate = min(WIDEST_GATE, 10 + 2 * spread)
        costs = [math.inf]
        for azimuth, odds in ((self.azimuth, self.odds), (self.rival, -self.odds)):
            miss = abs(fold(azimuth - yaw) - fold(peak.azimuth))
            if miss <= gate:
                side = _side_probability(peak, azimuth - yaw)
                costs.append(
                    2.5 * math.log1p((miss / spread) ** 2 / 4) - math.log((_sigmoid(odds) + 0.02) * (side + 0.03))
                )
        return min(costs) + math.log(spread) + 0.03 * min(block - self.heard_at, 10) + 2 / (1 + self.evidence)

    def update(self, peak: Peak, yaw: float, block: int) -> None:
        noise = lateral_error(peak.azimuth) ** 2 / min(peak.mass, 1)
        own_miss, rival_miss = (fold(each - yaw) - fold(peak.azimuth) for each in (self.azimuth, self.rival))
        shown = _bounded((rival_miss**2 - own_miss**2) / (2 * (self.variance + noise + 25)), 3)
        opinion = _logit(_side_probability(peak, self.azimuth - yaw))
        if _in_front(self.rival - yaw) == _in_front(self.azimuth - yaw):
            self.turning_odds = _bounded(self.turning_odds + shown, MAX_ODDS)
        elif angle_between(yaw, self.yaw) >= TURNING:
            self.turning_odds = _bounded(0.35 * self.odds + shown + opinion, MAX_ODDS)
            self.spectral_odds = 0.0
        else:
            self.spectral_odds += 0.5 * min(peak.mass, 1) * (opinion - self.spectral_odds)
        if self.odds < 0:
            self.azimuth, self.speed = self.rival, -self.speed
            self.spectral_odds, self.turning_odds = -self.spectral_odds, -self.turning_odds
        self._correct(peak, yaw, block - self.heard_at <= 2)
        self.turned += angle_between(yaw, self.yaw)
        self.evidence += min(peak.mass, 1) ** 2
        self.confidence += (1 - self.confidence) * min(peak.mass, 1)
        self.yaw, self.heard_at = yaw, block

    def _correct(self, peak: Peak, yaw: float, moved_just_now: bool) -> None:
        noise = JITTER**2 / min(peak.mass, 1)
        expected = self.azimuth - yaw
        seen = min(peak.azimuth, mirror(peak.azimuth), key=lambda side: angle_between(side, expected))
        if angle_between(peak.azimuth, expected) < 35 and peak.mirror_probability < 0.35:
            seen = peak.azimuth  # near an ear, a source may pass from front to back
        surprise = wrap(seen - expected)
        if surprise**2 > 4 * (self.variance + noise):  # it has begun to move, or has stopped
            self.variance += surprise**2
            if moved_just_now:
                self.covariance += surprise**2 / 2
                self.speed_variance += surprise**2
        gain, speed_gain = self.variance / (self.variance + noise), self.covariance / (self.variance + noise)
        self.azimuth = wrap(self.azimuth + gain * surprise)
        self.speed = _bounded(self.speed + speed_gain * surprise, 60)
        self.speed_variance -= speed_gain * self.covariance
        self.variance, self.covariance = (1 - gain) * self.variance, (1 - gain) * self.covariance


class Tracker(KnowledgeSource):
    needs = (DirectionEvidence, SourceCount)
    gives = (Tracks,)

    class Options(Settings):
        hold: float = Field(8.0, ge=0)
        """Seconds of silence after which a well-established source is dropped."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._beliefs: list[_Belief] = []
        self._ids = itertools.count(1)

    def run(self, board: View) -> Iterator[Tracks]:
        block, yaw = board.block.index, board.block.head_yaw
        peaks = board[DirectionEvidence].peaks[: board[SourceCount].likeliest]
        self._beliefs = [belief for belief in self._beliefs if self._alive(belief, block)]
        for belief in self._beliefs:
            belief.predict(block)
        for peak in self._associate(peaks, yaw, block):
            odds, variance = _logit(1 - peak.mirror_probability), lateral_error(peak.azimuth) ** 2
            mass = min(peak.mass, 0.99)
            self._beliefs.append(
                _Belief(next(self._ids), peak.azimuth + yaw, yaw, block, mass, odds, variance, evidence=mass**2)
            )
        if len(self._beliefs) > MAX_TRACKS:
            kept = sorted(self._beliefs, key=lambda belief: -belief.heard_at)[:MAX_TRACKS]
            self._beliefs = sorted(kept, key=lambda belief: belief.id)
        yield Tracks(tuple(self._track(belief, block) for belief in self._beliefs))

    def _alive(self, belief: _Belief, block: int) -> bool:
        """A source that was barely heard is not waited for."""
        patience = self.options.hold * min(1, 0.15 + belief.evidence**2 * 0.85)
        return (block - belief.heard_at - 1) * BLOCK_SECONDS <= patience

    def _associate(self, peaks: tuple[Peak, ...], yaw: float, block: int) -> list[Peak]:
        """Give each peak to a track, best pairs first. Returns the peaks that are new sources."""
        pairs = sorted(
            (belief.cost(peak, yaw, block), row, column)
            for row, belief in enumerate(self._beliefs)
            for column, peak in enumerate(peaks)
        )
        free = dict(enumerate(peaks))
        for cost, row, column in pairs:
            if cost < math.inf and column in free and self._beliefs[row].heard_at != block:
                self._beliefs[row].update(free.pop(column), yaw, block)
        return list(free.values())

    @staticmethod
    def _track(belief: _Belief, block: int) -> Track:
        silent = block - belief.heard_at
        if silent:
            belief.confidence *= 0.9
        doubt = _sigmoid(-belief.odds)
        return Track(belief.id, wrap(belief.azimuth), belief.speed, silent, belief.confidence, doubt, belief.turned)


def _in_front(azimuth: float) -> bool:
    return abs(wrap(azimuth)) <= 90


def _side_probability(peak: Peak, azimuth: float) -> float:
    """How likely the peak lies on the same side of the ears as `azimuth`."""
    return peak.mirror_probability if _in_front(azimuth) != _in_front(peak.azimuth) else 1 - peak.mirror_probability


def _sigmoid(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


def _logit(probability: float) -> float:
    return math.log((probability + 0.01) / (1 - probability + 0.01))


def _bounded(value: float, bound: float) -> float:
    return max(-bound, min(bound, value))
