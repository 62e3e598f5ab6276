"""An array that knows its axes and units."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from casa.conventions import Array
from casa.errors import CasaError, needing_extra
from casa.launch.outputs.axes import Axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Representation:
    """What `casa.represent` gives. numpy's functions take it as its `values`.

    Example:
        ```py
        ratemap = casa.represent(samples, rate, "ratemap")
        ratemap.values.shape, ratemap.axes["frequency"].values, ratemap.axes["frequency"].unit
        ratemap.at(ear="left", time=(1.0, 2.0)).plot()
        ```
    """

    name: str
    quantity: str
    """What the numbers are, such as `power`."""
    unit: str
    values: Array
    axes: dict[str, Axis]
    """By name, in the order of the array's axes."""

    def at(self, **places: float | str | tuple[float, float]) -> Representation:
        """A part, chosen by coordinates. One value takes the nearest index and drops the axis; a pair keeps a range."""
        part = self
        for name, place in places.items():
            part = part._within(name, *place) if isinstance(place, tuple | list) else part._nearest(name, place)
        return part

    def mean(self, *names: str) -> Representation:
        """The mean over these axes."""
        means = self.values.mean(axis=tuple(map(self._position, names)))
        return replace(self, values=means, axes={name: axis for name, axis in self.axes.items() if name not in names})

    def plot(self, ax: Axes | None = None) -> list[Axes]:
        """Draw it with matplotlib, and return the panels. It needs the extra `report`.

        Each ear, source or feature gets a panel. Where three measured axes remain, the mean over time is drawn.

        Args:
            ax: Where to draw what needs only one panel, in place of a new figure.
        """
        with needing_extra("a plot", "report"):
            from casa.launch.outputs.representation_plot import draw
        return draw(self, ax)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        unit = f" in {self.unit}" if self.unit else ""
        return "\n".join([f"{self.name}: {self.quantity}{unit}", *map(_in_words, self.axes.values())])

    def _position(self, name: str) -> int:
        if name not in self.axes:
            raise CasaError(f"{self.name} has no axis '{name}'; it has: {', '.join(self.axes) or 'none'}")
        return list(self.axes).index(name)

    def _nearest(self, name: str, place: float | str) -> Representation:
        position = self._position(name)
        axis = self.axes[name]
        if axis.unit and not isinstance(place, str):
            index = int(np.abs(axis.values - place).argmin())
        elif place in axis.values.tolist():
            index = axis.values.tolist().index(place)
        else:
            raise CasaError(f"{self.name} has no {name} {place!r}; {_in_words(axis).strip()}")
        others = {other: each for other, each in self.axes.items() if other != name}
        return replace(self, values=self.values.take(index, position), axes=others)

    def _within(self, name: str, low: float, high: float) -> Representation:
        position = self._position(name)
        axis = self.axes[name]
        inside = np.flatnonzero((axis.values >= low) & (axis.values <= high) if axis.unit else False)
        if not len(inside):
            raise CasaError(f"{self.name} has no {name} from {low} to {high}; {_in_words(axis).strip()}")
        narrowed = axis._replace(values=axis.values[inside])
        return replace(self, values=self.values.take(inside, position), axes=self.axes | {name: narrowed})


def _in_words(axis: Axis) -> str:
    if not axis.unit:
        return f"  {axis.name}: {', '.join(map(str, axis.values)) or 'none'}"
    return f"  {axis.name}: {len(axis.values)} from {axis.values[0]:g} to {axis.values[-1]:g} {axis.unit}"
