"""Reading tables as people save them: any common separator, letter case, blank rows or a title on top."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from casa.errors import CasaError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
_SPAN_NAMES = ("onset", "offset"), ("start", "end")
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
    spans, columns = list[tuple[float, float]](), None
    for number, line in enumerate(lines, 1):
        # The comma is tried last: beside any other separator, it is a decimal comma.
        readings = [
            _names(next(csv.reader([line.strip(" ")], delimiter=each, skipinitialspace=True), [])) for each in "\t;| ,"
        ]
        if named := [list(map(cells.index, pair)) for cells in readings for pair in _SPAN_NAMES if {*pair} <= {*cells}]:
            columns = named[0]
        elif line.strip(SEPARATORS + ' "') and not line.startswith(("# ", "\\")):  # Audacity's frequency ranges
            times = [[as_number(cells[each]) for each in columns or (0, 1) if each < len(cells)] for cells in readings]
            pairs = [(each[0], each[1]) for each in times if len(each) == 2 and each[0] >= 0 and each[1] >= 0]
            if not columns and re.match(r"(\d+,){3}\d", line):
                raise CasaError(f"{path}, line {number}: are these decimal commas? Separate the columns with tabs")
            if pairs and pairs[0][0] < pairs[0][1] < 1e9:
                spans.append(pairs[0])
            elif spans or columns or re.search(r"(^|[\t;|,])[\s\"-]*\d|\d[.,]\d", line):  # anything else is a title
                raise CasaError(f"{path}, line {number}: needs an onset and a later offset, in seconds")
    return spans


def as_number(cell: str) -> float:
    """With a decimal point or comma; NaN if it is no number."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
