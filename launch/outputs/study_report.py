"""A study's outcome as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Iterator, Sequence
from html import escape
from typing import cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing

from casa.launch.outputs.results import DIFFERENCES, Cells, Results
from casa.models.evaluation.glossary import SHARE, Term, tag_label
from casa.models.evaluation.summary import Figure, Row

_STYLE = """body { font: 15px system-ui, sans-serif; margin: 2em auto; max-width: 75em; padding: 0 1em }
table { border-collapse: collapse; display: block; overflow-x: auto; white-space: nowrap }
td, th { border-bottom: 1px solid #ccc; padding: .3em .7em; text-align: left } img { max-width: 100% }"""
_MARKERS = "osD^v"
_COLOURS = 10
"""In matplotlib's cycle. When they run out, the marker changes."""
_GROUP_WIDTH = 0.7
"""The share of the space between two ticks over which the conditions are spread."""
_LEGEND_ROWS = 15
_WIDE_INCHES = (9, 3.6)
_LIST_WIDTH_INCHES = 5.8
_LIST_MARGIN_INCHES = 0.9
_LINE_INCHES = 0.27


def page(results: Results) -> str:
    """The facts, then each measure with its definition and plots, then the tables."""
    title = escape(results.title)
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>',
        f"<style>{_STYLE}</style><h1>{title}</h1>",
        *(f"<p><b>{escape(name)}:</b> {escape(fact)}</p>" for name, fact in results.facts.items()),
        f"<p>Bars and brackets are 95 % bootstrap intervals over {results.counted}. {results.caveat}</p>",
    ]
    if results.differences():
        parts.append(
            f"<p>A paired difference compares two conditions on the same {results.counted}. "
            "They differ by more than chance where its interval leaves out 0.</p>"
        )
    overall = _overall(results.rows)
    with matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": "casa"}):
        for measure in results.rows[0].figures:
            term = results.terms[measure]
            parts.append(f"<h2>{term.title} (<code>{measure}</code>)</h2><p>{term.definition}</p>")
            if len(overall) == 1:
                parts.append(f"<p><b>{escape(overall[0].condition)}:</b> {overall[0].figures[measure] or '-'}</p>")
            parts += [_image(axes, description) for axes, description in _plots(results.rows, measure, term)]
    parts.append(_table("Table", results.table()))
    if results.differences():
        parts.append(_table(DIFFERENCES, results.differences()))
    if results.source:
        parts.append(f"<h2>Study</h2><pre>{escape(results.source)}</pre>")
    return "\n".join([*parts, "</html>"])


def _table(title: str, cells: Cells) -> str:
    header, *body = ([escape(cell) for cell in line] for line in cells)
    lines = [f"<tr><th>{'<th>'.join(header)}", *(f"<tr><td>{'<td>'.join(line)}" for line in body)]
    return "\n".join([f"<h2>{title}</h2><table>", *lines, "</table>"])


def _image(axes: Axes, description: str) -> str:
    svg = io.BytesIO()
    cast(Drawing, axes.figure).savefig(svg, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{encoded}">'


def _overall(rows: Sequence[Row]) -> list[Row]:
    """Each condition's row of all trials."""
    return [row for row in rows if row.tag is None]


def _plots(rows: Sequence[Row], measure: str, term: Term) -> Iterator[tuple[Axes, str]]:
    """Each drawing of one measure, with its description. A lone figure needs none."""
    overall = _overall(rows)
    if len(overall) > 1:
        yield _listed([(row.condition, row.figures[measure]) for row in overall], term.label), term.title
    differences = [
        (f"{row.condition} less {other}", figures[measure])
        for row in overall
        for other, figures in row.differences.items()
    ]
    if differences:
        axes = _listed(differences, "Paired difference" if term.unit == SHARE else f"Paired difference ({term.unit})")
        axes.axvline(0, color="black", linewidth=1)
        yield axes, f"{term.title}: paired differences"
    for tag in dict.fromkeys(row.tag for row in rows if row.tag):
        axes = _by_tag([row for row in rows if row.tag == tag], measure)
        axes.set(xlabel=tag_label(tag), ylabel=term.label)
        yield axes, f"{term.title} by {tag}"


def _new_axes(inches: tuple[float, float]) -> Axes:
    axes = Drawing(inches, layout="constrained").subplots()
    axes.grid(alpha=0.3)
    return axes


def _listed(named: Sequence[tuple[str, Figure | None]], label: str) -> Axes:
    """One figure a line."""
    axes = _new_axes((_LIST_WIDTH_INCHES, _LIST_MARGIN_INCHES + _LINE_INCHES * len(named)))
    for place, (_, figure) in enumerate(named):
        if figure:
            axes.hlines(place, figure.low, figure.high)
            axes.plot(figure.value, place, "C0o")
    axes.set_yticks(range(len(named)), [name for name, _ in named])
    axes.set(xlabel=label, ylim=(len(named) - 0.5, -0.5))
    return axes


def _by_tag(rows: Sequence[Row], measure: str) -> Axes:
    axes = _new_axes(_WIDE_INCHES)
    values = list(dict.fromkeys(row.value for row in rows))
    conditions = list(dict.fromkeys(row.condition for row in rows))
    handles = []
    for index, condition in enumerate(conditions):
        figures = {row.value: row.figures[measure] for row in rows if row.condition == condition}
        known = [figure for figure in figures.values() if figure]
        shift = _GROUP_WIDTH * ((index + 0.5) / len(conditions) - 0.5)
        places = [values.index(value) + shift for value, figure in figures.items() if figure]
        colour = f"C{index % _COLOURS}"
        marker = _MARKERS[index // _COLOURS % len(_MARKERS)]
        axes.vlines(places, [each.low for each in known], [each.high for each in known], colour)
        handles += axes.plot(places, [each.value for each in known], colour + marker)
    axes.set_xticks(range(len(values)), values, rotation=20, ha="right")
    columns = 1 + len(conditions) // _LEGEND_ROWS
    axes.figure.legend(handles, conditions, loc="outside right upper", fontsize="small", ncols=columns)
    return axes
