"""The blackboard: hypotheses by block and type, for a bounded number of blocks."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from casa.conventions import BLOCK_SECONDS
from casa.hypotheses import Block, Ticks

HISTORY_SECONDS = 10.0
"""How far back a stage can read."""
HISTORY_BLOCKS = round(HISTORY_SECONDS / BLOCK_SECONDS)


class Page:
    """Everything that is known about one block, or in the fast lane about some ticks."""

    def __init__(self, audio: Block | Ticks | None = None) -> None:
        self.missing: list[str] = []
        """The stages that failed, were shed or waited for their `interval`, and those that cannot run without them."""
        self.seconds: dict[str, float] = {}
        """The time that each stage took."""
        self.posted: list[Any] = []
        """Every hypothesis and record, in the order of posting."""
        self.given_early = 0
        """How many of them the fast lane gave before the block was complete."""
        self._latest: dict[type, Any] = {type(audio): audio}

    @property
    def block(self) -> Block:
        """The block that the page is about."""
        return self._latest[Block]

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

    def get[T](self, kind: type[T]) -> T | None:
        """The last hypothesis of that type, if there is one."""
        return self._latest.get(kind)

    def __getitem__[T](self, kind: type[T]) -> T:
        return self._latest[kind]


class Blackboard:
    """The pages of the last `history` blocks, oldest first."""

    def __init__(self, history: int = HISTORY_BLOCKS) -> None:
        self.pages: deque[Page] = deque(maxlen=history)
        self.ticks_page = Page()
        """That of the fast lane's latest ticks."""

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
        return self._page[Block]

    @property
    def ticks(self) -> Ticks:
        """For a fast stage, in place of `block`: the audio since the last call."""
        return self._page[Ticks]

    @property
    def missing(self) -> list[str]:
        """The stages so far whose silence in this block says nothing."""
        return list(self._page.missing)

    def __getitem__[T](self, kind: type[T]) -> T:
        """A hypothesis that the source `needs`."""
        if kind not in self._present:
            raise _undeclared(kind)
        return self._page[kind]

    def get[T](self, kind: type[T]) -> T | None:
        """A hypothesis that the source `wants`, if it is there."""
        if kind not in self._present:
            raise _undeclared(kind)
        return self._page.get(kind)

    def all[T](self, kind: type[T]) -> list[T]:
        """Every hypothesis of a type of which there may be several, such as the block's onsets."""
        if kind not in self._present:
            raise _undeclared(kind)
        return [each for each in self._page.posted if type(each) is kind]

    def earlier[T](self, kind: type[T], blocks: int = 1) -> T | None:
        """The hypothesis of so many blocks ago, unless it lies before a gap or beyond the history."""
        return self._from_the_end(kind, blocks + 1) if blocks > 0 else None

    @property
    def _page(self) -> Page:
        return self._pages[-1]

    def _from_the_end[T](self, kind: type[T], pages: int) -> T | None:
        if kind not in self._past:
            raise _undeclared(kind)
        return self._pages[-pages].get(kind) if pages <= len(self._pages) else None


def _undeclared(kind: type) -> TypeError:
    return TypeError(f"reads {kind.__name__} without declaring it")
