"""The table of a session that says when only the robot's own voice was heard."""

from pathlib import Path

import numpy as np

from casa.audio.blocks import HOP_TIMES
from casa.errors import CasaError
from casa.hypotheses import Block

HEADER = b"start,end\n"


def span_rows(block: Block) -> bytes:
    """A row of seconds for each run of the block's hops that hold only the robot's voice."""
    if block.own_voice is None:
        return b""
    edges = np.flatnonzero(np.diff(block.own_voice, prepend=False, append=False))
    spans = (block.start + HOP_TIMES[edges]).reshape(-1, 2)
    return "".join(f"{start},{end}\n" for start, end in spans.tolist()).encode()


def read_spans(path: Path) -> list[tuple[float, float]]:
    """The rows, if there is such a file. A last one that was cut off by a kill is left out."""
    if not path.exists():
        return []
    rows = [line.split(b",") for line in path.read_bytes().split(b"\n")[1:-1]]
    try:
        return [(float(start), float(end)) for start, end in rows]
    except ValueError as error:
        raise CasaError(f"{path}: damaged") from error
