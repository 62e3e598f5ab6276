"""What a file says of one recording: DCASE's tables of each year, and Audacity's or sed_eval's labels."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from casa.conventions import class_name
from casa.errors import CasaError
from casa.storage.tables import as_number, name_and_unit, read_rows

FRAMES_A_SECOND = 10
LATEST_SECONDS = 24 * 3600
NO_EVENTS = "no events"
"""A file that holds just these words says that its recording has none."""
_HEADINGS = {
    "frame": ("frame", "frame_number"),
    "onset": ("onset", "start", "start_time", "event_onset"),
    "offset": ("offset", "end", "end_time", "event_offset"),
    "class": ("class", "label", "event_label", "sound_event_recording"),
    "source": ("source", "track", "instance"),
    "azimuth": ("azimuth", "azi"),
    "elevation": ("elevation", "ele"),
    "file": ("file", "filename"),
    **{name: (name,) for name in ("x", "y", "z", "distance", "onscreen")},
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_SECONDS = ("", "s", "sec", "seconds")
_DEGREES = ("", "°", "deg", "degrees")
_UNITS = {"onset": _SECONDS, "offset": _SECONDS, "azimuth": _DEGREES, "elevation": _DEGREES}
_POLAR = {"frame": 0, "class": 1, "source": 2, "azimuth": 3, "elevation": 4}
_CARTESIAN = {"frame": 0, "class": 1, "source": 2, "x": 3, "y": 4, "z": 5}
_LARGEST_NUMBER = 1e9
_LONGEST_COORDINATE = 2
"""DCASE's baselines write vectors whose parts lie within about ±1."""

Rows = list[tuple[int, list[str]]]
Columns = dict[str, int]


class Span(NamedTuple):
    """An event, in seconds. Its name is a label, or the digits of a class number."""

    onset: float
    offset: float
    name: str


class Place(NamedTuple):
    """One source in one frame of 100 ms. Its direction is in degrees from the nose."""

    frame: int
    name: str
    source: int
    azimuth: float
    elevation: float = 0.0


@dataclass(frozen=True)
class Annotation:
    """The truth of a recording, or a system's answer."""

    spans: list[Span]
    places: list[Place] | None = None
    """None where no directions are given."""
    has_exact_times: bool = True
    """False if the spans were made from frames."""
    is_folded: bool = False
    """Whether the rear is folded onto the front, as in DCASE 2025."""

    @property
    def names(self) -> set[str]:
        return {span.name for span in self.spans} | {place.name for place in self.places or ()}

    def renamed(self, new_name: Callable[[str], str | None]) -> Annotation:
        """Without the sounds whose new name is None."""
        new = {name: new_name(name) for name in self.names}
        spans = [Span(onset, offset, to) for onset, offset, name in self.spans if (to := new[name])]
        places = [Place(place.frame, to, *place[2:]) for place in self.places or () if (to := new[place.name])]
        return replace(self, spans=spans, places=None if self.places is None else places)


def frames_between(onset: float, offset: float) -> range:
    """The frames that an event touches. The rounding keeps 0.3 s from falling short of frame 3."""
    first, end = (round(seconds * FRAMES_A_SECOND, 6) for seconds in (onset, offset))
    return range(math.floor(first), math.ceil(end))


def joined(spans: Iterable[Span], pause: float) -> list[Span]:
    """Each name's events as one wherever at most `pause` seconds lie between them."""
    runs: dict[str, list[Span]] = defaultdict(list)
    for span in sorted(spans):
        own = runs[span.name]
        if own and span.onset <= own[-1].offset + pause:
            own[-1] = own[-1]._replace(offset=max(span.offset, own[-1].offset))
        else:
            own.append(span)
    return sorted(itertools.chain.from_iterable(runs.values()))


def read_annotation(paths: Sequence[Path], may_be_empty: bool = False) -> Annotation:
    """From one file; or from two, of which DCASE's frames give the directions, and the other the events' times."""
    annotations = [_read(path, may_be_empty) for path in paths]
    if len(annotations) == 1:
        return annotations[0]
    framed, *timed = sorted(annotations, key=lambda each: each.has_exact_times)
    if len(timed) == 1 and not framed.has_exact_times and timed[0].has_exact_times:
        return replace(framed, spans=timed[0].spans, has_exact_times=True)
    if not any(each.spans for each in annotations):
        return framed
    raise CasaError(f"{' and '.join(map(str, paths))} describe the same recording; keep one")


