"""What the tracker believes about one source, and how each block changes that.

Numbers that give no other origin were set by hand on simulated scenes.
"""

import math

from casa.conventions import BLOCK_SECONDS, angle_between, fold, lateral_of, mirror, wrap
from casa.hypotheses import Peak, Track
from casa.knowledge_sources.localization.geometry import TURNING
from casa.knowledge_sources.localization.peaks import SUREST_MASS, lateral_error
from casa.knowledge_sources.tracking.elevation import TurnRecord
from casa.knowledge_sources.tracking.gait import Gait
from casa.knowledge_sources.tracking.motion import Motion
from casa.knowledge_sources.tracking.odds import bounded, probability_of
from casa.knowledge_sources.tracking.sides import MAX_ODDS, Sides, in_front, nearer_side, side_odds
from casa.knowledge_sources.tracking.sounds import FAINT_MASS, Moment, Sound

# Measuring a direction
JITTER = 2.0
"""Degrees by which a peak varies from block to block. Its lasting error is larger, but no filter removes that."""
LASTING_ERROR = 5.0
"""Degrees by which an unknown head or a room moves a peak."""
PASSING_ERROR = 10.0
"""Degrees by which another source that passes close by moves it."""
LEAST_SLOPE = 0.15
"""Beside an ear, a raised source's lateral angle hardly changes with its azimuth."""
PASSING_THE_EAR = 35.0
"""Degrees within which a peak that is `SURE_OF_ITS_SIDE` takes the source across the line of the ears."""
SURE_OF_ITS_SIDE = 0.35
"""A mirror probability."""

# The same sound? See `signatures` for the measured similarities.
UNDECIDED_SIMILARITY = 0.87
"""Between a talker's own 0.92 and another's 0.84."""
UNLIKE = 0.62
"""Below this, a sound after a pause is another source, even in the same place."""
SIGNATURE_RATE = 0.1
"""The least weight of the latest block in a source's signature."""

# Evidence: about the number of blocks in which a source was clearly heard
WELL_KNOWN = 1.5
ESTABLISHED = 2.0
STRAY_EVIDENCE = 3.5
"""With less, a source may still turn out to be a few stray peaks of another."""

# Moving sources
CLEARLY_MOVING = 3.0
"""Degrees a second: nearly the jitter over one block."""
BRISK = 20.0
"""Degrees a second. A faster source could be almost anywhere after a pause."""
WALKER_SECONDS = 12.0
"""For so long after it moved before a resting head, a source is expected to move, and no elevation is sought."""
LONGEST_PASSING = 4.0
"""Seconds after which two sources are taken to stay together."""
FAST = 40.0
"""Degrees a second from which one block's path is wider than a peak."""
SMEAR_SECONDS = 0.14
"""The standard deviation of a moment within a block: 0.5 s / √12."""

# Silence
COASTING_SECONDS = 2.5
"""How long a source that was clearly moving goes on unheard: about a pause between two sentences."""
SPEED_KEPT_IN_SILENCE = 0.6
"""A block. A source that was not clearly moving has probably never moved."""
CONFIDENCE_KEPT_IN_SILENCE = 0.9
"""A block."""
ONE_MOVE_SECONDS = 1.0
"""After a longer silence, a jump says nothing about the speed."""


