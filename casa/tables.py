"""Reading tables as people save them: any common separator, letter case, blank rows or a title on top."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from casa.errors import CasaError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
_SPAN_NAMES = ("onset", "offset"), ("start", "end")
_SPACED = re.compile(r" *\d*[.,]?\d+ +\d|[^,]*$")
_USUAL_UNIT = re.compile(r"\s*[(\[](s|sec|seconds|deg|degrees|°)[)\]]$")


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells by lower-case column name. The header holds `required`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header_line, separator, names = _header(file, required, path)
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            for cells in reader:
                line, cells = header_line + reader.line_num, [cell.strip() for cell in cells]
                if not any(cells) or cells[0].startswith("# ") or _names(cells) == names:
                    continue
                if any(cells[len(names) :]):
                    raise CasaError(f"{path}, line {line}: more cells than the header has columns")
                yield line, dict(zip(names, cells + [""] * len(names), strict=False))
    except UnicodeDecodeError as error:
        raise CasaError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise CasaError(f"{path}: not a readable table ({error})") from error


def _names(cells: list[str]) -> list[str]:
    return [_USUAL_UNIT.sub("", cell.strip("# \t").lower()) for cell in cells]


def _header(lines: Iterator[str], required: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    for number, line in zip(range(1, MAX_TITLE_LINES), lines, strict=False):
        for separator in SEPARATORS:
            names = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if all(name in names for name in required):
                if repeated := [name for name in required if names.count(name) > 1]:
                    raise CasaError(f"{path}, line {number}: the column '{repeated[0]}' appears twice")
                return number, separator, names
    raise CasaError(f"{path}: found no header with the columns {', '.join(required)}")


def read_spans(path: Path) -> list[tuple[float, float]]:
    """The `onset offset` seconds that begin the lines of a label file. A header may give another order."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise CasaError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    spans, columns = list[tuple[float, float]](), [0, 1]
    for number, line in enumerate(lines, 1):
        # A comma separates only where nothing else does; otherwise it is a decimal comma.
        separator = next((each for each in "\t;|" if each in line), " " if _SPACED.match(line) else ",")
        cells = _names(next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), []))
        if not any(cells) or line.lstrip().startswith("\\"):  # Audacity puts frequency ranges behind a backslash
            continue
        if named := [list(map(cells.index, pair)) for pair in _SPAN_NAMES if set(pair) <= set(cells)]:
            columns = named[0]
            continue
        if line.startswith("#"):
            continue
        if separator == "," and len(cells) > 3 and "".join(cells[:4]).isdecimal() and columns == [0, 1]:
            raise CasaError(f"{path}, line {number}: are these decimal commas? Separate the columns with tabs")
        try:
            onset, offset = (float(cells[column].replace(",", ".")) for column in columns)
        except (ValueError, IndexError) as error:
            if spans or cells[0][:1].isdecimal():
                raise CasaError(f"{path}, line {number}: needs an onset and an offset in seconds") from error
            continue  # a title
        if not 0 <= onset < offset < 1e9:
            raise CasaError(f"{path}, line {number}: the offset must come after the onset, from 0 s on")
        spans.append((onset, offset))
    return spans
