"""What the tracker believes about one source: where it is, on which side of the ears, and how surely.

Numbers that give no other origin were set by hand on simulated scenes.
"""

import math

from casa.conventions import BLOCK_SECONDS, angle_between, fold, mirror, wrap
from casa.hypotheses import Peak, Track
from casa.knowledge_sources.localization.geometry import TURNING
from casa.knowledge_sources.localization.peaks import SUREST_MASS, lateral_error
from casa.knowledge_sources.tracking.motion import Motion
from casa.knowledge_sources.tracking.odds import bounded, odds_of, probability_of

JITTER = 2.0
"""Degrees by which a peak varies from block to block. Its lasting error is larger, but no filter removes that."""
LASTING_ERROR = 5.0
"""Degrees by which an unknown head or a room moves a peak."""

# Which peaks can be this source, and at what cost
NARROWEST_GATE = 10.0
"""Degrees. The gate widens by two standard deviations of the prediction."""
WIDEST_GATE = 25.0
TAIL_DEGREES_OF_FREEDOM = 4
"""Misses follow Student's t, because a peak is now and then far off."""
LEAST_SIDE_BELIEF = 0.02
"""Added to the source's probability of being on a side of the ears, so that a wrong side costs but does not forbid."""
LEAST_SIDE_OPINION = 0.03
"""The same for the peak's."""
SILENCE_COST = 0.06
"""For each second since the source was heard, so that of two sources in one place the recent one goes on."""
LONGEST_COSTED_SILENCE = 5.0
NEWCOMER_COST = 2.0
"""Divided by 1 + evidence, so that a stray peak does not take over an established source."""

# Front or back
MAX_ODDS = 5.0
"""A bound on the log odds of front against back, so that a wrong belief can be undone."""
MAX_ODDS_A_BLOCK = 3.0
ODDS_KEPT_IN_A_TURN = 0.35
"""The localizer remembers turns too, so most of what was believed is already in its opinion."""
ODDS_KEPT_IN_SILENCE = 0.95
"""A block. What speaks next may be another source."""
OPINION_RATE = 0.5
"""The weight of the latest block in the mean of the localizer's opinions."""
PASSING_THE_EAR = 35.0
"""Degrees within which a peak that is `SURE_OF_ITS_SIDE` takes the source across the line of the ears."""
SURE_OF_ITS_SIDE = 0.35
"""A mirror probability."""

# Silence
COASTING_SECONDS = 2.0
"""How long a source that was clearly moving goes on unheard: about a pause between two sentences."""
CLEARLY_MOVING = 4.0
"""Degrees a second: the jitter over one block."""
ESTABLISHED = 2.0
"""The evidence of two clear blocks."""
SPEED_KEPT_IN_SILENCE = 0.6
"""A block. A source that was not clearly moving has probably never moved."""
CONFIDENCE_KEPT_IN_SILENCE = 0.9
"""A block."""
ONE_MOVE_SECONDS = 1.0
"""After a longer silence, a jump says nothing about the speed."""


