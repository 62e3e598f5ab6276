"""Plain output for programs and logs: scenes on standard output, troubles on standard error."""

import sys
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from casa.engine.session import Sink, Step
from casa.launch.outputs.wording import direction_of, name_of
from casa.messages import tell
from casa.records import Alert, Gap, Notice, Record, Scene
from casa.storage.live import DISK_FULL
from casa.storage.sessions import json_lines

QUIET_SECONDS = 60.0
"""The same trouble is not told twice within this much audio."""


def with_progress[T](items: Iterable[T], total: int, doing: str, beside_output: bool = False) -> Iterator[T]:
    """A bar on a terminal, unless output that comes `beside` it goes there too and shows the progress itself."""
    if not sys.stderr.isatty() or (beside_output and sys.stdout.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(file=sys.stderr), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=doing)


def tell_alerts(input_name: str, records: Iterable[Record]) -> None:
    """One line on standard error for each alert among the records."""
    for alert in records:
        if isinstance(alert, Alert):
            place = "" if alert.world_azimuth is None else f" at {direction_of(alert)}"
            tell(f"{input_name}, at {alert.time:.1f} s: alert: {name_of(alert)}{place}, score {alert.score:.2f}")


class JsonLines(Sink):
    """Prints each scene as one line of JSON. Alerts are told only if a person watches standard error."""

    asks_for = (Scene,)

    def write(self, step: Step) -> None:
        scene = step.page.get(Scene) if step.page else None
        if scene:
            sys.stdout.buffer.write(json_lines([scene]))
            sys.stdout.buffer.flush()
            if sys.stderr.isatty():
                tell_alerts(scene.input, step.records)


class DespiteFullDisk(Sink):
    """Wraps a display of a live session, whose output may have been sent to a file."""

    def __init__(self, display: Sink) -> None:
        self._display = display
        self.asks_for = display.asks_for

    def write(self, step: Step) -> None:
        try:
            self._display.write(step)
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            self.trouble = f"printed output has been lost: {error.strerror}"

    def close(self) -> None:
        self._display.close()


class Troubles(Sink):
    """Tells of notices and gaps, each on a line that names the input."""

    def __init__(self, input_name: str) -> None:
        self._input = input_name
        self._told_at: OrderedDict[str, float] = OrderedDict()

    def write(self, step: Step) -> None:
        for record in step.records:
            if isinstance(record, Notice):
                culprit = f"'{record.origin}' failed: " if record.kind == "fault" else ""
                self._tell(record.time, culprit + record.message)
            elif isinstance(record, Gap):
                self._tell(record.start, f"gap ({record.reason})")

    def _tell(self, time: float, message: str) -> None:
        while self._told_at and next(iter(self._told_at.values())) < time - QUIET_SECONDS:
            self._told_at.popitem(last=False)
        if message not in self._told_at:
            self._told_at[message] = time
            tell(f"{self._input}, at {time:.1f} s: {message}")
