"""What the fast stages and the block stages tell each other."""

from dataclasses import dataclass

from casa.hypotheses import Hypothesis


@dataclass(frozen=True, eq=False)
class Rise(Hypothesis):
    """A sound has begun in quiet, whether or not its direction becomes known."""

    time: float
    """Seconds of audio."""


@dataclass(frozen=True, eq=False)
class Bearing(Hypothesis):
    """Where a new sound lies. It is given with the onset, and again if a turn shows that it lies at the mirror."""

    time: float
    """The end of the tick that gave it, in seconds of audio."""
    onset: float
    """When the sound began."""
    world_azimuth: float
    rival: float
    """Its mirror in the world, or the same direction once that is ruled out."""
    level_db: float
    source: int | None


@dataclass(frozen=True, eq=False)
class Attention(Hypothesis):
    """Which new sounds the head is to turn to at once, during the next block."""

    louder_than_db: float
    sources: frozenset[int] | None
    """Only sounds from these tracked sources; None for any sound."""


@dataclass(frozen=True, eq=False)
class Glance(Hypothesis):
    """The head has been sent to a new sound."""

    time: float
    world_azimuth: float
    rival: float
    """As in its `Bearing`."""