def _read(path: Path, may_be_empty: bool) -> Annotation:
    separator, rows = read_rows(path, _begins_a_table, "onset, offset and label, or DCASE's frame, class and direction")
    first = rows[0][1] if rows else []
    columns = _header_columns(first)
    if columns:
        _require_usual_units(path, rows[0][0], first)
        rows = [(line, cells) for line, cells in rows if _header_columns(cells) != columns]  # joined files repeat it
    if not rows and not may_be_empty:
        raise CasaError(f"{path}: names no events. If the recording has none, write `{NO_EVENTS}` into the file")
    if not rows or (len(rows) == 1 and _says_no_events(rows[0][1])):
        return Annotation([], [])
    if "frame" in columns or (not columns and _is_frame_row(first)):
        return _from_frames(path, rows, columns or _dcase_columns(path, rows))
    if columns:
        return _from_event_table(path, rows, columns)
    return Annotation([_label_line(path, line, cells, separator) for line, cells in rows])


def _begins_a_table(cells: list[str]) -> bool:
    return bool(_header_columns(cells) or _is_frame_row(cells) or _onset_column(cells) >= 0 or _says_no_events(cells))


def _says_no_events(cells: list[str]) -> bool:
    return " ".join(cells).lower() == NO_EVENTS


def _is_number(cell: str) -> bool:
    return not math.isnan(as_number(cell))


def _is_frame_row(cells: list[str]) -> bool:
    return len(cells) >= 4 and all(map(_is_number, cells))


def _onset_column(cells: list[str]) -> int:
    """Where `onset offset label` begins, perhaps after a file's name; -1 if the cells are not like that."""
    first = next((index for index, cell in enumerate(cells) if _is_number(cell)), len(cells))
    if len(cells) < first + 3 or not _is_number(cells[first + 1]):
        return -1
    is_a_row_of_numbers = _is_number(cells[first + 2]) and len(cells) > first + 3
    return -1 if is_a_row_of_numbers or not cells[first + 2] else first


def _header_columns(cells: list[str]) -> Columns:
    """Where each known column stands, if these cells are a header."""
    if not cells or _is_number(cells[0]):
        return {}
    headings = (class_name(name_and_unit(cell)[0]) for cell in cells)
    columns = {_COLUMN_OF[heading]: index for index, heading in enumerate(headings) if heading in _COLUMN_OF}
    has_direction = "azimuth" in columns or {"x", "y", "z"} <= columns.keys()
    has_times = {"onset", "offset"} <= columns.keys() or ("frame" in columns and has_direction)
    return columns if has_times and "class" in columns else {}


def _require_usual_units(path: Path, line: int, header: list[str]) -> None:
    for heading, unit in map(name_and_unit, header):
        if unit not in _UNITS.get(_COLUMN_OF.get(class_name(heading), ""), (unit,)):
            raise CasaError(f"{path}, line {line}: {heading} is in '{unit}'; give seconds and degrees")


def _dcase_columns(path: Path, rows: Rows) -> Columns:
    """Of a table without a header. The baselines write vectors where the data sets have angles."""
    line, first = rows[0]
    if len(first) < len(_POLAR):
        raise CasaError(
            f"{path}, line {line}: four columns may be frames of 20 ms, as in DCASE 2019, or of 100 ms. "
            "For 100 ms, add the header frame,class,azimuth,elevation"
        )
    for other, cells in rows:
        if len(cells) != len(first):
            raise CasaError(f"{path}, line {other}: has {len(cells)} columns, but line {line} has {len(first)}")
    if len(first) < len(_CARTESIAN):
        return _POLAR
    coordinates = [[as_number(cells[_CARTESIAN[name]]) for _, cells in rows] for name in "xyz"]
    are_small = all(abs(value) <= _LONGEST_COORDINATE for values in coordinates for value in values)
    have_fractions = all(any(value % 1 for value in values) for values in coordinates[:2])
    return _CARTESIAN if len(first) > len(_CARTESIAN) or (are_small and have_fractions) else _POLAR


