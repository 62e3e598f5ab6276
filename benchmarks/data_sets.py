"""CPU time and memory of `casa render` and `casa score`, for a small and a large data set, on one core.

python benchmarks/data_sets.py SOUNDS [SPATIAL]
"""

import sys
import tempfile
from pathlib import Path

from timing import cost

FEW = 10
MANY = 1_000
SECONDS = 5
"""Of each recording, as in DCASE 2025."""


def main(scratch: Path, sounds: str, spatial: str | None = None) -> None:
    """The difference between the two sizes leaves out the start-up."""
    render = ["render", "--seconds", SECONDS, "--sounds", sounds, *(["--spatial", spatial] if spatial else [])]
    print(f"command | CPU s, {FEW} | MB | CPU s, {MANY} | MB | times real time, of the further recordings")
    for title, command in {
        "render": lambda folder, count: [*render, "--count", count, "--out", folder],
        "render, again": lambda folder, count: [*render, "--count", count, "--out", folder],
        "score": lambda folder, _: ["score", folder, "--out", f"{folder}-scores"],
        "score, again": lambda folder, _: ["score", folder, "--out", f"{folder}-scores", "--join", 1],
        "score --predictions": lambda folder, _: ["score", folder, "--predictions", folder, "--out", f"{folder}-own"],
    }.items():
        few, many = (cost(*command(scratch / str(count), count), "--workers", 1) for count in (FEW, MANY))
        speed = (MANY - FEW) * SECONDS / (many.cpu - few.cpu)
        figures = " | ".join(f"{each.cpu:.1f} | {max(each.megabytes):.0f}" for each in (few, many))
        print(f"{title} | {figures} | {speed:.0f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
