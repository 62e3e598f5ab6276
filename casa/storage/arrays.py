"""Stores hypotheses' arrays as .npy files that grow block by block and can be opened at any time."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from casa.conventions import Array
from casa.engine.session import Sink, Step
from casa.hypotheses import Hypothesis


class ArrayWriter(Sink):
    """Writes `folder/<name>/<field>.npy`, and `block.npy` with the block that each row belongs to."""

    def __init__(self, folder: Path, kinds: Sequence[type[Hypothesis]]) -> None:
        self.asks_for = tuple(kinds)
        self._folder, self._files = folder, ExitStack()
        self._open: dict[Path, tuple[IO[bytes], int]] = {}

    def write(self, step: Step) -> None:
        for kind in self.asks_for:
            if step.page and (hypothesis := step.page.get(kind)):
                arrays = {name: each for name, each in vars(hypothesis).items() if isinstance(each, np.ndarray)}
                rows = arrays if hypothesis.ragged else {name: each[None] for name, each in arrays.items()}
                self.append(hypothesis.name, step.page.block.index, rows)

    def append(self, name: str, block: int, rows: Mapping[str, Array]) -> None:
        """Add arrays that have the same number of rows."""
        blocks = np.full(len(next(iter(rows.values()), ())), block)
        for field, values in {**rows, "block": blocks}.items():
            path = self._folder / name / f"{field}.npy"
            if path not in self._open:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._open[path] = self._files.enter_context(path.open("xb")), 0
                _write_header(self._open[path][0], values, 0)
            file, length = self._open[path]
            file.write(values.tobytes())
            self._open[path] = file, length + len(values)
            _write_header(file, values, length + len(values))

    def close(self) -> None:
        self._files.close()


def _write_header(file: IO[bytes], rows: Array, length: int) -> None:
    """numpy pads its header so that the first axis can grow in place."""
    file.seek(0)
    header = {"descr": rows.dtype.str, "fortran_order": False, "shape": (length, *rows.shape[1:])}
    np.lib.format.write_array_header_1_0(file, header)
    file.seek(0, 2)
