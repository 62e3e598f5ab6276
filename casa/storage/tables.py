"""Reading tables as people save them: any common separator, letter case, blank rows or a title on top.

A table has one separator, which its first row settles.
"""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from casa.errors import CasaError

SEPARATORS = ("\t", ";", "|", " ", ",")
"""The comma comes last: beside any other separator, it is a decimal comma."""
MAX_TITLE_LINES = 50
MAX_SPAN_SECONDS = 1e9
_SPAN_NAMES = ("onset", "offset"), ("start", "end")
_HEADING = re.compile(r"(?P<name>.*?)(?:\s*[(\[](?P<unit>[^()\[\]]*)[)\]])?", re.DOTALL)
_SECONDS = ("", "s", "sec", "seconds")
_USUAL_UNITS = (*_SECONDS, "°", "deg", "degrees")
_LOOKS_LIKE_TIMES = re.compile(r"(^|[\t;|,])[\s\"-]*\d|\d[.,]\d")
_FOUR_NUMBERS_WITH_COMMAS = re.compile(r"(\d+,){3}\d")


class Row(dict[str, str]):
    """A row's cells by lower-case column name."""

    units: dict[str, str]
    """What the header gives in brackets after each name, as in `time (ms)`, or an empty string."""


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[int, Row]]:
    """Each row below the header that names the `required` columns, with its line number."""
    with _opened(path) as file:
        header_line, separator, header = _find_header(file, required, path)
        columns = _columns(header)
        names = [name for name, _ in columns]
        units = dict(columns)
        for line, cells in _rows(file, separator, header_line):
            if cells[0] == header[0].strip() and _columns(cells) == columns:  # logs that were joined repeat the header
                continue
            if any(cells[len(names) :]):
                raise CasaError(f"{path}, line {line}: more cells than the header has columns")
            row = Row(zip(names, cells + [""] * len(names), strict=False))
            row.units = units
            yield line, row


def read_spans(path: Path) -> list[tuple[float, float]]:
    """The `onset offset` seconds that begin the lines of a label file. A header may give another order."""
    with _opened(path) as file:
        lines = _label_lines(file)
        for number, line in enumerate(lines, 1):
            for separator in SEPARATORS:
                cells = _split(line, separator)
                columns = _span_columns(cells)
                if columns:
                    return _spans(_rows(lines, separator, number), columns, path)
                if _span(cells, (0, 1)) and not _FOUR_NUMBERS_WITH_COMMAS.match(line):
                    return _spans(_rows(chain([line], lines), separator, number - 1), (0, 1), path)
            if _FOUR_NUMBERS_WITH_COMMAS.match(line):
                raise CasaError(f"{path}, line {number}: are these decimal commas? Separate the columns with tabs")
            if _LOOKS_LIKE_TIMES.search(line) and not line.startswith("# "):  # anything else is a title
                raise _no_span(path, number)
    return []


def read_rows(
    path: Path, is_first: Callable[[list[str]], bool], wanted: str
) -> tuple[str, list[tuple[int, list[str]]]]:
    """A table that may have no header: its separator, and each row's line number and cells, but for empty last ones.

    It begins with the first line whose cells are accepted by `is_first`. What stands above that is a title. If a title
    may be a damaged row, or no table follows it, the message says what is `wanted`.
    """
    titles: dict[int, dict[str, list[str]]] = {}
    with _opened(path) as file:
        lines = _label_lines(file)
        for number, line in enumerate(lines, 1):
            cuts = _ways_to_cut(line)
            if not all(cuts.values()):  # an empty row
                continue
            for separator, cells in cuts.items():
                if is_first(cells):
                    for title, own_cuts in titles.items():
                        if any(_may_be_a_row(own, len(cells), each == separator) for each, own in own_cuts.items()):
                            raise CasaError(f"{path}, line {title}: needs {wanted}")
                    below = _rows(lines, separator, number)
                    return separator, [(number, cells), *((at, _without_empty_end(row)) for at, row in below)]
            if not line.startswith("# "):
                titles[number] = cuts
            if len(titles) > MAX_TITLE_LINES:
                break
    if titles:
        raise CasaError(f"{path}, line {min(titles)}: needs {wanted}")
    return ",", []


