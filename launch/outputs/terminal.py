"""What a session shows on the terminal."""

import math
import sys
from collections import deque
from collections.abc import Iterable

from rich.console import Console, Group
from rich.live import Live
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from casa.conventions import decibels
from casa.engine.session import Sink, Step
from casa.records import Event, Scene, Source, Truth

COLOURS = ("cyan", "magenta", "yellow", "green", "bright_red", "bright_blue")
RADIUS = 7
MAX_EVENTS_SHOWN = 1_000


def printable(text: str) -> Text:
    """A user's text with no markup and no control characters."""
    return Text("".join(character if character.isprintable() else "?" for character in text))


def compass(scene: Scene, truth: Truth | None) -> Text:
    """The world from above, 0° up: the head's nose, sources by id, and the truth as small circles."""
    cells: dict[tuple[int, int], tuple[str, str]] = {}

    def draw(azimuth: float, radius: float, text: str, style: str) -> None:
        angle = math.radians(azimuth)
        row, column = round(-radius * math.cos(angle)), round(-2 * radius * math.sin(angle))
        cells.update({(row, column + index): (each, style) for index, each in enumerate(text)})

    for azimuth in range(0, 360, 10):
        draw(azimuth, RADIUS - 1, "·", "dim")
    for true in truth.sources if truth else ():
        if true.activity_db > -40:
            draw(true.world_azimuth, RADIUS, "o", "dim")
    for source in scene.sources:
        draw(source.world_azimuth, RADIUS - 1, str(source.id), _style(source))
    draw(0, 0, "@", "bold")
    draw(scene.head_yaw, 1.4, "↑↖←↙↓↘→↗"[round(scene.head_yaw / 45) % 8], "bold")
    columns = range(-2 * RADIUS, 2 * RADIUS + 3)
    rows = ([cells.get((row, column), " ") for column in columns] for row in range(-RADIUS, RADIUS + 1))
    return Text("\n").join(Text.assemble(*row) for row in rows)


def _style(source: Source) -> str:
    return f"{'bold' if source.active else 'dim'} {COLOURS[source.id % len(COLOURS)]}"


def _sources(scene: Scene) -> Table:
    table = Table("id", "class", "world", "nose", "dBFS", box=None)
    for each in scene.sources:
        label = f"{each.label} {each.scores[each.label]:.2f}" if each.label else "unknown"
        doubt = "?" if each.mirror_probability > 0.25 else ""
        level = f"{each.level_db:.0f}" if each.active and each.level_db is not None else "-"
        angles = f"{each.world_azimuth:+.0f}°{doubt}", f"{each.azimuth:+.0f}°"
        table.add_row(str(each.id), printable(label), *angles, level, style=_style(each))
    return table


class LiveView(Sink):
    """A compass, the sources and the time that the block took. Without a terminal, a line a block."""

    def __init__(self) -> None:
        self._live = Live(console=Console(), auto_refresh=False)

    def write(self, step: Step) -> None:
        if not step.page or not (scene := step.page.get(Scene)):
            return
        left, right = decibels(step.page.block.samples.var(axis=1))
        took = 1e3 * sum(step.page.seconds.values())
        status = f"{scene.end:7.1f} s  head {scene.head_yaw:+4.0f}°  L {left:.0f} R {right:.0f} dBFS  {took:5.1f} ms"
        if not self._live.console.is_terminal:
            heard = [
                f"#{each.id} {each.label or 'unknown'} {each.world_azimuth:+.0f}°"
                for each in scene.sources
                if each.active
            ]
            print(status, printable(", ".join(heard)), sep="  ", flush=True)
            return
        notes = (f"\ndetected: {', '.join(scene.detected) or '-'}", *(f"missing: {name}" for name in scene.missing))
        layout = Table.grid(padding=(0, 2))
        truth = next((record for record in step.records if isinstance(record, Truth)), None)
        layout.add_row(compass(scene, truth), Group(_sources(scene), *map(Text, notes)))
        self._live.start()
        self._live.update(Group(Text(status.strip() + " a block"), layout), refresh=True)

    def close(self) -> None:
        self._live.stop()


class ProgressBar(Sink):
    def __init__(self, name: str, blocks: int) -> None:
        console = Console(file=sys.stderr)
        self._bar = Progress(
            *Progress.get_default_columns()[1:], console=console, transient=True, redirect_stdout=False
        )
        self._task = self._bar.add_task(name, total=blocks)

    def write(self, step: Step) -> None:
        self._bar.start()
        self._bar.advance(self._task, step.block is not None)

    def close(self) -> None:
        self._bar.stop()


def print_events(title: str, events: Iterable[Event], left_out: int = 0) -> None:
    table = Table("class", "onset", "offset", "direction", "source", "score", box=None)
    for event in sorted(events, key=lambda event: event.onset):
        place = ("-", "-") if event.source is None else (f"{event.world_azimuth:+.0f}°", str(event.source))
        times = f"{event.onset:.1f} s", f"{event.offset:.1f} s"
        table.add_row(printable(event.label or "unknown"), *times, *place, f"{event.score:.2f}")
    console = Console(highlight=False)
    console.print(printable(title), table if table.rows else "no events", sep="\n")
    if left_out:
        console.print(f"{left_out} earlier events are not shown; --out keeps them all")


class EventTable(Sink):
    """Ends a session with its events."""

    def __init__(self, title: str) -> None:
        self._title, self._count, self._began = title, 0, False
        self._events: deque[Event] = deque(maxlen=MAX_EVENTS_SHOWN)

    def write(self, step: Step) -> None:
        events = [record for record in step.records if isinstance(record, Event)]
        self._events.extend(events)
        self._count, self._began = self._count + len(events), True

    def close(self) -> None:
        if self._began:
            print_events(self._title, self._events, self._count - len(self._events))