class Belief:
    """A source's motion, and the log odds that it is there and not at its front-back mirror. Times are seconds."""

    def __init__(self, id: int, peak: Peak, yaw: float, now: float) -> None:
        self.id = id
        self.motion = Motion(peak.azimuth + yaw, lateral_error(peak.azimuth) ** 2)
        self.heard_at = now
        self.confidence = min(peak.mass, SUREST_MASS)
        self.evidence = self.confidence**2
        """The sum of its peaks' squared masses: about the number of blocks in which it was clearly heard."""
        self._yaw = yaw
        """The head's when the source was last heard; the rival direction is the mirror as seen from then."""
        self._predicted_for = now
        self._missed_seconds = 0.0
        """For how long it has been listened for in vain, which a gap in the input is not."""
        self._turned = 0.0
        self._spectral_odds = odds_of(1 - peak.mirror_probability)
        """The localizer's opinion, averaged: its errors last, so they must not add up."""
        self._turning_odds = 0.0
        """The sum of what head turns have shown."""

    @property
    def _odds(self) -> float:
        return self._spectral_odds + self._turning_odds

    @property
    def _rival(self) -> float:
        return mirror(self.motion.azimuth - self._yaw) + self._yaw

    def silence(self, now: float) -> float:
        """Seconds between the last block in which it was heard and the block that starts `now`."""
        return now - self.heard_at - BLOCK_SECONDS

    def predict(self, now: float) -> None:
        """Move on to the block that starts `now`. Through a gap in the input, a source keeps its speed."""
        for _ in range(round((now - self._predicted_for) / BLOCK_SECONDS)):
            self.motion.predict()
        self._predicted_for = now
        if self._missed_seconds:
            moving = abs(self.motion.speed) > CLEARLY_MOVING and self.evidence > ESTABLISHED
            if not moving or self._missed_seconds >= COASTING_SECONDS:
                self.motion.slow_down(SPEED_KEPT_IN_SILENCE)
            self._turning_odds *= ODDS_KEPT_IN_SILENCE

    def cost(self, peak: Peak, yaw: float, now: float) -> float:
        """Roughly the negative log likelihood that the peak is this source; infinite outside the gate.

        On the better side of the ears: -ln t(miss / spread) + ln spread - ln P(side by belief) - ln P(side by peak).
        """
        spread = math.sqrt(self.motion.variance + lateral_error(peak.azimuth) ** 2)
        gate = min(WIDEST_GATE, NARROWEST_GATE + 2 * spread)
        cost = math.inf
        for azimuth, odds in ((self.motion.azimuth, self._odds), (self._rival, -self._odds)):
            miss = abs(fold(azimuth - yaw) - fold(peak.azimuth))
            if miss <= gate:
                believed = probability_of(odds) + LEAST_SIDE_BELIEF
                heard = _side_probability(peak, azimuth - yaw) + LEAST_SIDE_OPINION
                cost = min(cost, _student_cost(miss / spread) - math.log(believed * heard))
        staleness = SILENCE_COST * min(now - self.heard_at, LONGEST_COSTED_SILENCE)
        return cost + math.log(spread) + staleness + NEWCOMER_COST / (1 + self.evidence)

    def update(self, peak: Peak, yaw: float, now: float) -> None:
        """Take the peak for this source."""
        mass = min(peak.mass, 1)
        self._weigh_sides(peak, yaw)
        if self._odds < 0:
            self._change_sides()
        self.motion.correct(self._surprise(peak, yaw), JITTER**2 / mass, now - self.heard_at <= ONE_MOVE_SECONDS)
        self._turned += angle_between(yaw, self._yaw)
        self.evidence += mass**2
        self.confidence += (1 - self.confidence) * mass
        self._yaw = yaw
        self._missed_seconds = 0.0
        self.heard_at = now

    def miss(self) -> None:
        """No peak of this block was this source."""
        self._missed_seconds += BLOCK_SECONDS
        self.confidence *= CONFIDENCE_KEPT_IN_SILENCE

    def as_track(self, now: float) -> Track:
        return Track(
            id=self.id,
            world_azimuth=wrap(self.motion.azimuth),
            speed=self.motion.speed,
            silent_blocks=round((now - self.heard_at) / BLOCK_SECONDS),
            confidence=self.confidence,
            mirror_probability=probability_of(-self._odds),
            turned=self._turned,
        )

    def _weigh_sides(self, peak: Peak, yaw: float) -> None:
        """A turn parts the two sides' lateral angles: it shows (rival's miss² - own miss²) / (2 · variance)."""
        mass = min(peak.mass, 1)
        own, rival = self.motion.azimuth - yaw, self._rival - yaw
        own_miss = fold(own) - fold(peak.azimuth)
        rival_miss = fold(rival) - fold(peak.azimuth)
        variance = self.motion.variance + lateral_error(peak.azimuth) ** 2 / mass + LASTING_ERROR**2
        shown = bounded((rival_miss**2 - own_miss**2) / (2 * variance), MAX_ODDS_A_BLOCK)
        opinion = odds_of(_side_probability(peak, own))
        if _in_front(rival) == _in_front(own):
            self._turning_odds = bounded(self._turning_odds + shown, MAX_ODDS)
        elif angle_between(yaw, self._yaw) >= TURNING:
            self._turning_odds = bounded(ODDS_KEPT_IN_A_TURN * self._odds + shown + opinion, MAX_ODDS)
            self._spectral_odds = 0.0
        else:
            self._spectral_odds += OPINION_RATE * mass * (opinion - self._spectral_odds)

    def _change_sides(self) -> None:
        self.motion.azimuth = self._rival
        self.motion.speed *= -1
        self._spectral_odds *= -1
        self._turning_odds *= -1

    def _surprise(self, peak: Peak, yaw: float) -> float:
        """Degrees from the prediction to the peak or its mirror, whichever is the source."""
        expected = self.motion.azimuth - yaw
        seen = min(peak.azimuth, mirror(peak.azimuth), key=lambda side: angle_between(side, expected))
        if angle_between(peak.azimuth, expected) < PASSING_THE_EAR and peak.mirror_probability < SURE_OF_ITS_SIDE:
            seen = peak.azimuth
        return wrap(seen - expected)


def _student_cost(deviations: float) -> float:
    """-ln of Student's t density with n degrees of freedom, up to a constant: (n + 1) / 2 · ln(1 + x² / n)."""
    return (TAIL_DEGREES_OF_FREEDOM + 1) / 2 * math.log1p(deviations**2 / TAIL_DEGREES_OF_FREEDOM)


def _in_front(azimuth: float) -> bool:
    return abs(wrap(azimuth)) <= 90


def _side_probability(peak: Peak, azimuth: float) -> float:
    """How likely the peak lies on the same side of the ears as `azimuth`."""
    return peak.mirror_probability if _in_front(azimuth) != _in_front(peak.azimuth) else 1 - peak.mirror_probability
