"""What the tracker believes about one source: where it is, on which side of the ears, and how surely.

Numbers that give no other origin were set by hand on simulated scenes.
"""

import math
from dataclasses import dataclass

from casa.conventions import BLOCK_SECONDS, angle_between, fold, lateral_of, mirror, wrap
from casa.hypotheses import Peak, Track
from casa.knowledge_sources.localization.geometry import TURNING
from casa.knowledge_sources.localization.peaks import SUREST_MASS, lateral_error
from casa.knowledge_sources.tracking.elevation import TurnRecord
from casa.knowledge_sources.tracking.motion import Motion
from casa.knowledge_sources.tracking.odds import bounded, odds_of, probability_of
from casa.knowledge_sources.tracking.sounds import Sound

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

WEAKNESS_COST = 2.0
"""Times -ln of a peak's mass, so that of two peaks within its gate a source takes the clear one."""
ROAMING_SHARE = 0.7
"""The share of its usual speed at which a silent source may have gone either way."""
RAISED_ALLOWANCE = 0.7
"""The share of a turn that the peak of a source of unknown elevation may fail to follow."""

# The same sound? See `signatures` for the measured similarities.
UNDECIDED_SIMILARITY = 0.87
"""Between a talker's own 0.92 and another's 0.84."""
ODDS_PER_SIMILARITY = 20.0
MAX_SIGNATURE_ODDS = 1.2
"""Near another source, a signature holds some of that one's sound."""
ALIKE = 0.8
"""What a returning source needs to get its id back."""
UNLIKE = 0.62
"""Below this, a sound after a pause is another source, even in the same place."""
SIGNATURE_RATE = 0.1
"""The least weight of the latest block in a source's signature."""

# Evidence: about the number of blocks in which a source was clearly heard
WORTH_REMEMBERING = 1.5
ESTABLISHED = 2.0
STRAY_EVIDENCE = 3.5
"""With less, a source may still turn out to be a few stray peaks of another."""

# Moving sources
CLEARLY_MOVING = 3.0
"""Degrees a second: nearly the jitter over one block."""
USUAL_SPEED_RATE = 0.2
WALKER_SECONDS = 12.0
"""For so long after it moved before a resting head, a source is expected to move, and no elevation is sought."""
PASSING = 19.0
"""Degrees within which the localizer pulls two peaks together."""
PASSING_ERROR = 10.0
"""Degrees: the error of such a peak."""
LONGEST_PASSING = 4.0
"""Seconds after which two sources are taken to stay together."""
FAST = 40.0
"""Degrees a second from which one block's path is wider than a peak."""
SMEAR_SECONDS = 0.14
"""The standard deviation of a moment within a block: 0.5 s / √12."""
TRAIL_BEHIND = 1.3
"""Blocks of a fast source's path on which further peaks lie. The localizer's memory keeps them behind it."""
TRAIL_AHEAD = 0.7
LEAST_SLOPE = 0.15
"""Beside an ear, a raised source's lateral angle hardly changes with its azimuth."""

# Front or back
MAX_ODDS = 5.0
"""A bound on the log odds of front against back, so that a wrong belief can be undone."""
SURE_ODDS = 2.0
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
COASTING_SECONDS = 2.5
"""How long a source that was clearly moving goes on unheard: about a pause between two sentences."""
SPEED_KEPT_IN_SILENCE = 0.6
"""A block. A source that was not clearly moving has probably never moved."""
CONFIDENCE_KEPT_IN_SILENCE = 0.9
"""A block."""
ONE_MOVE_SECONDS = 1.0
"""After a longer silence, a jump says nothing about the speed."""


@dataclass(frozen=True)
class Moment:
    """A block's start in seconds, and the head's yaw at its middle."""

    time: float
    yaw: float


