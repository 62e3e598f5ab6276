"""Runs the agenda on ticks and blocks, and keeps one stage's failure from the others."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from casa.conventions import TICKS
from casa.engine.agenda import derive_agenda
from casa.engine.blackboard import Blackboard, Page, View
from casa.engine.fast_lane import FastLane, TickView, in_order_of_time
from casa.errors import CasaError
from casa.hypotheses import Block, Ticks
from casa.knowledge import FastSource, KnowledgeSource, Unavailable
from casa.records import Notice, Scene


@dataclass
class _Entry:
    name: str
    source: KnowledgeSource
    view: View
    last_run: float = float("-inf")
    """In seconds of audio."""
    stale: bool = True
    """Its state does not lead up to the present block."""
    complaint: str | None = None
    """The trouble that was last told, while it lasts."""


def _complete_scene(page: Page) -> None:
    """A scene is composed before the last stages run, so those of them that were missed are added to it here."""
    scene = page.get(Scene)
    if page.missing and scene and not set(page.missing) <= set(scene.missing):
        names = list(dict.fromkeys(scene.missing + page.missing))
        page.replace(scene, scene.model_copy(update={"missing": names}))


class Scheduler:
    """With `keep_going`, a stage that raises is reported and restarted; without, the run ends.

    With `nothing_else`, only the stages run that lead up to the types which are `asked_for`.
    """

    def __init__(
        self,
        sources: Mapping[str, KnowledgeSource],
        asked_for: Iterable[type] = (),
        keep_going: bool = False,
        nothing_else: bool = False,
    ) -> None:
        self.blackboard = Blackboard()
        self.sources = {name: sources[name] for name in derive_agenda(sources, tuple(asked_for), nothing_else)}
        self._keep_going = keep_going
        self._lane = FastLane()
        self._fast: list[_Entry] = []
        self._entries: list[_Entry] = []
        for name, source in self.sources.items():
            entries, view = (self._fast, TickView) if isinstance(source, FastSource) else (self._entries, View)
            entries.append(_Entry(name, source, view(self.blackboard, source.needs + source.wants, source.feedback)))

    def tick(self, ticks: Ticks, shed: bool = False) -> list[Any]:
        """Run the fast stages, and return what they give. Ticks that follow lost ones are left for their block."""
        lane = self._lane
        self._enter(ticks.index)
        if ticks.first != lane.next_tick or not self._fast:
            return []
        lane.next_tick += ticks.count
        page = self.blackboard.ticks_page = Page(ticks)
        lost: set[type] = set()
        start = ticks.start
        for entry in self._fast:
            source = entry.source
            dropped = entry.name in lane.missing or (shed and source.optional) or not lost.isdisjoint(source.needs)
            if dropped or not self._attempt(entry, page, start):
                entry.stale = True
                lost.update(source.gives)
                page.missing.append(entry.name)
        posted = in_order_of_time(page.posted)
        lane.posted += posted
        lane.missing = page.missing
        for name, seconds in page.seconds.items():
            lane.seconds[name] += seconds
        return posted

    def process(self, block: Block, shed: bool = False) -> Page:
        """Run the fast stages on the ticks that they have not had, and then every other stage that can run."""
        lane = self._lane
        self._enter(block.index)
        given_early = len(lane.posted)
        if self._fast and lane.next_tick < TICKS:
            self.tick(block.ticks(lane.next_tick), shed)
        page = self.blackboard.turn_page(block)
        page.given_early = given_early
        page.missing += lane.missing
        page.seconds.update(lane.seconds)
        for hypothesis in lane.posted:
            page.post(hypothesis)
        lane.index = None
        lost = {kind for name in lane.missing for kind in self.sources[name].gives}
        resting: set[type] = set()
        start = block.start
        for entry in self._entries:
            source = entry.source
            dropped = (shed and source.optional) or not lost.isdisjoint(source.needs)
            waits = start - entry.last_run < source.interval or not resting.isdisjoint(source.needs)
            if waits and not dropped:
                # It keeps its state: the preset asked for it to run only now and then.
                resting.update(source.gives)
                page.missing.append(entry.name)
            elif dropped or not self._attempt(entry, page, start):
                entry.stale = True
                lost.update(source.gives)
                page.missing.append(entry.name)
        _complete_scene(page)
        return page

    def finish(self) -> list[Any]:
        """The records that the stages still owe when the input ends."""
        return [record for entry in self._fast + self._entries for record in entry.source.finish()]

    def _enter(self, index: int) -> None:
        """Begin a block, at its first tick or when it comes whole. One out of turn marks a gap."""
        if index == self._lane.index:
            return
        pages = self.blackboard.pages
        last_was_cut_short = self._lane.index is not None
        if last_was_cut_short or (pages and index != pages[-1].block.index + 1):
            pages.clear()
            for entry in self._fast + self._entries:
                entry.stale = True
        self._lane.begin(index)

    def _attempt(self, entry: _Entry, page: Page, now: float) -> bool:
        """Whether the stage did what it should, which may be nothing."""
        started = time.perf_counter()
        try:
            self._run(entry, page, now)
        except Unavailable as reason:
            notice = Notice(time=now, kind="input", origin=entry.name, message=str(reason))
            self._complain(entry, page, notice)
            return False
        except Exception as error:
            message = " ".join(f"{type(error).__name__}: {error}".split())
            if not self._keep_going:
                raise CasaError(f"'{entry.name}' failed at {now} s: {message}") from error
            self._complain(entry, page, Notice(time=now, kind="fault", origin=entry.name, message=message))
            return False
        entry.complaint = None
        page.seconds[entry.name] = time.perf_counter() - started
        return True

    @staticmethod
    def _run(entry: _Entry, page: Page, now: float) -> None:
        source = entry.source
        if not page.has(source.needs):
            return
        if entry.stale:
            source.restart()
            entry.stale = False
        if source.ready(entry.view):
            entry.last_run = now
            hypotheses = list(source.run(entry.view))
            for hypothesis in hypotheses:
                if type(hypothesis) not in source.gives:
                    raise TypeError(f"gives {type(hypothesis).__name__} without declaring it")
            for hypothesis in hypotheses:
                page.post(hypothesis)

    @staticmethod
    def _complain(entry: _Entry, page: Page, notice: Notice) -> None:
        """A trouble that lasts is told once; `missing` shows how long it lasts."""
        if notice.message != entry.complaint:
            page.post(notice)
        entry.complaint = notice.message
