"""Time, memory and drift of a long simulation with a turning head, and of its replay. An hour needs 0.5 GB of disk.

python benchmarks/long_run.py HOURS
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import Cost, cost

from casa.conventions import BLOCK_SECONDS, angle_between

SHORT_SHARE = 0.02
"""A run of this share of the length comes first, to compare with."""


def drift(simulated: Path, replayed: Path) -> str:
    """The largest errors of time and yaw in two logs of scenes."""
    blocks = 0
    clock_error = 0.0
    yaw_error = 0.0
    with simulated.open() as first, replayed.open() as second:
        for one, other in zip(map(json.loads, first), map(json.loads, second), strict=True):
            blocks += 1
            true_end = blocks * BLOCK_SECONDS
            clock_error = max(clock_error, abs(one["end"] - true_end), abs(other["end"] - true_end))
            yaw_error = max(yaw_error, angle_between(one["head_yaw"], other["head_yaw"]))
    return f"{blocks} blocks; the clock is off by at most {clock_error} s, and the replay's yaw by {yaw_error}°"


def report(name: str, seconds: float, taken: Cost) -> None:
    """One line on a command's time and memory."""
    milliseconds = 1e3 * taken.cpu / (seconds / BLOCK_SECONDS)
    early = max(taken.megabytes[: len(taken.megabytes) // 20 + 1])
    memory = f"{early:.0f} MB after a twentieth, {max(taken.megabytes):.0f} at most"
    print(f"{name}, {seconds / 3600:g} h: {milliseconds:.2f} ms a block, {memory}")


def measure(seconds: float, folder: Path) -> None:
    """Simulate for so long, and replay it."""
    run = folder / f"{seconds}"
    simulated = folder / "sim.jsonl"
    replayed = folder / "replay.jsonl"
    report("sim", seconds, cost("sim", "--fast", "--json", "--duration", seconds, "--out", run, stdout=simulated))
    report("replay", seconds, cost("replay", run / "ears.au", "--yaw", run / "yaw.csv", "--json", stdout=replayed))
    print(drift(simulated, replayed), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for share in (SHORT_SHARE, 1):
            measure(share * float(sys.argv[1]) * 3600, Path(scratch))
