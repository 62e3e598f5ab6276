"""A study's outcome as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Iterator, Sequence
from html import escape

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from casa.models.evaluation.summary import Row

_STYLE = """body { font: 15px system-ui, sans-serif; margin: 2em auto; max-width: 75em; padding: 0 1em }
table { border-collapse: collapse; display: block; overflow-x: auto; white-space: nowrap }
td, th { border-bottom: 1px solid #ccc; padding: .3em .7em; text-align: left } img { max-width: 100% }"""
_MARKERS = "osD^v"
_COLOURS = 10
"""In matplotlib's cycle. When they run out, the marker changes."""
_GROUP_WIDTH = 0.7
"""The share of the space between two ticks over which the conditions are spread."""
_LEGEND_ROWS = 15


def page(title: str, facts: dict[str, str], rows: Sequence[Row], cells: list[list[str]], source: str) -> str:
    """`cells` is the table with its header, and `source` the study's file."""
    header, *body = ([escape(cell) for cell in line] for line in cells)
    with matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": "casa"}):
        plots = list(_plots(rows))
    return "\n".join(
        [
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
            f"<style>{_STYLE}</style><h1>{escape(title)}</h1>",
            *(f"<p><b>{escape(name)}:</b> {escape(fact)}</p>" for name, fact in facts.items()),
            "<p>Bars and brackets are 95 % bootstrap intervals over trials, or over scenes for medians and worst "
            "cases. They leave out the luck of training, and that trials share clips.</p>",
            *plots,
            f"<h2>Table</h2><table><tr><th>{'<th>'.join(header)}",
            *(f"<tr><td>{'<td>'.join(line)}" for line in body),
            f"</table><h2>Study</h2><pre>{escape(source)}</pre></html>",
        ]
    )


def _plots(rows: Sequence[Row]) -> Iterator[str]:
    for tag in dict.fromkeys(row.tag for row in rows):
        some = [row for row in rows if row.tag == tag]
        yield f"<h2>{escape(f'By {tag}' if tag else 'All trials')}</h2>"
        for measure in rows[0].figures:
            figure = Figure((9, 3.4) if tag else (5.4, 0.9 + 0.27 * len(some)), layout="constrained")
            axes = figure.subplots()
            (_by_tag if tag else _by_condition)(axes, some, measure)
            axes.set_title(measure)
            axes.grid(alpha=0.3)
            drawing = io.BytesIO()
            figure.savefig(drawing, format="svg", metadata={"Date": None})
            encoded = base64.b64encode(drawing.getvalue()).decode()
            yield f'<img alt="{measure}" src="data:image/svg+xml;base64,{encoded}">'


def _by_condition(axes: Axes, rows: Sequence[Row], measure: str) -> None:
    for place, row in enumerate(rows):
        if figure := row.figures[measure]:
            axes.hlines(place, figure.low, figure.high)
            axes.plot(figure.value, place, "C0o")
    axes.set_yticks(range(len(rows)), [row.condition for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)


def _by_tag(axes: Axes, rows: Sequence[Row], measure: str) -> None:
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
    axes.figure.legend(
        handles, conditions, loc="outside right upper", fontsize="small", ncols=1 + len(conditions) // _LEGEND_ROWS
    )
