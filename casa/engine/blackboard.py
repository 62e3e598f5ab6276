"""The blackboard: hypotheses by block and type, for a bounded number of blocks."""

from collections import deque
from collections.abc import Iterable
from typing import Any, TypeVar

from casa.conventions import BLOCK_SECONDS
from casa.hypotheses import Block

HISTORY_SECONDS = 10.0
"""How far back a stage can read."""
HISTORY_BLOCKS = round(HISTORY_SECONDS / BLOCK_SECONDS)
T = TypeVar("T")


class Page:
    """Everything that is known about one block."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.missing: list[str] = []
        """The stages that failed, were shed or waited for their `interval`, and those that cannot run without them."""
        self.seconds: dict[str, float] = {}
        """The time that each stage took."""
        self.posted: list[Any] = []
        """Every hypothesis and record, in the order of posting."""
        self._latest: dict[type, Any] = {Block: block}

    def post(self, hypothesis: Any) -> None:
        """Add a hypothesis. Of several of one type, readers get the last."""
        self.posted.append(hypothesis)
        self._latest[type(hypothesis)] = hypothesis

    def replace(self, old: Any, new: Any) -> None:
        """Put a corrected hypothesis in the place of one that was posted."""
        self.posted = [new if each is old else each for each in self.posted]
        if self._latest[type(old)] is old:
            self._latest[type(old)] = new

    def has(self, kinds: Iterable[type]) -> bool:
        """Whether a hypothesis of each of these types was posted."""
        return all(map(self._latest.__contains__, kinds))

    def get(self, kind: type[T]) -> T | None:
        """The last hypothesis of that type, if there is one."""
        return self._latest.get(kind)

    def __getitem__(self, kind: type[T]) -> T:
        return self._latest[kind]


class Blackboard:
    """The pages of the last `history` blocks, oldest first."""

    def __init__(self, history: int = HISTORY_BLOCKS) -> None:
        self.pages: deque[Page] = deque(maxlen=history)

    def turn_page(self, block: Block) -> Page:
        """Begin the page of a new block, and forget the oldest."""
        self.pages.append(Page(block))
        return self.pages[-1]


class View:
    """What one knowledge source may read: the present block, and the types that it declared."""

    def __init__(self, blackboard: Blackboard, present: Iterable[type], feedback: Iterable[type]) -> None:
        self._pages = blackboard.pages
        self._present = frozenset({Block, *present})
        self._past = self._present | frozenset(feedback)

    @property
    def block(self) -> Block:
        """The block that is being analysed."""
        return self._pages[-1].block

    @property
    def missing(self) -> list[str]:
        """The stages so far whose silence in this block says nothing."""
        return list(self._pages[-1].missing)

    def __getitem__(self, kind: type[T]) -> T:
        """A hypothesis that the source `needs`."""
        return self._pages[-1][_declared(kind, self._present)]

    def get(self, kind: type[T]) -> T | None:
        """A hypothesis that the source `wants`, if it is there."""
        return self._pages[-1].get(_declared(kind, self._present))

    def earlier(self, kind: type[T], blocks: int = 1) -> T | None:
        """The hypothesis of so many blocks ago, unless it lies before a gap or beyond the history."""
        _declared(kind, self._past)
        return self._pages[-1 - blocks].get(kind) if 0 < blocks < len(self._pages) else None


def _declared(kind: type[T], allowed: frozenset[type]) -> type[T]:
    if kind not in allowed:
        raise TypeError(f"reads {kind.__name__} without declaring it")
    return kind
