"""Draws a representation, as lines or as images."""

import itertools
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from casa.conventions import Array, decibels
from casa.errors import CasaError
from casa.launch.outputs.axes import EAR, TIME, Axis

if TYPE_CHECKING:
    from casa.launch.outputs.representation import Representation

MOST_PANELS = 16
RANGE_DB = 60
_SIGNED = ("ITD", "ILD")
"""Drawn in two colours about 0, out to this quantile of their magnitude, so that stray units do not bleach the rest."""
_SIGNED_QUANTILE = 0.98
_COMPRESSED = ("amplitude", "rise")
"""Drawn by their cube root, or only their peaks would show."""
_SHARP_COLUMNS = 600
"""An image with more columns than it has pixels must be smoothed."""
_MILLISECONDS = 1e3
_OCTAVES = np.array([250, 500, 1000, 2000, 4000, 8000])
_FEWEST_TICKS = 3
_MOST_TICKS = 8
_WIDTH_INCHES = 8
_MARGIN_INCHES = 0.9
_IMAGE_INCHES = 2.0
_LINES_INCHES = 1.1


def draw(given: Representation, ax: Axes | None) -> list[Axes]:
    """The panels. Axes with a unit are drawn along; the others give the panels, and the ears of a line plot."""
    shown = _in_familiar_units(given)
    title = given.name.replace("_", " ")
    if len(_measured(shown)) > 2:
        shown = shown.mean(TIME)
        title += ", mean over time"
    along = _measured(shown)
    if not along or not shown.values.size:
        raise CasaError(f"nothing to plot in {given!r}")
    is_image = len(along) == 2
    apart = [axis for axis in shown.axes.values() if not axis.unit and (is_image or axis.name != EAR.name)]
    places = list(itertools.product(*([(axis.name, each) for each in axis.values.tolist()] for axis in apart)))
    most = 1 if ax else MOST_PANELS
    if len(places) > most:
        raise CasaError(f"the plot needs {len(places)} panels, and has {most}; choose with .at({apart[-1].name}=...)")

    panels = [ax] if ax else _new_panels(len(places), _IMAGE_INCHES if is_image else _LINES_INCHES)
    colours = _colours(shown)
    for panel, place in zip(panels, places, strict=True):
        part = shown.at(**dict(place))
        panel.set_title(", ".join([title, *(f"{name} {value}" for name, value in place)]), loc="left", size="medium")
        if is_image:
            image = draw_image(panel, _from_x_to_y(part, along), *along, **colours)
        else:
            _draw_lines(panel, part, along[0])
    for panel in panels[:-1]:
        panel.set_xlabel("")
    if is_image:
        panels[0].figure.colorbar(image, ax=panels, label=_label(shown))
    elif EAR.name in shown.axes:
        panels[0].legend(loc="upper right")
    return panels


def draw_image(panel: Axes, values: Array, x: Axis, y: Axis, **colours: Any) -> Any:
    """[x, y] values. Bands are drawn equally high, whatever their spacing in Hz."""
    extent = (*_edges(x), *_edges(y))
    smoothing = "auto" if len(values) > _SHARP_COLUMNS else "nearest"
    image = panel.imshow(values.T, origin="lower", aspect="auto", interpolation=smoothing, extent=extent, **colours)
    panel.set(xlabel=x.label, ylabel=y.label)
    for ruler, axis in ((panel.xaxis, x), (panel.yaxis, y)):
        if axis.unit == "Hz":
            ruler.set_ticks(*_band_ticks(axis.values))
    return image


def _in_familiar_units(given: Representation) -> Representation:
    """Power in dB, and delays in ms."""
    if "lag" in given.axes:
        given = replace(given, axes=given.axes | {"lag": Axis("lag", "ms", given.axes["lag"].values * _MILLISECONDS)})
    if given.quantity == "power":
        return replace(given, quantity="level", unit="dBFS", values=decibels(given.values))
    if given.unit == "s":
        return replace(given, unit="ms", values=given.values * _MILLISECONDS)
    return given


def _measured(shown: Representation) -> list[Axis]:
    """The axes with a unit, from the horizontal to the vertical. Frequency goes upwards."""
    return sorted((axis for axis in shown.axes.values() if axis.unit), key=lambda axis: axis.name == "frequency")


def _from_x_to_y(part: Representation, along: list[Axis]) -> Array:
    return part.values if next(iter(part.axes)) == along[0].name else part.values.T


def _new_panels(count: int, inches: float) -> list[Axes]:
    from matplotlib import pyplot  # it picks a backend, which a figure of the caller's own does not need

    size = _WIDTH_INCHES, _MARGIN_INCHES + max(inches * count, _IMAGE_INCHES)
    _, panels = pyplot.subplots(count, sharex=True, squeeze=False, figsize=size, layout="constrained")
    return list(panels[:, 0])


def _colours(shown: Representation) -> dict[str, Any]:
    """One scale for all panels."""
    if shown.quantity in _SIGNED:
        reach = np.quantile(np.abs(shown.values), _SIGNED_QUANTILE)
        return {"cmap": "RdBu", "vmin": -reach, "vmax": reach}
    highest = shown.values.max()
    lowest = highest - RANGE_DB if shown.unit == "dBFS" else shown.values.min()
    return {"cmap": "magma", "norm": PowerNorm(1 / 3 if shown.quantity in _COMPRESSED else 1, lowest, highest)}


def _draw_lines(panel: Axes, part: Representation, x: Axis) -> None:
    lines = {ear: part.at(ear=ear) for ear in EAR.values.tolist()} if EAR.name in part.axes else {"": part}
    for ear, line in lines.items():
        panel.plot(x.values, line.values, label=ear, linewidth=1)
    panel.set(xlabel=x.label, ylabel=_label(part), xscale="log" if x.unit == "Hz" else "linear")
    panel.grid(alpha=0.3)


def _label(shown: Representation) -> str:
    name = shown.quantity[0].upper() + shown.quantity[1:]
    return f"{name} ({shown.unit})" if shown.unit else name


def _edges(axis: Axis) -> tuple[float, float]:
    """Half a step beyond the first and the last value. Bands are placed by their index."""
    places = np.arange(len(axis.values)) if axis.unit == "Hz" else axis.values
    half_step = (places[1] - places[0]) / 2 if len(places) > 1 else 0.5
    return places[0] - half_step, places[-1] + half_step


def _band_ticks(centres: Array) -> tuple[Array, list[str]]:
    """The places and labels of the octaves, or of some of the centres where those would be too few."""
    hertz = _OCTAVES[(centres[0] <= _OCTAVES) & (centres[-1] + 1 >= _OCTAVES)]
    if len(hertz) < _FEWEST_TICKS:
        hertz = centres[:: math.ceil(len(centres) / _MOST_TICKS)]
    return np.interp(hertz, centres, np.arange(len(centres))), [f"{each:.0f}" for each in hertz]