class Belief:
    """A source's motion, its side of the ears, its elevation and its sound."""

    def __init__(self, id: int, sound: Sound, now: Moment) -> None:
        peak = sound.peak
        self.id = id
        self.motion = Motion(peak.azimuth + now.yaw, lateral_error(peak.azimuth) ** 2)
        self.sides = Sides(by_opinion=side_odds(peak, peak.azimuth))
        self.elevation: float | None = None
        self.heard = now
        """The latest block in which it sounded."""
        self.latest = sound
        self.tone_bands = sound.tone_bands
        """Those of the latest tone that it had."""
        self.confidence = min(peak.mass, SUREST_MASS)
        self.evidence = self.confidence**2
        """The sum of its peaks' squared masses: about the number of blocks in which it was clearly heard."""
        self.missed_seconds = 0.0
        """For how long it has been listened for in vain, which a gap in the input is not."""
        self.gait = Gait(self.motion.azimuth, now.time)
        self._signature = sound.signature
        self._record = TurnRecord()
        self._record.add(peak, now.yaw, now.time)
        self._predicted_for = now.time
        self._passing_seconds = 0.0
        self._walked_at = -math.inf
        self._turned = 0.0

    @property
    def is_well_known(self) -> bool:
        return self.evidence >= WELL_KNOWN

    @property
    def is_established(self) -> bool:
        return self.evidence >= ESTABLISHED

    @property
    def is_worth_remembering(self) -> bool:
        return self._signature is not None and self.is_well_known

    @property
    def is_fast(self) -> bool:
        """Whether the localizer hears it as a row of peaks, and misjudges its side."""
        return abs(self.motion.speed) >= FAST

    @property
    def walks(self) -> bool:
        """Whether it is known to move, but not fast."""
        usual_speed = self.gait.usual_speed
        return self.evidence >= STRAY_EVIDENCE and CLEARLY_MOVING <= usual_speed < BRISK and not self.is_fast

    @property
    def is_passing(self) -> bool:
        """Whether its peak is being dragged by another source's."""
        return 0 < self._passing_seconds <= LONGEST_PASSING

    @property
    def smear(self) -> float:
        """Degrees by which a peak is off because the source moves within the block."""
        return SMEAR_SECONDS * abs(self.motion.speed) if self.is_fast else 0.0

    @property
    def rival(self) -> float:
        """The world azimuth of its front-back mirror, as seen from the head when it was last heard."""
        return mirror(self.motion.azimuth - self.heard.yaw) + self.heard.yaw

    def lateral(self, azimuth: float) -> float:
        """The lateral angle at which this source is heard from an azimuth from the nose."""
        return float(lateral_of(azimuth, self.elevation or None))

    def silence(self, now: Moment) -> float:
        """Seconds between the last block in which it was heard and this one."""
        return now.time - self.heard.time - BLOCK_SECONDS

    def is_going_on(self, now: Moment) -> bool:
        """Whether it was heard in the last block, and is more than a stray peak."""
        return self.silence(now) == 0 and self.evidence >= STRAY_EVIDENCE

    def stays(self, sounds: list[Sound], now: Moment) -> bool:
        """Whether one of the sounds is where this source is expected."""
        expected = self.lateral(self.motion.azimuth - now.yaw)
        return any(abs(fold(sound.peak.azimuth) - expected) <= LASTING_ERROR for sound in sounds)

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
        if self.missed_seconds and not self.is_passing:
            moving = abs(self.motion.speed) > CLEARLY_MOVING and self.is_established
            if not moving or self.missed_seconds >= COASTING_SECONDS:
                self.motion.slow_down(SPEED_KEPT_IN_SILENCE)
            self.sides.fade()

    def note_passing(self, passing: bool) -> None:
        """Whether it passes another source in this block."""
        # The last peaks before a meeting are already pulled together, so the older speed is the truer one.
        if passing and not self._passing_seconds and self.motion.speed * self.gait.usual_velocity > 0:
            self.motion.predict_again(self.gait.usual_velocity)
        self._passing_seconds = self._passing_seconds + BLOCK_SECONDS if passing else 0.0

    def update(self, sound: Sound, now: Moment) -> None:
        """Take the sound for this source."""
        mass = min(sound.peak.mass, 1)
        if sound.is_measured:
            self._measure(sound.peak, now)
        elif sound.tone_bands:  # it is held where its tone began
            self.motion.slow_down(0)
        if not self.is_passing and self._signature is not None and sound.signature is not None:
            rate = max(SIGNATURE_RATE, mass**2 / (self.evidence + mass**2))
            mean = self._signature + rate * (sound.signature - self._signature)
            self._signature = mean / math.sqrt(mean @ mean)
        self.evidence += mass**2
        self.confidence += (1 - self.confidence) * mass
        self.missed_seconds = 0.0
        self.latest = sound
        self.tone_bands = sound.tone_bands or self.tone_bands
        self.heard = now

    def resume(self, sound: Sound, now: Moment) -> None:
        """Come back after a silence in which it was not listed."""
        self.motion = Motion(self.motion.azimuth, lateral_error(sound.peak.azimuth) ** 2)
        self._predicted_for = now.time
        self.update(sound, now)

    def restart(self, sound: Sound, now: Moment, azimuth: float, speed: float) -> None:
        """Go on from a world azimuth at a speed, both of which the filter has missed."""
        self.motion = Motion(azimuth, lateral_error(sound.peak.azimuth) ** 2, speed)
        self.sides = Sides(by_opinion=max(0.0, side_odds(sound.peak, azimuth - now.yaw)))
        self.heard = now
        self.update(sound, now)

    def catch_up(self, sound: Sound, now: Moment) -> None:
        """Go on from a sound that it has walked to unnoticed."""
        gait = self.gait
        azimuth = nearer_side(sound.peak.azimuth, gait.last_place - now.yaw) + now.yaw
        speed = wrap(azimuth - gait.last_place) / (now.time - gait.last_time)
        self.restart(sound, now, azimuth, bounded(speed, gait.usual_speed))

    def miss(self) -> None:
        """No sound of this block was this source."""
        self.missed_seconds += BLOCK_SECONDS
        self.confidence *= CONFIDENCE_KEPT_IN_SILENCE

    def as_track(self, now: Moment) -> Track:
        """What the other stages get to know."""
        return Track(
            id=self.id,
            world_azimuth=wrap(self.motion.azimuth),
            speed=self.motion.speed,
            silent_blocks=round((now.time - self.heard.time) / BLOCK_SECONDS),
            confidence=self.confidence,
            mirror_probability=probability_of(-self.sides.odds),
            turned=self._turned,
            elevation=self.elevation,
            tone_bands=self.latest.tone_bands if self.heard == now else (),
        )

    def _measure(self, peak: Peak, now: Moment) -> None:
        self._turned += angle_between(now.yaw, self.heard.yaw)
        if not self.is_passing:
            self._weigh_sides(peak, now.yaw)
        if self.sides.odds < 0:
            self.motion.azimuth = self.rival
            self.motion.speed *= -1
            self.sides.swap()
        seen, error = self._azimuth_of(peak, now.yaw)
        surprise = wrap(seen + now.yaw - self.motion.azimuth)
        if self.is_passing:
            self.motion.nudge(surprise, PASSING_ERROR**2)
            return
        noise = (error + self.smear) ** 2 / min(peak.mass, 1)
        if peak.mass < FAINT_MASS:  # too doubtful to show a manoeuvre
            noise = max(noise, surprise**2)
        elapsed = now.time - self.heard.time
        is_walker = now.time - self._walked_at <= WALKER_SECONDS
        self.motion.correct(surprise, noise, elapsed if is_walker or elapsed <= ONE_MOVE_SECONDS else None)
        self.gait.follow(self.motion, now.time, is_clear=peak.mass >= FAINT_MASS)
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
            self.sides = Sides(by_turns=MAX_ODDS)
        self.elevation = sighting.elevation

    def _weigh_sides(self, peak: Peak, yaw: float) -> None:
        """A turn parts the two sides' lateral angles: it shows (rival's miss² - own miss²) / (2 · variance)."""
        mass = min(peak.mass, 1)
        own = self.motion.azimuth - yaw
        rival = self.rival - yaw
        own_miss = self.lateral(own) - fold(peak.azimuth)
        rival_miss = self.lateral(rival) - fold(peak.azimuth)
        variance = self.motion.variance + lateral_error(peak.azimuth) ** 2 / mass + LASTING_ERROR**2 + self.smear**2
        shown = (rival_miss**2 - own_miss**2) / (2 * variance)
        # Above the ears, the localizer misjudges both the pinnae's colouring and the turn.
        if self.elevation or in_front(rival) == in_front(own):
            self.sides.hear_turn_alone(shown)
        elif angle_between(yaw, self.heard.yaw) >= TURNING:
            self.sides.hear_in_a_turn(side_odds(peak, own), shown)
        else:
            self.sides.hear_at_rest(side_odds(peak, own), mass)

    def _azimuth_of(self, peak: Peak, yaw: float) -> tuple[float, float]:
        """The azimuth from the nose that the peak stands for, on this source's side, and its error in degrees."""
        expected = self.motion.azimuth - yaw
        if not self.elevation:
            is_sure = peak.mirror_probability < SURE_OF_ITS_SIDE and not self.is_fast
            if is_sure and angle_between(peak.azimuth, expected) < PASSING_THE_EAR:
                return peak.azimuth, JITTER
            return nearer_side(peak.azimuth, expected), JITTER
        cosine = math.cos(math.radians(self.elevation))
        azimuth = math.degrees(math.asin(bounded(math.sin(math.radians(peak.azimuth)) / cosine, 1)))
        slope = cosine * abs(math.cos(math.radians(expected)))
        return nearer_side(azimuth, expected), JITTER / max(slope, LEAST_SLOPE)
