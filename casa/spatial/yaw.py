"""The head's direction over time, from a table."""

import math
from array import array
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from casa.conventions import Array, wrap
from casa.errors import CasaError
from casa.storage.tables import as_number, read_table

MAX_READINGS = 100_000


@dataclass(frozen=True)
class YawTable:
    """Linear between its rows, and constant before the first and after the last."""

    times: Array
    yaw: Array
    """Unwrapped degrees."""
    base: Array

    def __call__(self, times: Array) -> tuple[Array, float]:
        first, last = np.searchsorted(self.times, (times[0], times[-1]))
        near = slice(max(0, first - 1), last + 1)
        known = self.times[near]
        return np.interp(times, known, self.yaw[near]), float(np.interp(times[-1], known, self.base[near]))


def read_yaw(path: Path, duration: float = math.inf) -> YawTable:
    """A CSV file with `time` in seconds, `yaw` in degrees and optionally `base`, for `duration` seconds."""
    times, yaws, bases = array("d"), array("d"), array("d")
    for line, row in read_table(path, ["time", "yaw"]):
        cells = row["time"], row["yaw"], row.get("base") or "0"
        time, yaw, base = (_number(cell, path, line) for cell in cells)
        if times and time < times[-1]:
            raise CasaError(f"{path}, line {line}: the time {time} is earlier than the one before it")
        times.append(time)
        for angles, angle in ((yaws, yaw), (bases, base)):  # np.unwrap would need several copies of a long table
            angles.append(angle + 360 * round(angles[-1] / 360 - angle / 360) if angles else angle)
    if not times:
        raise CasaError(f"{path}: has no rows")
    if times[0] > duration:
        raise CasaError(f"{path}: starts at {times[0]} s, after the audio ends; times count from its start")
    return YawTable(*(np.frombuffer(column) for column in (times, yaws, bases)))


def _number(cell: str, path: Path, line: int) -> float:
    if math.isfinite(value := as_number(cell.replace("\N{MINUS SIGN}", "-").rstrip("°"))):
        return value
    raise CasaError(f"{path}, line {line}: '{cell}' is not a number")


class YawReadings:
    """The latest measurements of the yaw. Past the last one, the head is taken to stay where it was."""

    def __init__(self) -> None:
        self._rows: deque[tuple[float, float, float]] = deque(maxlen=MAX_READINGS)

    @property
    def latest_time(self) -> float:
        return self._rows[-1][0] if self._rows else -math.inf

    def add(self, time: float, yaw: float, base: float = 0.0) -> None:
        """Times must not fall."""
        if not math.isfinite(yaw + base):
            raise CasaError("the yaw must be a finite number of degrees")
        _, last_yaw, last_base = self._rows[-1] if self._rows else (time, yaw, base)
        self._rows.append((time, last_yaw + wrap(yaw - last_yaw), last_base + wrap(base - last_base)))

    def __call__(self, times: Array) -> tuple[Array, float]:
        while len(self._rows) > 1 and self._rows[1][0] <= times[0]:
            self._rows.popleft()
        return YawTable(*np.array(self._rows or [(0.0, 0.0, 0.0)]).T)(times)