class _Cells:
    """One row, read by the names of its columns."""

    def __init__(self, path: Path, line: int, cells: list[str], columns: Columns) -> None:
        self._path, self._line, self._cells, self._columns = path, line, cells, columns

    def text(self, column: str) -> str:
        index = self._columns[column]
        if index >= len(self._cells) or not self._cells[index]:
            raise self._error(f"has no {column}")
        return self._cells[index]

    def number(self, column: str, low: float, high: float) -> float:
        """0 if the table has no such column."""
        number = as_number(self.text(column)) if column in self._columns else 0.0
        if not low <= number <= high:
            raise self._error(f"the {column} must be a number from {low:g} to {high:g}, not '{self.text(column)}'")
        return number

    def whole_number(self, column: str, high: float) -> int:
        number = self.number(column, 0, high)
        if number % 1:
            raise self._error(f"the {column} must be a whole number, not '{self.text(column)}'")
        return int(number)

    def name(self) -> str:
        text = self.text("class")
        if text[-1].isdigit() and _is_number(text):
            return str(self.whole_number("class", _LARGEST_NUMBER))
        name = class_name(text)
        if name == "total" or min(name) < " ":
            raise self._error(f"{text!r} is no class; remove any row of totals, and control characters")
        return name

    def span(self) -> Span:
        onset, offset = (self.number(column, 0, LATEST_SECONDS) for column in ("onset", "offset"))
        if offset <= onset:
            raise self._error("needs an onset and a later offset, in seconds")
        return Span(onset, offset, self.name())

    def direction(self) -> tuple[float, float]:
        """The azimuth and the elevation."""
        if "azimuth" in self._columns:
            return self.number("azimuth", -360, 360), self.number("elevation", -90, 90)
        x, y, z = (self.number(column, -_LARGEST_NUMBER, _LARGEST_NUMBER) for column in "xyz")
        return math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y)))

    def _error(self, problem: str) -> CasaError:
        return CasaError(f"{self._path}, line {self._line}: {problem}")


def _from_frames(path: Path, rows: Rows, columns: Columns) -> Annotation:
    """An event is a run of frames with one class and one source number."""
    places = []
    by_source: dict[int, list[Span]] = defaultdict(list)
    for row in (_Cells(path, line, cells, columns) for line, cells in rows):
        frame = row.whole_number("frame", LATEST_SECONDS * FRAMES_A_SECOND)
        place = Place(frame, row.name(), row.whole_number("source", _LARGEST_NUMBER), *row.direction())
        places.append(place)
        by_source[place.source].append(Span(frame / FRAMES_A_SECOND, (frame + 1) / FRAMES_A_SECOND, place.name))
    spans = sorted(span for own in by_source.values() for span in joined(own, 0))
    is_of_2025 = columns.keys() & {"distance", "onscreen"} and not columns.keys() & {"elevation", "z"}
    return Annotation(spans, places, has_exact_times=False, is_folded=bool(is_of_2025))


def _from_event_table(path: Path, rows: Rows, columns: Columns) -> Annotation:
    """With azimuths, as in DCASE 2019, each event stays in one place."""
    events = [_Cells(path, line, cells, columns) for line, cells in rows]
    if "file" in columns and len({event.text("file") for event in events}) > 1:
        raise CasaError(f"{path}: names several recordings; give each a file of its own")
    spans = [event.span() for event in events]
    if "azimuth" not in columns:
        return Annotation(spans)
    return Annotation(spans, list(_standing(spans, [event.direction() for event in events])))


def _standing(spans: list[Span], directions: list[tuple[float, float]]) -> Iterator[Place]:
    for source, (span, direction) in enumerate(zip(spans, directions, strict=True)):
        yield from (Place(frame, span.name, source, *direction) for frame in frames_between(span.onset, span.offset))


def _label_line(path: Path, line: int, cells: list[str], separator: str) -> Span:
    first = _onset_column(cells)
    if first < 0:
        raise CasaError(f"{path}, line {line}: needs an onset, an offset and a label")
    if separator == " ":  # which also stands between the words of a label
        cells = [*cells[: first + 2], " ".join(cells[first + 2 :])]
    return _Cells(path, line, cells, {"onset": first, "offset": first + 1, "class": first + 2}).span()
