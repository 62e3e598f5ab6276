"""Runs the agenda on one block after another, and keeps one stage's failure from the others."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from casa.engine.agenda import derive_agenda
from casa.engine.blackboard import Blackboard, Page, View
from casa.errors import CasaError
from casa.hypotheses import Block
from casa.knowledge import KnowledgeSource, Unavailable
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
    if scene and not set(page.missing) <= set(scene.missing):
        names = list(dict.fromkeys(scene.missing + page.missing))
        page.replace(scene, scene.model_copy(update={"missing": names}))


class Scheduler:
    """With `keep_going`, a stage that raises is reported and restarted; without, the run ends."""

    def __init__(
        self, sources: Mapping[str, KnowledgeSource], asked_for: Iterable[type] = (), keep_going: bool = False
    ) -> None:
        self.blackboard = Blackboard()
        self.sources = {name: sources[name] for name in derive_agenda(sources, tuple(asked_for))}
        self._keep_going = keep_going
        self._entries = [
            _Entry(name, source, View(self.blackboard, source.needs + source.wants, source.feedback))
            for name, source in self.sources.items()
        ]

    def process(self, block: Block, shed: bool = False) -> Page:
        """Run every stage that can run. A block that does not follow the last one marks a gap."""
        pages = self.blackboard.pages
        if pages and block.index != pages[-1].block.index + 1:
            pages.clear()
            for entry in self._entries:
                entry.stale = True
        page = self.blackboard.turn_page(block)
        lost: set[type] = set()
        resting: set[type] = set()
        for entry in self._entries:
            source = entry.source
            dropped = (shed and source.optional) or not lost.isdisjoint(source.needs)
            waits = block.start - entry.last_run < source.interval or not resting.isdisjoint(source.needs)
            if waits and not dropped:
                # It keeps its state: the preset asked for it to run only now and then.
                resting.update(source.gives)
                page.missing.append(entry.name)
            elif dropped or not self._attempt(entry, page):
                entry.stale = True
                lost.update(source.gives)
                page.missing.append(entry.name)
        _complete_scene(page)
        return page

    def finish(self) -> list[Any]:
        """The records that the stages still owe when the input ends."""
        return [record for entry in self._entries for record in entry.source.finish()]

    def _attempt(self, entry: _Entry, page: Page) -> bool:
        """Whether the stage did what it should, which may be nothing."""
        started = time.perf_counter()
        try:
            self._run(entry, page)
        except Unavailable as reason:
            notice = Notice(time=page.block.start, kind="input", origin=entry.name, message=str(reason))
            self._complain(entry, page, notice)
            return False
        except Exception as error:
            message = " ".join(f"{type(error).__name__}: {error}".split())
            if not self._keep_going:
                raise CasaError(f"'{entry.name}' failed at {page.block.start} s: {message}") from error
            self._complain(entry, page, Notice(time=page.block.start, kind="fault", origin=entry.name, message=message))
            return False
        entry.complaint = None
        page.seconds[entry.name] = time.perf_counter() - started
        return True

    @staticmethod
    def _run(entry: _Entry, page: Page) -> None:
        source = entry.source
        if not page.has(source.needs):
            return
        if entry.stale:
            source.restart()
            entry.stale = False
        if source.ready(entry.view):
            entry.last_run = page.block.start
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
