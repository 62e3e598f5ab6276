"""What a session shows on the terminal."""

import math
import sys
from collections import deque
from collections.abc import Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from casa.conventions import decibels
from casa.engine.blackboard import Page
from casa.engine.session import Sink, Step
from casa.launch.outputs.reporting import tell_alerts
from casa.launch.outputs.wording import direction_of, is_doubtful, name_of
from casa.records import Event, Scene, Source, Truth

COLOURS = ("cyan", "magenta", "yellow", "green", "bright_red", "bright_blue")
ARROWS = "↑↖←↙↓↘→↗"
TRUTH_RADIUS = 7
"""In rows. A row is as high as two columns are wide."""
RING_RADIUS = TRUTH_RADIUS - 1
NOSE_RADIUS = 1.4
RING_STEP_DEGREES = 10
SOUNDING_DB = -40
"""A true source is drawn while it is no further below its loudest block."""
MAX_EVENTS_SHOWN = 1_000
PIPE_COLUMNS = 200
"""The width of output that goes to no terminal, where no cell should be cut."""


def printable(text: str) -> Text:
    """A user's text with no markup and no control characters."""
    return Text("".join(character if character.isprintable() else "?" for character in text))


def compass(scene: Scene, truth: Truth | None) -> Text:
    """The world from above, 0° up: the head's nose, sources by id, and the truth as small circles."""
    cells: dict[tuple[int, int], tuple[str, str]] = {}

    def draw(azimuth: float, radius: float, text: str, style: str) -> None:
        angle = math.radians(azimuth)
        row = round(-radius * math.cos(angle))
        first_column = round(-2 * radius * math.sin(angle))
        for column, character in enumerate(text, first_column):
            cells[row, column] = character, style

    for azimuth in range(0, 360, RING_STEP_DEGREES):
        draw(azimuth, RING_RADIUS, "·", "dim")
    for true in truth.sources if truth else ():
        if true.activity_db > SOUNDING_DB:
            draw(true.world_azimuth, TRUTH_RADIUS, "o", "dim")
    for source in scene.sources:
        draw(source.world_azimuth, RING_RADIUS, str(source.id), _style(source))
    draw(0, 0, "@", "bold")
    arrow = ARROWS[round(scene.head_yaw / 360 * len(ARROWS)) % len(ARROWS)]
    draw(scene.head_yaw, NOSE_RADIUS, arrow, "bold")
    columns = range(-2 * TRUTH_RADIUS, 2 * TRUTH_RADIUS + 3)
    rows = range(-TRUTH_RADIUS, TRUTH_RADIUS + 1)
    return Text("\n").join(Text.assemble(*(cells.get((row, column), " ") for column in columns)) for row in rows)


def _style(source: Source) -> str:
    return f"{'bold' if source.active else 'dim'} {COLOURS[source.id % len(COLOURS)]}"


def _sources(scene: Scene) -> Table:
    table = Table("id", "class", "tag", "world", "nose", "dBFS", box=None)
    for each in scene.sources:
        label = f"{each.label} {each.scores[each.label]:.2f}" if each.label else "unknown"
        level = f"{each.level_db:.0f}" if each.active and each.level_db is not None else "-"
        cells = str(each.id), label, each.tag or "", direction_of(each), f"{each.azimuth:+.0f}°", level
        table.add_row(*map(printable, cells), style=_style(each))
    return table


def _status(scene: Scene, page: Page) -> str:
    left, right = decibels(page.block.samples.var(axis=1))
    took = 1e3 * sum(page.seconds.values())
    return f"{scene.end:7.1f} s  head {scene.head_yaw:+4.0f}°  L {left:.0f} R {right:.0f} dBFS  {took:5.1f} ms"


class LiveView(Sink):
    """A compass, the sources and the time that the block took. Without a terminal, a line a block."""

    def __init__(self) -> None:
        self._live = Live(console=Console(), auto_refresh=False)

    def write(self, step: Step) -> None:
        if not step.page or not step.page.has([Scene]):
            return
        scene = step.page[Scene]
        status = _status(scene, step.page)
        if not self._live.console.is_terminal:
            active = [each for each in scene.sources if each.active]
            heard = ", ".join(f"#{each.id} {name_of(each)} {direction_of(each)}" for each in active)
            print(status, printable(heard), sep="  ", flush=True)
            return
        notes = ["", f"detected: {', '.join(scene.detected) or '-'}", *(f"missing: {name}" for name in scene.missing)]
        truth = next((record for record in step.records if isinstance(record, Truth)), None)
        layout = Table.grid(padding=(0, 2))
        layout.add_row(compass(scene, truth), Group(_sources(scene), *map(printable, notes)))
        self._live.start()
        self._live.update(Group(Text(status.strip() + " a block"), layout), refresh=True)

    def close(self) -> None:
        self._live.stop()


class ProgressBar(Sink):
    """Shows on standard error how many of an input's `blocks` are done."""

    def __init__(self, name: str, blocks: int) -> None:
        _, *columns = Progress.get_default_columns()  # the first would read the name as markup
        self._bar = Progress(*columns, console=Console(file=sys.stderr), transient=True, redirect_stdout=False)
        self._task = self._bar.add_task(name, total=blocks)

    def write(self, step: Step) -> None:
        self._bar.start()
        if step.block:
            self._bar.advance(self._task)

    def close(self) -> None:
        self._bar.stop()


def print_events(title: str, events: Sequence[Event], left_out: int = 0) -> None:
    """A table of the events by onset, which says so if `left_out` earlier ones are not in it."""
    table = Table("class", "onset", "offset", "direction", "source", "score", "mirror", "tag", box=None)
    for event in sorted(events, key=lambda event: event.onset):
        table.add_row(*map(printable, _event_cells(event)))
    console = Console(highlight=False, width=None if sys.stdout.isatty() else PIPE_COLUMNS)
    console.print(printable(title), table if events else "no events", sep="\n")
    if any(map(is_doubtful, events)):
        console.print("? front and back may be exchanged; 'mirror' is the probability of that")
    if left_out:
        console.print(f"{left_out} earlier events are not shown; --out keeps them all")


def _event_cells(event: Event) -> list[str]:
    return [
        event.label or "unknown",
        f"{event.onset:.1f} s",
        f"{event.offset:.1f} s",
        direction_of(event),
        "-" if event.source is None else str(event.source),
        f"{event.score:.2f}",
        "-" if event.mirror_probability is None else f"{event.mirror_probability:.2f}",
        event.tag or "",
    ]


class EventTable(Sink):
    """Tells of each alert at once, and ends the session with its events."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._began = False
        self._count = 0
        self._events: deque[Event] = deque(maxlen=MAX_EVENTS_SHOWN)

    def write(self, step: Step) -> None:
        tell_alerts(self._title, step.records)
        events = [record for record in step.records if isinstance(record, Event)]
        self._events.extend(events)
        self._count += len(events)
        self._began = True

    def close(self) -> None:
        if self._began:
            print_events(self._title, self._events, self._count - len(self._events))
