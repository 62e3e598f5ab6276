"""What the fast stages see: the ticks of the block that is coming in, and the blocks before it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from casa.engine.blackboard import Blackboard, Page, View
from casa.hypotheses import Ticks
from casa.records import Onset, Record


class FastLane:
    """The state of the block whose ticks are coming in."""

    def __init__(self) -> None:
        self.index: int | None = None
        """Of that block."""
        self.next_tick = 0
        self.posted: list[Any] = []
        """All that the fast stages have given in this block."""
        self.missing: list[str] = []
        """The fast stages that failed or were shed. They rest until the next block."""
        self.seconds: dict[str, float] = defaultdict(float)
        """The time that each stage took."""

    def begin(self, index: int) -> None:
        """Go on to another block."""
        self.index = index
        self.next_tick = 0
        self.posted = []
        self.missing = []
        self.seconds.clear()


class TickView(View):
    """What a fast stage may read: the present ticks, and through `earlier` the blocks that are complete."""

    def __init__(self, blackboard: Blackboard, present: Iterable[type], feedback: Iterable[type]) -> None:
        super().__init__(blackboard, (Ticks, *present), feedback)
        self._blackboard = blackboard

    @property
    def _page(self) -> Page:
        return self._blackboard.ticks_page

    def earlier[T](self, kind: type[T], blocks: int = 1) -> T | None:
        """The hypothesis of so many blocks before the one that the ticks belong to."""
        return self._from_the_end(kind, blocks) if blocks > 0 else None


def in_order_of_time(posted: list[Any]) -> list[Any]:
    """What several stages gave for several ticks, in the order in which single ticks would have given it."""
    return sorted(posted, key=_given_at)


def _given_at(hypothesis: Any) -> float:
    if isinstance(hypothesis, Onset):
        return hypothesis.decided
    return getattr(hypothesis, "time", 0.0) if isinstance(hypothesis, Record) else 0.0