def as_number(cell: str) -> float:
    """With a decimal point or comma; NaN if it is no number."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise CasaError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CasaError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except csv.Error as error:
        raise CasaError(f"{path}: not a readable table ({error})") from error


def _label_lines(file: TextIO) -> Iterator[str]:
    """Audacity follows a label with a line of its frequency range, which is blanked."""
    return ("\n" if line.startswith("\\") else line.lstrip(" ") for line in file)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _ways_to_cut(line: str) -> dict[str, list[str]]:
    """A line's cells, for each separator that it may have."""
    cuts = {each: _without_empty_end(_split(line, each)) for each in SEPARATORS if each in line or each == ","}
    if line.split(" ")[0].endswith(","):  # its spaces only follow its commas
        cuts.pop(" ", None)
    return cuts


def _without_empty_end(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _may_be_a_row(cells: list[str], columns: int, has_its_separator: bool) -> bool:
    """If it begins with a number, or has one and is as wide as the table."""
    are_numbers = [not math.isnan(as_number(cell)) for cell in cells]
    return are_numbers[0] or (has_its_separator and len(cells) >= columns and any(are_numbers))


def _rows(lines: Iterable[str], separator: str, lines_before: int) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that is neither blank nor a comment."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and cells[0] != "#" and not cells[0].startswith("# "):
            yield lines_before + reader.line_num, cells


def name_and_unit(heading: str) -> tuple[str, str]:
    """`Time (ms)` is `time` and `ms`."""
    match = _HEADING.fullmatch(heading.strip("# \t").lower())
    assert match, "the pattern matches any text"
    return match["name"], (match["unit"] or "").strip()


def _columns(header: list[str]) -> list[tuple[str, str]]:
    """Each one's name and unit. Of `yaw (deg)` and `yaw (rad)` in one header, only the first is called `yaw`."""
    columns = [name_and_unit(heading) for heading in header]
    taken = {name for name, unit in columns if unit in _USUAL_UNITS}
    return [
        (f"{name} ({unit})" if name in taken and unit not in _USUAL_UNITS else name, unit) for name, unit in columns
    ]


def _find_header(lines: Iterator[str], required: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its cells. `lines` is left just below it."""
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for separator in SEPARATORS:
            if separator == " ":  # titles, names and units all hold spaces
                continue
            cells = _split(line, separator)
            names = [name for name, _ in _columns(cells)]
            if set(required) <= set(names):
                for name in required:
                    if names.count(name) > 1:
                        raise CasaError(f"{path}, line {number}: the column '{name}' appears twice")
                return number, separator, cells
    raise CasaError(f"{path}: found no header with the columns {', '.join(required)}")


def _span_columns(cells: list[str]) -> tuple[int, int] | None:
    """Where the onset and the offset stand, if these cells are a header that names both in seconds."""
    names = [name if unit in _SECONDS else "" for name, unit in map(name_and_unit, cells)]
    for onset, offset in _SPAN_NAMES:
        if onset in names and offset in names:
            return names.index(onset), names.index(offset)
    return None


def _span(cells: list[str], columns: tuple[int, int]) -> tuple[float, float] | None:
    if len(cells) <= max(columns):
        return None
    onset, offset = (as_number(cells[column]) for column in columns)
    return (onset, offset) if 0 <= onset < offset < MAX_SPAN_SECONDS else None


def _spans(rows: Iterable[tuple[int, list[str]]], columns: tuple[int, int], path: Path) -> list[tuple[float, float]]:
    spans = []
    for line, cells in rows:
        span = _span(cells, columns)
        if span:
            spans.append(span)
        elif _span_columns(cells) != columns:  # files that were joined repeat the header
            raise _no_span(path, line)
    return spans


def _no_span(path: Path, line: int) -> CasaError:
    return CasaError(f"{path}, line {line}: needs an onset and a later offset, in seconds")
