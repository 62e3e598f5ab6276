"""A session's events as a CSV file or as Audacity labels."""

from collections.abc import Iterable
from pathlib import Path

from casa.config import check
from casa.conventions import BLOCK_SECONDS
from casa.knowledge import Setup
from casa.knowledge_sources.identification.events import EventFinder
from casa.launch.outputs.spreadsheets import write_rows
from casa.records import Event, Onset, Scene
from casa.storage.sessions import StoredSession

_CSV_FIELDS = ("onset", "offset", "world_azimuth", "source", "score", "mirror_probability", "tag")


def write_csv(events: Iterable[Event], path: Path) -> None:
    """A header, then one event a row."""
    rows = [[each.label or "unknown", *(getattr(each, name) for name in _CSV_FIELDS)] for each in events]
    write_rows(path, [["label", *_CSV_FIELDS], *rows])


def write_audacity_labels(events: Iterable[Event], path: Path) -> None:
    """One event a line: onset, offset and the label or else the tag, separated by tabs."""
    rows = [[each.onset, each.offset, each.label or each.tag or "unknown"] for each in events]
    write_rows(path, rows, separator="\t")


def event_options(session: StoredSession) -> EventFinder.Options:
    """The options with which the session joined its blocks into events."""
    line = session.description.preset.get("events", {})
    values = {key: value for key, value in line.items() if key in EventFinder.Options.model_fields}
    return check(EventFinder.Options, values, session.folder)


def logs_events(session: StoredSession) -> bool:
    """Whether the session ran with the stage `events`."""
    line = session.description.preset.get("events", {"enabled": False})
    return bool(line.get("enabled", True))


def all_events(session: StoredSession, offset: int = 0) -> list[Event]:
    """The logged events and those that a kill left open, by onset, as the log tells them from a byte offset on.

    A session that ran without the stage `events` logged none, so all of its events are found from its scenes.
    """
    finder = EventFinder(Setup(), event_options(session))
    logged: list[Event] = []
    ended: list[Event] = []
    onsets: list[Onset] = []
    for _, record in session.located_records(offset=offset):
        if isinstance(record, Event):
            logged.append(record)
        elif isinstance(record, Onset):
            onsets.append(record)
        elif isinstance(record, Scene):
            ended += finder.hear(record, starts=onsets)
            onsets = []
    candidates = [] if logs_events(session) else ended
    candidates += finder.finish()
    return sorted(logged + _not_logged(candidates, logged), key=lambda event: event.onset)


def _not_logged(candidates: list[Event], logged: list[Event]) -> list[Event]:
    """The parts of the candidates that come after all that was logged of their sources."""
    logged_until = {_origin(event): event.offset for event in logged}
    parts = []
    for event in candidates:
        until = logged_until.get(_origin(event))
        if until is None:
            parts.append(event)
        elif event.offset - until >= BLOCK_SECONDS:
            parts.append(event.model_copy(update={"onset": max(event.onset, until)}))
    return parts


def _origin(event: Event) -> int | str | None:
    """A sound that was not localized is known by its name."""
    return (event.label or event.tag) if event.source is None else event.source