class Belief:
    """A source's motion, elevation and sound, and the log odds that it is not at its front-back mirror."""

    def __init__(self, id: int, sound: Sound, now: Moment) -> None:
        peak = sound.peak
        self.id = id
        self.motion = Motion(peak.azimuth + now.yaw, lateral_error(peak.azimuth) ** 2)
        self.elevation: float | None = None
        self.heard = now
        """The latest block in which it sounded; the rival direction is the mirror as seen from then."""
        self.confidence = min(peak.mass, SUREST_MASS)
        self.evidence = self.confidence**2
        """The sum of its peaks' squared masses: about the number of blocks in which it was clearly heard."""
        self._latest = sound
        self._signature = sound.signature
        self._record = TurnRecord()
        self._record.add(peak, now.yaw, now.time)
        self._predicted_for = now.time
        self._missed_seconds = 0.0
        """For how long it has been listened for in vain, which a gap in the input is not."""
        self._usual_speed = 0.0
        """The running mean of its speed's size, which tells a walker who pauses from a seated talker."""
        self._passing_seconds = 0.0
        self._walked_at = -math.inf
        self._turned = 0.0
        self._spectral_odds = odds_of(1 - peak.mirror_probability)
        """The localizer's opinion, averaged: its errors last, so they must not add up."""
        self._turning_odds = 0.0
        """The sum of what head turns have shown."""

    @property
    def is_worth_remembering(self) -> bool:
        return self._signature is not None and self.evidence >= WORTH_REMEMBERING

    @property
    def last_peak(self) -> Peak:
        return self._latest.peak

    @property
    def is_fast(self) -> bool:
        """Whether the localizer hears it as a row of peaks, and misjudges its side."""
        return abs(self.motion.speed) >= FAST

    @property
    def _is_passing(self) -> bool:
        return 0 < self._passing_seconds <= LONGEST_PASSING

    @property
    def _smear(self) -> float:
        """Degrees by which a peak is off because the source moves within the block."""
        return SMEAR_SECONDS * abs(self.motion.speed) if self.is_fast else 0.0

    @property
    def _odds(self) -> float:
        return self._spectral_odds + self._turning_odds

    @property
    def _rival(self) -> float:
        return mirror(self.motion.azimuth - self.heard.yaw) + self.heard.yaw

    def silence(self, now: Moment) -> float:
        """Seconds between the last block in which it was heard and this one."""
        return now.time - self.heard.time - BLOCK_SECONDS

    def is_going_on(self, now: Moment) -> bool:
        """Whether it was heard in the last block, and is more than a stray peak."""
        return self.silence(now) == 0 and self.evidence >= STRAY_EVIDENCE

    def similarity(self, sound: Sound) -> float:
        """The scalar product of the sound's signature with this source's, where both are known."""
        if self._signature is None or sound.signature is None:
            return UNDECIDED_SIMILARITY
        return float(self._signature @ sound.signature)

    def sounds_unlike(self, sound: Sound) -> bool:
        return self.similarity(sound) < UNLIKE

    def predict(self, now: Moment) -> None:
        """Move on to this block. Through a gap in the input, a source keeps its speed."""
        for _ in range(round((now.time - self._predicted_for) / BLOCK_SECONDS)):
            self.motion.predict()
        self._predicted_for = now.time
        if self._missed_seconds and not self._is_passing:
            moving = abs(self.motion.speed) > CLEARLY_MOVING and self.evidence > ESTABLISHED
            if not moving or self._missed_seconds >= COASTING_SECONDS:
                self.motion.slow_down(SPEED_KEPT_IN_SILENCE)
            self._turning_odds *= ODDS_KEPT_IN_SILENCE

    def cost(self, sound: Sound, now: Moment) -> float:
        """Roughly the negative log likelihood that the sound is this source; infinite outside the gate.

        On the better side of the ears: -ln t(miss / spread) + ln spread - ln P(side by belief) - ln P(side by peak),
        less the log odds that the signatures give.
        """
        if sound.is_suspect and self.evidence < WORTH_REMEMBERING:
            return math.inf
        peak = sound.peak
        roaming = self._smear + ROAMING_SHARE * self._usual_speed * min(self._missed_seconds, COASTING_SECONDS)
        spread = math.hypot(math.sqrt(self.motion.variance), lateral_error(peak.azimuth), roaming)
        gate = min(WIDEST_GATE, NARROWEST_GATE + 2 * spread) + roaming
        sides = [(self.motion.azimuth, self._odds), (self._rival, -self._odds)]
        cost = math.inf
        for azimuth, odds in sides[:1] if self.is_fast else sides:
            miss = self._miss(azimuth, peak, now)
            if miss <= gate:
                believed = probability_of(odds) + LEAST_SIDE_BELIEF
                heard = _side_probability(peak, azimuth - now.yaw) + LEAST_SIDE_OPINION
                cost = min(cost, _student_cost(miss / spread) - math.log(believed * heard))
        if cost == math.inf or (self._missed_seconds and self.sounds_unlike(sound)):
            return math.inf
        likeness = bounded(ODDS_PER_SIMILARITY * (self.similarity(sound) - UNDECIDED_SIMILARITY), MAX_SIGNATURE_ODDS)
        staleness = SILENCE_COST * min(now.time - self.heard.time, LONGEST_COSTED_SILENCE)
        weakness = -WEAKNESS_COST * math.log(min(peak.mass, 1))
        return cost + math.log(spread) - likeness + weakness + staleness + NEWCOMER_COST / (1 + self.evidence)

    def note_passing(self, passing: bool) -> None:
        """While it passes another source, the localizer merges their peaks and drags them along."""
        self._passing_seconds = self._passing_seconds + BLOCK_SECONDS if passing else 0.0

    def is_hidden_by(self, other: "Belief", now: Moment) -> bool:
        """Whether it has no peak only because the two have merged."""
        return self._is_passing and self.heard != now and other.heard == now and self.passes(other)

    def share(self, other: "Belief", now: Moment) -> None:
        """Go on sounding, in the peak of the source that hides it."""
        self.update(Sound(other._latest.peak, is_measured=False), now)

    def passes(self, other: "Belief") -> bool:
        """Whether two established sources are close, and one is overtaking or meeting the other."""
        if any(each.evidence < ESTABLISHED or each._missed_seconds >= COASTING_SECONDS for each in (self, other)):
            return False
        if max(self._usual_speed, other._usual_speed) < CLEARLY_MOVING:
            return False
        near = angle_between(self.motion.azimuth, other.motion.azimuth) <= PASSING
        return near and abs(self.motion.speed - other.motion.speed) > CLEARLY_MOVING

    def explains(self, sound: Sound, now: Moment) -> bool:
        """Whether a further peak is this source once more, because it has moved far within the block."""
        return self.is_fast and self.heard == now and not sound.tone_bands and self._has_swept(sound, now)

    def supersedes(self, other: "Belief", now: Moment) -> bool:
        """Whether a source that was hardly ever heard lies where this one now is, and was a stray peak of it."""
        if self.heard != now or other.evidence >= min(STRAY_EVIDENCE, self.evidence / 2):
            return False
        if self.is_fast:
            return self._has_swept(other._latest, other.heard)
        near = angle_between(self.motion.azimuth, other.motion.azimuth) <= NARROWEST_GATE
        return near and other.heard != now and not self.sounds_unlike(other._latest)

    def _has_swept(self, sound: Sound, heard: Moment) -> bool:
        """Whether the sound, or its mirror, lies on the path of this source's latest block."""
        step = self.motion.speed * BLOCK_SECONDS
        sides = (sound.peak.azimuth, mirror(sound.peak.azimuth))
        steps_behind = [wrap(self.motion.azimuth - heard.yaw - side) / step for side in sides]
        return any(-TRAIL_AHEAD < steps < TRAIL_BEHIND for steps in steps_behind) and not self.sounds_unlike(sound)

    def stays(self, sounds: list[Sound], now: Moment) -> bool:
        """Whether one of the sounds is where this source is expected."""
        expected = self._lateral(self.motion.azimuth - now.yaw)
        return any(abs(fold(sound.peak.azimuth) - expected) <= LASTING_ERROR for sound in sounds)

    def has_returned(self, sound: Sound, now: Moment) -> bool:
        """Whether the sound is in the place where this source fell silent, and sounds the same."""
        places = (self.motion.azimuth, self._rival) if self._odds < SURE_ODDS else (self.motion.azimuth,)
        miss = min(abs(self._lateral(place - now.yaw) - fold(sound.peak.azimuth)) for place in places)
        return miss <= NARROWEST_GATE + lateral_error(sound.peak.azimuth) and self.similarity(sound) >= ALIKE

    def update(self, sound: Sound, now: Moment) -> None:
        """Take the sound for this source."""
        mass = min(sound.peak.mass, 1)
        if sound.is_measured:
            self._measure(sound.peak, now)
        elif sound.tone_bands:  # it is held where its tone began
            self.motion.slow_down(0)
        if not self._is_passing and self._signature is not None and sound.signature is not None:
            rate = max(SIGNATURE_RATE, mass**2 / (self.evidence + mass**2))
            mean = self._signature + rate * (sound.signature - self._signature)
            self._signature = mean / math.sqrt(mean @ mean)
        self.evidence += mass**2
        self.confidence += (1 - self.confidence) * mass
        self._missed_seconds = 0.0
        self._latest = sound
        self.heard = now

    def resume(self, sound: Sound, now: Moment) -> None:
        """Come back after a silence in which it was not listed."""
        self.motion = Motion(self.motion.azimuth, lateral_error(sound.peak.azimuth) ** 2)
        self._predicted_for = now.time
        self.update(sound, now)

    def restart(self, sound: Sound, now: Moment, azimuth: float, speed: float) -> None:
        """Go on from a world azimuth at a speed, both of which the filter has missed."""
        self.motion = Motion(azimuth, lateral_error(sound.peak.azimuth) ** 2, speed)
        self._spectral_odds = max(0.0, odds_of(_side_probability(sound.peak, azimuth - now.yaw)))
        self._turning_odds = 0.0
        self.heard = now
        self.update(sound, now)

    def miss(self) -> None:
        """No sound of this block was this source."""
        self._missed_seconds += BLOCK_SECONDS
        self.confidence *= CONFIDENCE_KEPT_IN_SILENCE

    def as_track(self, now: Moment) -> Track:
        return Track(
            id=self.id,
            world_azimuth=wrap(self.motion.azimuth),
            speed=self.motion.speed,
            silent_blocks=round((now.time - self.heard.time) / BLOCK_SECONDS),
            confidence=self.confidence,
            mirror_probability=probability_of(-self._odds),
            turned=self._turned,
            elevation=self.elevation,
            tone_bands=self._latest.tone_bands if self.heard == now else (),
        )

    def _lateral(self, azimuth: float) -> float:
        """The lateral angle at which this source is heard from an azimuth from the nose."""
        return float(lateral_of(azimuth, self.elevation or None))

    def _miss(self, azimuth: float, peak: Peak, now: Moment) -> float:
        """Degrees of lateral angle from a world azimuth to the peak.

        While the elevation is unknown, the peak may have followed only a part of the head's turn.
        """
        miss = self._lateral(azimuth - now.yaw) - fold(peak.azimuth)
        if self.elevation is not None or now.yaw == self.heard.yaw:
            return abs(miss)
        without_the_turn = fold(self._latest.peak.azimuth) - fold(peak.azimuth)
        if miss * without_the_turn < 0 or abs(without_the_turn) < abs(miss):
            allowance = RAISED_ALLOWANCE * angle_between(now.yaw, self.heard.yaw)
            return max(abs(miss) - allowance, min(abs(miss), LASTING_ERROR))
        return abs(miss)

    def _measure(self, peak: Peak, now: Moment) -> None:
        self._turned += angle_between(now.yaw, self.heard.yaw)
        if not self._is_passing:
            self._weigh_sides(peak, now.yaw)
        if self._odds < 0:
            self._change_sides()
        seen, error = self._azimuth_of(peak, now.yaw)
        surprise = wrap(seen + now.yaw - self.motion.azimuth)
        if self._is_passing:
            self.motion.nudge(surprise, PASSING_ERROR**2)
            return
        noise = (error + self._smear) ** 2 / min(peak.mass, 1)
        elapsed = now.time - self.heard.time
        is_walker = now.time - self._walked_at <= WALKER_SECONDS
        self.motion.correct(surprise, noise, elapsed if is_walker or elapsed <= ONE_MOVE_SECONDS else None)
        self._usual_speed += USUAL_SPEED_RATE * (abs(self.motion.speed) - self._usual_speed)
        self._record.add(peak, now.yaw, now.time)
        if abs(self.motion.speed) > CLEARLY_MOVING and self._record.has_rested():
            self._walked_at = now.time
        if now.time - self._walked_at > WALKER_SECONDS:
            self._take_sighting()

    def _take_sighting(self) -> None:
        """The filter takes a raised source's odd path for motion, so it is put right."""
        if not (sighting := self._record.sighting()):
            return
        if sighting.elevation or self.elevation:
            self.motion = Motion(sighting.azimuth, JITTER**2, speed_variance=JITTER**2)
            self._spectral_odds = 0.0
            self._turning_odds = MAX_ODDS
        self.elevation = sighting.elevation

    def _weigh_sides(self, peak: Peak, yaw: float) -> None:
        """A turn parts the two sides' lateral angles: it shows (rival's miss² - own miss²) / (2 · variance)."""
        mass = min(peak.mass, 1)
        own, rival = self.motion.azimuth - yaw, self._rival - yaw
        own_miss = self._lateral(own) - fold(peak.azimuth)
        rival_miss = self._lateral(rival) - fold(peak.azimuth)
        variance = self.motion.variance + lateral_error(peak.azimuth) ** 2 / mass + LASTING_ERROR**2 + self._smear**2
        shown = bounded((rival_miss**2 - own_miss**2) / (2 * variance), MAX_ODDS_A_BLOCK)
        # Above the ears, the localizer misjudges both the pinnae's colouring and the turn.
        opinion = 0.0 if self.elevation else odds_of(_side_probability(peak, own))
        if self.elevation or _in_front(rival) == _in_front(own):
            self._turning_odds = bounded(self._turning_odds + shown, MAX_ODDS)
        elif angle_between(yaw, self.heard.yaw) >= TURNING:
            self._turning_odds = bounded(ODDS_KEPT_IN_A_TURN * self._odds + shown + opinion, MAX_ODDS)
            self._spectral_odds = 0.0
        else:
            self._spectral_odds += OPINION_RATE * mass * (opinion - self._spectral_odds)

    def _change_sides(self) -> None:
        self.motion.azimuth = self._rival
        self.motion.speed *= -1
        self._spectral_odds *= -1
        self._turning_odds *= -1

    def _azimuth_of(self, peak: Peak, yaw: float) -> tuple[float, float]:
        """The azimuth from the nose that the peak stands for, on this source's side, and its error in degrees."""
        expected = self.motion.azimuth - yaw
        if not self.elevation:
            is_sure = peak.mirror_probability < SURE_OF_ITS_SIDE and not self.is_fast
            if is_sure and angle_between(peak.azimuth, expected) < PASSING_THE_EAR:
                return peak.azimuth, JITTER
            return _nearer_side(peak.azimuth, expected), JITTER
        cosine = math.cos(math.radians(self.elevation))
        azimuth = math.degrees(math.asin(bounded(math.sin(math.radians(peak.azimuth)) / cosine, 1)))
        slope = cosine * abs(math.cos(math.radians(expected)))
        return _nearer_side(azimuth, expected), JITTER / max(slope, LEAST_SLOPE)


def _nearer_side(azimuth: float, expected: float) -> float:
    return min(azimuth, mirror(azimuth), key=lambda side: angle_between(side, expected))


def _student_cost(deviations: float) -> float:
    """-ln of Student's t density with n degrees of freedom, up to a constant: (n + 1) / 2 · ln(1 + x² / n)."""
    return (TAIL_DEGREES_OF_FREEDOM + 1) / 2 * math.log1p(deviations**2 / TAIL_DEGREES_OF_FREEDOM)


def _in_front(azimuth: float) -> bool:
    return abs(wrap(azimuth)) <= 90


def _side_probability(peak: Peak, azimuth: float) -> float:
    """How likely the peak lies on the same side of the ears as `azimuth`."""
    return peak.mirror_probability if _in_front(azimuth) != _in_front(peak.azimuth) else 1 - peak.mirror_probability
