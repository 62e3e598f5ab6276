"""The head's direction over time, from a table."""

import math
from array import array
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from casa.conventions import BLOCK_SECONDS, Array, wrap
from casa.errors import CasaError
from casa.storage.tables import as_number, read_table

MAX_READINGS = 100_000
SECONDS_PER_UNIT = dict.fromkeys(("", "s", "sec", "seconds"), 1.0) | dict.fromkeys(("ms", "milliseconds"), 1e-3)
DEGREES_PER_UNIT = dict.fromkeys(("", "°", "deg", "degrees"), 1.0) | dict.fromkeys(("rad", "radians"), 180 / math.pi)
HELD_SECONDS = 1.0
"""How long before the audio a table may end. Logs and recorders are never stopped at quite the same time."""
FAR_BEYOND = 20
"""Times in milliseconds have their middle at 500 times the audio's length. This leaves room for a short table."""
LONG_LOG_ROWS = 50
LONG_LOG_STEP = 5.0
"""So many rows, so far apart, are a log of up to 200 Hz in milliseconds. Nobody logs a neck every 5 s."""
HARMLESS_RADIANS = 0.02
"""About 1°: smaller angles give the same directions in either unit."""


@dataclass(frozen=True)
class YawTable:
    """Linear between its rows, and constant before the first and after the last."""

    times: Array
    """[rows] seconds, which do not fall."""
    yaw: Array
    """[rows] unwrapped degrees: the nose's direction in the world."""
    base: Array
    """[rows] unwrapped degrees: the part of the yaw that is not the neck's."""

    def __call__(self, times: Array) -> tuple[Array, float]:
        """The yaw at each of these rising times, and the base's at the last."""
        first, last = np.searchsorted(self.times, (times[0], times[-1]))
        near = slice(max(0, first - 1), last + 1)
        yaw = np.interp(times, self.times[near], self.yaw[near])
        base = np.interp(times[-1], self.times[near], self.base[near])
        return yaw, float(base)


def read_yaw(path: Path, duration: float = math.inf, trusted: bool = False) -> YawTable:
    """A table with the columns `time`, `yaw` and optionally `base`, for `duration` seconds of audio.

    The units are seconds and degrees, unless the header gives others, as in `time (ms)` or `yaw (rad)`.
    A table that seems to be in other units, or that ends early, is refused unless it is `trusted`.
    """
    times, yaws, bases = array("d"), array("d"), array("d")
    for line, row in read_table(path, ["time", "yaw"]):
        if not times:
            units = row.units
            seconds = _scale(SECONDS_PER_UNIT, units["time"], path)
            degrees = _scale(DEGREES_PER_UNIT, units["yaw"], path)
            base_degrees = _scale(DEGREES_PER_UNIT, units.get("base") or units["yaw"], path)
        time = seconds * _number(row["time"], path, line)
        if times and time < times[-1]:
            raise CasaError(f"{path}, line {line}: the time {row['time']} is earlier than the one before it")
        times.append(time)
        _append_unwrapped(yaws, degrees * _number(row["yaw"], path, line))
        _append_unwrapped(bases, base_degrees * _number(row.get("base") or "0", path, line))
    if not times:
        raise CasaError(f"{path}: has no rows")
    table = YawTable(np.frombuffer(times), np.frombuffer(yaws), np.frombuffer(bases))
    doubt = None if trusted else _doubt(table, units, duration)
    if doubt:
        raise CasaError(f"{path}: {doubt}")
    return table


def _scale(scales: dict[str, float], unit: str, path: Path) -> float:
    if unit not in scales:
        raise CasaError(f"{path}: the header's unit '{unit}' is not one of {', '.join(filter(None, scales))}")
    return scales[unit]


def _number(cell: str, path: Path, line: int) -> float:
    value = as_number(cell.rstrip("°"))
    if not math.isfinite(value):
        raise CasaError(f"{path}, line {line}: {cell!r} is not a number")
    return value


def _append_unwrapped(angles: array[float], angle: float) -> None:
    """Row by row, since np.unwrap would need several copies of a long table."""
    turns = round(angles[-1] / 360 - angle / 360) if angles else 0
    angles.append(angle + 360 * turns)


def _doubt(table: YawTable, units: dict[str, str], duration: float) -> str | None:
    """Why the table may not mean what it says, and how its author can settle that."""
    start, end = table.times[[0, -1]]
    turns = np.ptp(table.yaw) > 0
    if turns and not units["time"] and _look_like_milliseconds(table.times, duration):
        return f"its times run to {end:g}; are they milliseconds? Head the column `time (ms)` or `time (s)`"
    if start > duration:
        return f"starts at {start:g} s, after the audio ends; times count from its start"
    if not units["yaw"] and _look_like_radians(table.yaw):
        largest = np.abs(table.yaw).max()
        return f"no angle exceeds {largest:.3g}; are they radians? Head the column `yaw (rad)` or `yaw (deg)`"
    if turns and end + HELD_SECONDS < duration < math.inf:
        return (
            f"ends at {end:g} s, but the audio lasts {duration:g} s; "
            "if the head then stays still, add a row for the end with the same yaw"
        )
    return None


def _look_like_milliseconds(times: Array, duration: float) -> bool:
    step = np.median(np.diff(times))
    if math.isinf(duration):
        return bool(len(times) >= LONG_LOG_ROWS and step >= LONG_LOG_STEP)
    # A long log in seconds may serve a short excerpt, but its rows are less than a second apart.
    return bool(step >= 1 and np.median(times) - times[0] > FAR_BEYOND * duration)


def _look_like_radians(angles: Array) -> bool:
    """Whole numbers are degrees: nobody measures in whole radians."""
    return bool(HARMLESS_RADIANS < np.abs(angles).max() <= round(math.tau, 1) and (angles % 1).any())


class YawReadings:
    """The latest measurements of the yaw. Past the last one, the head is taken to stay where it was."""

    def __init__(self) -> None:
        self._rows: deque[tuple[float, float, float]] = deque(maxlen=MAX_READINGS)

    @property
    def latest_time(self) -> float:
        """That of the last reading, in seconds; minus infinity before the first."""
        return self._rows[-1][0] if self._rows else -math.inf

    def add(self, time: float, yaw: float, base: float = 0.0) -> None:
        """A reading, in seconds and degrees. Times must not fall."""
        if not math.isfinite(yaw + base):
            raise CasaError("the yaw must be a finite number of degrees")
        _, last_yaw, last_base = self._rows[-1] if self._rows else (time, yaw, base)
        self._rows.append((time, last_yaw + wrap(yaw - last_yaw), last_base + wrap(base - last_base)))

    def __call__(self, times: Array) -> tuple[Array, float]:
        """The yaw at each of these rising times, and the base's at the last. Much earlier readings are forgotten."""
        if not self._rows:
            return np.zeros(len(times)), 0.0
        while len(self._rows) > 1 and self._rows[1][0] <= times[0] - BLOCK_SECONDS:  # a block is read after its ticks
            self._rows.popleft()
        return YawTable(*np.array(self._rows).T)(times)
