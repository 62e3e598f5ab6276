"""Rows of figures as a Markdown table, as JSON and as a page, in a folder and on the standard output."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from casa.errors import CasaError, needing_extra
from casa.messages import tell
from casa.models.evaluation.glossary import TERMS, Term
from casa.models.evaluation.summary import Figures, Row
from casa.models.publishing.markdown import as_text
from casa.storage.outputs import whole_file

Cells = list[list[str]]
"""A table, with its header first."""
DIFFERENCES = "Paired differences"


@dataclass(frozen=True)
class Results:
    """All that is reported of a study, or of scored recordings."""

    title: str
    facts: dict[str, str]
    """What was measured, for the head of the page."""
    rows: Sequence[Row]
    counted: str = "trials"
    """What `Row.trials` counts, and what the intervals are drawn over."""
    caveat: str = ""
    """What the intervals leave out."""
    source: str = ""
    """The study's file."""
    terms: Mapping[str, Term] = field(default_factory=lambda: TERMS)
    """Each measure in plain words."""

    def table(self) -> Cells:
        """The figures."""
        header = ["condition", "scenes", self.counted, *self.rows[0].figures]
        return [header, *([row.condition, row.scenes, str(row.trials), *_cells(row.figures)] for row in self.rows)]

    def differences(self) -> Cells:
        """The paired differences. Empty where there is only one condition."""
        header = ["condition", "less", "scenes", self.counted, *self.rows[0].figures]
        body = [
            [row.condition, other, row.scenes, str(row.trials), *_cells(figures)]
            for row in self.rows
            for other, figures in row.differences.items()
        ]
        return [header, *body] if body else []


def report(results: Results, out: Path, as_json: bool) -> None:
    """Replace the three files in `out`, and print the table or the JSON."""
    table = _markdown(results.table())
    if results.differences():
        table += f"\n\n{DIFFERENCES}:\n\n{_markdown(results.differences())}"
    texts = {"results.json": json.dumps([_record(row) for row in results.rows], indent=1), "table.md": table}
    for file, text in texts.items():
        _replace(out / file, text)
    print(texts["results.json" if as_json else "table.md"], flush=True)  # before the plots, which take seconds
    try:
        with needing_extra("the HTML report", "report"):
            from casa.launch.outputs.study_report import page
    except CasaError as error:
        tell(error)
    else:
        texts["report.html"] = page(results)
        _replace(out / "report.html", texts["report.html"])
    tell(f"wrote {', '.join(texts)} in {out}")


def _replace(path: Path, text: str) -> None:
    with whole_file(path, replace=True) as partial:
        partial.write_text(text + "\n", "utf-8")


def _cells(figures: Figures) -> list[str]:
    return [str(figure or "-") for figure in figures.values()]


def _record(row: Row) -> dict[str, Any]:
    differences = {other: _with_intervals(figures) for other, figures in row.differences.items()}
    group = {"condition": row.condition, "scenes": row.scenes, "trials": row.trials}
    return group | _with_intervals(row.figures) | {"differences": differences}


def _with_intervals(figures: Figures) -> dict[str, Any]:
    values = {name: figure and figure.value for name, figure in figures.items()}
    intervals = {name: figure and (figure.low, figure.high) for name, figure in figures.items()}
    return values | {"intervals": intervals}


def _markdown(cells: Cells) -> str:
    lines = [list(map(as_text, line)) for line in cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths, strict=True)) + " |" for line in lines)
