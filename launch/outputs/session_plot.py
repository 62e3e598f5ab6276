"""One figure of what was where over time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from casa.audio.stft import Stft
from casa.conventions import ACTIVE_WITHIN_DB, FRAMES, HOP, RATE, Array, decibels, wrap
from casa.hypotheses import Block
from casa.knowledge_sources.front_end.bands import CENTRES_HZ, EDGES, band_covariance
from casa.launch.outputs.axes import TIME, Axis
from casa.launch.outputs.representation_plot import RANGE_DB, draw_image
from casa.launch.outputs.wording import is_doubtful
from casa.records import Event, Gap, Record, Scene, Truth

Styles = dict[str, tuple[ColorType, str]]
"""Each name's colour and marker."""
UNNAMED = "unknown"
MOST_COLUMNS = 4_000
"""Of the spectrogram. When it has more, each two are averaged."""
_COLOURS = [colour for index, colour in enumerate(matplotlib.color_sequences["tab10"]) if index != 7]
"""Without the grey, which is for sounds that have no name."""
_MARKERS = "osD^vP"
_GREY = "0.55"
_TRUTH_GREY = "0.86"
_WIDTH_INCHES = 10
_MARGIN_INCHES = 1.0
_SPECTROGRAM_INCHES = 1.5
_DIRECTIONS_INCHES = 3.6
_LANE_INCHES = 0.24
_DOTS_AN_INCH = 150
_MARKER_POINTS = (1.5, 5.0)
_MARKER_POINTS_ACROSS = 900
"""Markers shrink from the larger size to the smaller, so that a long session's stay apart for as long as they can."""
_DIRECTIONS = {-180: "behind", -90: "right", 0: "ahead", 90: "left", 180: "behind"}


