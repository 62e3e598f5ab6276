"""Which of a block's sounds is which source. Numbers that give no other origin were set by hand."""

import itertools
import math

from casa.conventions import angle_between, fold, wrap
from casa.hypotheses import Peak
from casa.knowledge_sources.localization.peaks import lateral_error
from casa.knowledge_sources.tracking.belief import COASTING_SECONDS, LASTING_ERROR, UNDECIDED_SIMILARITY, Belief
from casa.knowledge_sources.tracking.odds import bounded, probability_of
from casa.knowledge_sources.tracking.sides import nearer_side, side_probability
from casa.knowledge_sources.tracking.sounds import Moment, Sound

NARROWEST_GATE = 10.0
"""Degrees. The gate widens by two standard deviations of the prediction."""
WIDEST_GATE = 25.0
ROAMING_SHARE = 0.7
"""The share of its usual speed at which a silent source may have gone either way."""
RAISED_ALLOWANCE = 0.7
"""The share of a turn that the peak of a source of unknown elevation may fail to follow."""
MISS_AHEAD = 0.6
"""The share of a miss that counts if the peak lies ahead of a passing source, which the localizer holds back."""
TAIL_DEGREES_OF_FREEDOM = 4
"""Misses follow Student's t, because a peak is now and then far off."""
LEAST_SIDE_BELIEF = 0.02
"""Added to the source's probability of being on a side of the ears, so that a wrong side costs but does not forbid."""
LEAST_SIDE_OPINION = 0.03
"""The same for the peak's."""
ODDS_PER_SIMILARITY = 20.0
MAX_SIGNATURE_ODDS = 1.2
"""Near another source, a signature holds some of that one's sound."""
ALIKE = 0.8
"""The similarity that a returning source needs to get its id back."""
SILENCE_COST = 0.06
"""For each second since the source was heard, so that of two sources in one place the recent one goes on."""
LONGEST_COSTED_SILENCE = 5.0
NEWCOMER_COST = 2.0
"""Divided by 1 + evidence, so that a stray peak does not take over an established source."""
WEAKNESS_COST = 2.0
"""Times -ln of a peak's mass, so that of two peaks within its gate a source takes the clear one."""
NEW_SOURCE_COST = 14.0
"""Above the cost of any pair within its gate."""


def find_takers(sounds: list[Sound], beliefs: list[Belief], now: Moment) -> list[Belief | None]:
    """For each sound a source of its own or None, at the least total cost. The gates leave few choices to try."""
    choices = []
    for sound in sounds:
        costs = [(belief, cost(belief, sound, now)) for belief in beliefs]
        choices.append([(None, NEW_SOURCE_COST), *(each for each in costs if each[1] < math.inf)])
    return [taker for taker, _ in min(itertools.product(*choices), key=_total_cost)]


def _total_cost(choice: tuple[tuple[Belief | None, float], ...]) -> float:
    takers = [taker for taker, _ in choice if taker]
    return sum(each for _, each in choice) if len(set(takers)) == len(takers) else math.inf


def cost(belief: Belief, sound: Sound, now: Moment) -> float:
    """Roughly the negative log likelihood that the sound is this source; infinite where it cannot be."""
    if sound.is_suspect and not belief.is_well_known:
        return math.inf
    of_place = _cost_of_place(belief, sound.peak, now)
    if of_place == math.inf or (belief.missed_seconds and belief.sounds_unlike(sound)):
        return math.inf
    likeness = bounded(ODDS_PER_SIMILARITY * (belief.similarity(sound) - UNDECIDED_SIMILARITY), MAX_SIGNATURE_ODDS)
    staleness = SILENCE_COST * min(now.time - belief.heard.time, LONGEST_COSTED_SILENCE)
    weakness = -WEAKNESS_COST * math.log(min(sound.peak.mass, 1))
    return of_place - likeness + weakness + staleness + NEWCOMER_COST / (1 + belief.evidence)


def has_returned(belief: Belief, sound: Sound, now: Moment) -> bool:
    """Whether the sound is in the place where the source fell silent, and sounds the same."""
    places = [belief.motion.azimuth] if belief.sides.is_sure else [belief.motion.azimuth, belief.rival]
    miss = min(abs(belief.lateral(place - now.yaw) - fold(sound.peak.azimuth)) for place in places)
    return miss <= NARROWEST_GATE + lateral_error(sound.peak.azimuth) and belief.similarity(sound) >= ALIKE


def has_moved_with_its_tone(belief: Belief, sound: Sound, now: Moment) -> bool:
    """Whether the sound is this source's tone, which further starts have put in another direction."""
    has_its_tone = not set(belief.tone_bands).isdisjoint(sound.tone_bands)
    return has_its_tone and belief.heard != now and belief.similarity(sound) >= ALIKE


def _cost_of_place(belief: Belief, peak: Peak, now: Moment) -> float:
    """On the better side of the ears: -ln t(miss / spread) + ln spread - ln P(side by belief) - ln P(side by peak)."""
    unheard = min(belief.missed_seconds, COASTING_SECONDS)
    roaming = belief.smear + ROAMING_SHARE * belief.gait.usual_speed * unheard
    spread = math.hypot(math.sqrt(belief.motion.variance), lateral_error(peak.azimuth), roaming)
    gate = min(WIDEST_GATE, NARROWEST_GATE + 2 * spread) + roaming
    places = [(belief.motion.azimuth, belief.sides.odds)]
    if not belief.is_fast:
        places.append((belief.rival, -belief.sides.odds))
    least = math.inf
    for azimuth, odds in places:
        miss = _miss(belief, azimuth, peak, now)
        if belief.is_passing and _lies_ahead(peak, belief, now):
            miss *= MISS_AHEAD
        if miss <= gate:
            believed = probability_of(odds) + LEAST_SIDE_BELIEF
            heard = side_probability(peak, azimuth - now.yaw) + LEAST_SIDE_OPINION
            least = min(least, _student_cost(miss / spread) - math.log(believed * heard))
    return least + math.log(spread)


def _lies_ahead(peak: Peak, belief: Belief, now: Moment) -> bool:
    """Whether the source is moving towards the peak."""
    expected = belief.motion.azimuth - now.yaw
    return wrap(nearer_side(peak.azimuth, expected) - expected) * belief.motion.speed > 0


def _miss(belief: Belief, azimuth: float, peak: Peak, now: Moment) -> float:
    """Degrees of lateral angle from a world azimuth to the peak.

    While the elevation is unknown, the peak may have followed only a part of the head's turn.
    """
    miss = belief.lateral(azimuth - now.yaw) - fold(peak.azimuth)
    if belief.elevation is not None or now.yaw == belief.heard.yaw:
        return abs(miss)
    without_the_turn = fold(belief.latest.peak.azimuth) - fold(peak.azimuth)
    if miss * without_the_turn < 0 or abs(without_the_turn) < abs(miss):
        allowance = RAISED_ALLOWANCE * angle_between(now.yaw, belief.heard.yaw)
        return max(abs(miss) - allowance, min(abs(miss), LASTING_ERROR))
    return abs(miss)


def _student_cost(deviations: float) -> float:
    """-ln of Student's t density with n degrees of freedom, up to a constant: (n + 1) / 2 · ln(1 + x² / n)."""
    return (TAIL_DEGREES_OF_FREEDOM + 1) / 2 * math.log1p(deviations**2 / TAIL_DEGREES_OF_FREEDOM)
