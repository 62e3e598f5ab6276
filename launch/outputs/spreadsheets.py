"""Writing tables that a spreadsheet can open without running anything."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_FORMULA_START = re.compile(r'(^|[,;]) ?(?=[=+\-@"])')
"""A cell also starts after a comma or a semicolon, for a spreadsheet that guesses another separator."""


def inert(text: str) -> str:
    """A user's text on one line, without control characters, and with an apostrophe before what could be a formula."""
    words = "".join(character if character.isprintable() else " " for character in text).split()
    return _FORMULA_START.sub(r"\1'", " ".join(words))


def write_rows(path: Path, rows: Iterable[Sequence[object]], separator: str = ",") -> None:
    """Write a UTF-8 table. Text is made inert, and None is an empty cell."""
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        for row in rows:
            writer.writerow(inert(cell) if isinstance(cell, str) else cell for cell in row)
