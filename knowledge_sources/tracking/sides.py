"""Whether a source is where it is believed to be, or at its front-back mirror. The numbers were set by hand."""

from dataclasses import dataclass

from casa.conventions import angle_between, mirror, wrap
from casa.hypotheses import Peak
from casa.knowledge_sources.tracking.odds import bounded, odds_of

MAX_ODDS = 5.0
"""A bound on the log odds, so that a wrong belief can be undone."""
SURE_ODDS = 2.0
MAX_ODDS_A_BLOCK = 3.0
KEPT_IN_A_TURN = 0.35
"""The localizer remembers turns too, so most of what was believed is already in its opinion."""
KEPT_IN_SILENCE = 0.95
"""A block. What speaks next may be another source."""
OPINION_RATE = 0.5
"""The weight of the latest block in the mean of the localizer's opinions."""


@dataclass
class Sides:
    """The log odds of a source's own side of the ears against its rival, in two parts."""

    by_opinion: float = 0.0
    """The localizer's opinion, averaged: its errors last, so they must not add up."""
    by_turns: float = 0.0
    """The sum of what head turns have shown."""

    @property
    def odds(self) -> float:
        return self.by_opinion + self.by_turns

    @property
    def is_sure(self) -> bool:
        return self.odds >= SURE_ODDS

    def hear_at_rest(self, opinion: float, mass: float) -> None:
        """Take in the log odds that the localizer gives while the head rests."""
        self.by_opinion += OPINION_RATE * mass * (opinion - self.by_opinion)

    def hear_in_a_turn(self, opinion: float, shown: float) -> None:
        """The same during a turn, with what the turn has `shown`."""
        self.by_turns = bounded(KEPT_IN_A_TURN * self.odds + bounded(shown, MAX_ODDS_A_BLOCK) + opinion, MAX_ODDS)
        self.by_opinion = 0.0

    def hear_turn_alone(self, shown: float) -> None:
        """Take in what a turn has shown, where the localizer's opinion says nothing."""
        self.by_turns = bounded(self.by_turns + bounded(shown, MAX_ODDS_A_BLOCK), MAX_ODDS)

    def fade(self) -> None:
        """A block of silence has passed."""
        self.by_turns *= KEPT_IN_SILENCE

    def swap(self) -> None:
        """The rival has become the own side."""
        self.by_opinion *= -1
        self.by_turns *= -1


def in_front(azimuth: float) -> bool:
    """Of the ears, for an azimuth from the nose."""
    return abs(wrap(azimuth)) <= 90


def side_probability(peak: Peak, azimuth: float) -> float:
    """How likely the peak lies on the same side of the ears as `azimuth`."""
    return peak.mirror_probability if in_front(azimuth) != in_front(peak.azimuth) else 1 - peak.mirror_probability


def side_odds(peak: Peak, azimuth: float) -> float:
    """The same as log odds."""
    return odds_of(side_probability(peak, azimuth))


def nearer_side(azimuth: float, expected: float) -> float:
    """The azimuth or its mirror, whichever is nearer to the `expected` one."""
    return min(azimuth, mirror(azimuth), key=lambda side: angle_between(side, expected))