class Spectrogram:
    """Both ears' power in bands, in memory that does not grow with the recording."""

    def __init__(self) -> None:
        self._stft = Stft()
        self._columns = np.zeros((MOST_COLUMNS, len(CENTRES_HZ)))
        self._frames_a_column = 1
        self._frames = 0

    def add(self, block: Block) -> None:
        """Blocks come in order. One that is left out stays silent."""
        frames = block.index * FRAMES + np.arange(FRAMES)
        while frames[-1] // self._frames_a_column >= MOST_COLUMNS:
            halved = self._columns[::2] + self._columns[1::2]
            self._columns = np.concatenate([halved, np.zeros_like(halved)])
            self._frames_a_column *= 2
        power = band_covariance(self._stft.process(block.samples))[:, :2].mean(axis=1)
        np.add.at(self._columns, frames // self._frames_a_column, power)
        self._frames = frames[-1] + 1

    def draw(self, panel: Axes) -> None:
        """As an image, with the loudest unit at the top of the scale."""
        used = -(-self._frames // self._frames_a_column)
        levels = decibels(self._columns[:used] / np.diff(EDGES))  # for each bin, since the bands differ in width
        times = (np.arange(used) + 0.5) * self._frames_a_column * HOP / RATE
        axes = Axis(TIME, "s", times), Axis("frequency", "Hz", CENTRES_HZ)
        draw_image(panel, levels, *axes, cmap="gray_r", vmin=levels.max() - RANGE_DB)
        panel.set_xlabel("")
        panel.tick_params(axis="y", labelsize="small")


class Heard:
    """The little that the figure needs of a session's records."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.places: dict[tuple[str, bool], list[tuple[float, float]]] = defaultdict(list)
        """Times and world azimuths, by the sound's name and by whether its direction is doubtful."""
        self.true_places: list[tuple[float, float]] = []
        self.noses: list[tuple[float, float]] = []
        self.events: list[Event] = []
        self.gaps: list[Gap] = []
        self.start, self.end = np.inf, 0.0
        for record in records:
            self._add(record)

    def _add(self, record: Record) -> None:
        match record:
            case Scene():
                middle = (record.start + record.end) / 2
                self.start, self.end = min(self.start, record.start), record.end
                self.noses.append((middle, record.head_yaw))
                for source in record.sources:
                    if source.active:
                        name = source.label or source.tag or UNNAMED
                        self.places[name, is_doubtful(source)].append((middle, source.world_azimuth))
            case Truth():
                sounding = [each for each in record.sources if each.activity_db >= -ACTIVE_WITHIN_DB]
                self.true_places += [((record.start + record.end) / 2, each.world_azimuth) for each in sounding]
            case Event():
                self.events.append(record)
            case Gap():
                self.gaps.append(record)


def write_figure(heard: Heard, spectrogram: Spectrogram | None, title: str, path: Path) -> None:
    """The sound, each source's direction, and each name's events, above one time axis. The suffix gives the format."""
    lanes = list(dict.fromkeys(_name(event) for event in sorted(heard.events, key=lambda event: event.onset)))
    names = dict.fromkeys([*lanes, *(name for name, _ in heard.places)])
    styles = _styles(list(names))
    heights = [_DIRECTIONS_INCHES, _LANE_INCHES * (len(lanes) + 1)]
    if spectrogram:
        heights.insert(0, _SPECTROGRAM_INCHES)
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((_WIDTH_INCHES, _MARGIN_INCHES + sum(heights)), layout="constrained")
        panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        panels[0].set_title(title, loc="left")
        if spectrogram:
            spectrogram.draw(panels[0])
        key = _draw_directions(panels[-2], heard, styles)
        _draw_events(panels[-1], heard.events, lanes, styles)
        panels[-1].set(xlabel="Time (s)", xlim=(heard.start, heard.end))
        if key:
            figure.legend(key.values(), key, loc="outside right center", frameon=False, fontsize="small")
        figure.savefig(path, dpi=_DOTS_AN_INCH)


def _name(event: Event) -> str:
    return event.label or event.tag or UNNAMED


def _styles(names: list[str]) -> Styles:
    """Colour and marker both change, so that neither alone must tell the names apart."""
    named = [name for name in names if name != UNNAMED]
    styles: Styles = {
        name: (_COLOURS[index % len(_COLOURS)], _MARKERS[(index + index // len(_COLOURS)) % len(_MARKERS)])
        for index, name in enumerate(named)
    }
    return styles | {UNNAMED: (_GREY, "o")}


def _draw_directions(panel: Axes, heard: Heard, styles: Styles) -> dict[str, Artist]:
    """Returns the legend's entries."""
    size = float(np.clip(_MARKER_POINTS_ACROSS / len(heard.noses), *_MARKER_POINTS))
    key: dict[str, Artist] = {}
    for (name, doubtful), places in heard.places.items():
        colour, marker = styles[name]
        face = "none" if doubtful else colour
        panel.plot(*np.transpose(places), linestyle="", marker=marker, color=colour, mfc=face, markersize=size)
        key[name] = Line2D([], [], linestyle="", marker=marker, color=colour)
    if any(doubtful for _, doubtful in heard.places):
        key["hollow: front and back\nmay be exchanged"] = Line2D([], [], linestyle="", marker="o", c="k", mfc="none")
    if heard.true_places:
        truth = np.transpose(heard.true_places)
        (key["the truth"],) = panel.plot(*truth, "s", color=_TRUTH_GREY, markersize=2 * size, zorder=1)
    times, yaws = np.transpose(heard.noses)
    if yaws.any():
        (key["the nose"],) = panel.plot(times, _broken_at_the_seam(yaws), "k--", linewidth=1)
    for gap in heard.gaps:
        key["lost audio"] = panel.axvspan(gap.start, gap.end, facecolor="none", edgecolor=_GREY, hatch="//", lw=0)
    panel.set_yticks(list(_DIRECTIONS), [f"{word} {degrees}" for degrees, word in _DIRECTIONS.items()])
    panel.set(ylabel="Azimuth in the world (degrees)", ylim=(-190, 190))
    panel.grid(alpha=0.3)
    return key


def _broken_at_the_seam(yaws: Array) -> Array:
    """No line is drawn across the plot where the nose passes 180°."""
    wrapped = wrap(yaws)
    return np.where(np.abs(np.diff(wrapped, prepend=wrapped[0])) > 180, np.nan, wrapped)


def _draw_events(panel: Axes, events: Sequence[Event], lanes: list[str], styles: Styles) -> None:
    for place, lane in enumerate(lanes):
        spans = [(event.onset, event.offset - event.onset) for event in events if _name(event) == lane]
        panel.broken_barh(spans, (place - 0.35, 0.7), color=styles[lane][0], linewidth=0.3)
    panel.set_yticks(range(len(lanes)), lanes)
    panel.set(ylabel="Events", ylim=(max(len(lanes), 1) - 0.4, -0.6))
    panel.grid(axis="x", alpha=0.3)
