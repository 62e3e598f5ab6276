"""Stores hypotheses' arrays as .npy files that grow block by block and can be opened at any time."""

import io
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from casa.conventions import Array
from casa.engine.session import Sink
from casa.hypotheses import Hypothesis
from casa.storage.outputs import NewFiles


def rows_of(hypothesis: Hypothesis) -> dict[str, Array]:
    """Its arrays by field, as the rows that they add to their files."""
    arrays = {name: each for name, each in vars(hypothesis).items() if isinstance(each, np.ndarray)}
    return arrays if hypothesis.ragged else {name: each[None] for name, each in arrays.items()}


class ArrayWriter(Sink):
    """Writes `folder/<name>/<field>.npy`, and `block.npy` with the block that each row belongs to.

    A subclass says in `write` what is appended.
    """

    def __init__(self, folder: Path, new_files: NewFiles | None = None) -> None:
        self._folder = folder
        self._new_files = new_files or NewFiles()
        self._closing = ExitStack()
        self._files: dict[Path, BinaryIO] = {}
        self._lengths: Counter[Path] = Counter()

    def append(self, name: str, block: int, rows: Mapping[str, Array]) -> None:
        """Add arrays that have the same number of rows."""
        count = max(map(len, rows.values()), default=0)
        for field, values in {**rows, "block": np.full(count, block)}.items():
            self._extend(self._folder / name / f"{field}.npy", values)

    def close(self) -> None:
        self._closing.close()

    def _extend(self, path: Path, rows: Array) -> None:
        if path not in self._files:
            self._files[path] = self._closing.enter_context(self._new_files.create(path))
            _write_header(self._files[path], rows, 0)
        self._files[path].write(rows.tobytes())
        self._lengths[path] += len(rows)
        _write_header(self._files[path], rows, self._lengths[path])


def _write_header(file: BinaryIO, rows: Array, length: int) -> None:
    """numpy pads its header so that the first axis can grow in place."""
    file.seek(0)
    header = {"descr": rows.dtype.str, "fortran_order": False, "shape": (length, *rows.shape[1:])}
    np.lib.format.write_array_header_1_0(file, header)
    file.seek(0, io.SEEK_END)
