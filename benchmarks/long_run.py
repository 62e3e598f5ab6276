"""Time, memory and drift of a long simulation with a turning head, and of its replay. An hour needs 0.5 GB of disk.

python benchmarks/long_run.py HOURS
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import cost

from casa.conventions import BLOCK_SECONDS, angle_between


def drift(simulated: Path, replayed: Path) -> str:
    clock = yaw = blocks = 0
    with simulated.open() as first, replayed.open() as second:
        for blocks, (one, other) in enumerate(zip(map(json.loads, first), map(json.loads, second), strict=True), 1):
            clock = max(clock, *(abs(each["end"] - blocks * BLOCK_SECONDS) for each in (one, other)))
            yaw = max(yaw, angle_between(one["head_yaw"], other["head_yaw"]))
    return f"{blocks} blocks; the clock is off by at most {clock} s, and the replay's yaw by {yaw}°"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for hours in float(sys.argv[1]) * np.array([0.02, 1]):
            run, logs = Path(scratch, f"{hours}"), [Path(scratch, name) for name in ("sim", "replay")]
            costs = (
                cost("sim", "--fast", "--json", "--duration", hours * 3600, "--out", run, stdout=logs[0]),
                cost("replay", run / "ears.au", "--yaw", run / "yaw.csv", "--json", stdout=logs[1]),
            )
            for log, (cpu, _, megabytes) in zip(logs, costs, strict=True):
                early = max(megabytes[: len(megabytes) // 20 + 1])
                memory = f"{early:.0f} MB after a twentieth, {max(megabytes):.0f} at most"
                print(f"{log.name}, {hours:g} h: {cpu / hours / 7.2:.2f} ms a block, {memory}")
            print(drift(*logs), flush=True)
