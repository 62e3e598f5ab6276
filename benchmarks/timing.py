"""What the benchmarks share: scenes to time, and the cost of a command."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from casa.heads import default_head
from casa.launch.cli.sim import BUILT_IN
from casa.sim.scene import load_scene
from casa.sim.simulation import Simulation

CASA = Path(sys.executable).with_name("casa")
PARTY = load_scene(BUILT_IN / "party.toml")
SAMPLING_SECONDS = 0.02


class Cost(NamedTuple):
    """What one command took, in seconds of CPU time and of the clock."""

    cpu: float
    wall: float
    megabytes: list[float]
    """Its resident memory, every `SAMPLING_SECONDS`."""


def party(sources: int, seconds: float) -> np.ndarray:
    """[samples, 2] with that many moving sources in a hall."""
    world = Simulation(PARTY.model_copy(update={"sources": PARTY.sources[:sources]}), default_head())
    return np.concatenate([arrival.block.samples.T for arrival in world.arrivals(seconds) if arrival.block])


def cost(*words: object, stdin: Path | None = None, stdout: Path | None = None) -> Cost:
    """Run `casa` with these words, and watch it."""
    started = time.perf_counter()
    megabytes = []
    sampled = 0.0
    before = os.times().children_user + os.times().children_system
    with open(stdin or os.devnull, "rb") as source, open(stdout or os.devnull, "wb") as sink:
        process = subprocess.Popen([CASA, *map(str, words)], stdin=source, stdout=sink)
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.Error):
                megabytes.append(watched.memory_info().rss / 2**20)
                sampled = sum(watched.cpu_times()[:2])  # Windows does not account for children that have ended
            time.sleep(SAMPLING_SECONDS)
    if process.returncode:
        sys.exit(f"casa {words[0]} failed")
    accounted = os.times().children_user + os.times().children_system - before
    return Cost(max(accounted, sampled), time.perf_counter() - started, megabytes)
