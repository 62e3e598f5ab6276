"""Memory and open files of `casa listen --rotate`, fed through a pipe faster than real time.

    python benchmarks/service.py HOURS [--thin] [OPTIONS OF CASA LISTEN]

Input, clock, scenes, log, bus and rotation handle every block. With `--thin`, the fast lane is off and the other stages
hear one block in 40. That makes a day affordable, but a leak of theirs then grows that much more slowly.
"""

import argparse
import subprocess
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from timing import CASA

from casa.conventions import BLOCK_SECONDS, RATE
from casa.heads import default_head
from casa.launch.cli.sim import BUILT_IN
from casa.sim.scene import load_scene
from casa.sim.simulation import Simulation
from casa.storage.sessions import StoredSession

ROTATE_SECONDS = 60
KEEP = 24
PARTS = 8
"""The run is reported in so many parts."""
BUS_PORT = 15_750
THIN_PRESET = """
extends = "default"

[sources]
reflex = { enabled = false }
orienting = { enabled = false }
spectra = { interval = 20 }
"""


def emergency() -> list[bytes]:
    """The blocks of that scene, in which sources come and go, as raw samples."""
    world = Simulation(load_scene(BUILT_IN / "emergency.toml"), default_head())
    return [arrival.block.samples.T.astype("<f4").tobytes() for arrival in world.arrivals() if arrival.block]


def measure(hours: float, options: list[str], folder: Path) -> None:
    """Run the service in the folder, and print a line for each part."""
    words = ["listen", "-", "--rate", RATE, "--format", "FLOAT_LE", "--json", "--publish", "--bus-port", BUS_PORT]
    words += ["--out", "log", "--rotate", ROTATE_SECONDS, "--keep", KEEP, *options]
    command = [CASA, *map(str, words)]
    blocks = cycle(emergency())
    minutes = round(hours * 60 / PARTS)
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as service:
        watched = psutil.Process(service.pid)
        cpu_before = 0.0
        for part in range(1, PARTS + 1):
            samples = []
            for _ in range(minutes):
                service.stdin.writelines(islice(blocks, round(60 / BLOCK_SECONDS)))
                samples.append((watched.memory_info().rss / 2**20, watched.num_fds(), watched.num_threads()))
            megabytes, files, threads = np.max(samples, axis=0)
            cpu = sum(watched.cpu_times()[:2])
            milliseconds = 1e3 * (cpu - cpu_before) / (minutes * 60 / BLOCK_SECONDS)
            cpu_before = cpu
            most = f"{megabytes:.1f} MB, {files:.0f} open files, {threads:.0f} threads"
            print(f"to {part * minutes / 60:g} h: at most {most}; {milliseconds:.2f} ms a block", flush=True)
    kept = sorted((folder / "log").glob("0*"))
    last = StoredSession(kept[-1])
    heard = last.description.start + max(scene.end for scene in last.scenes())
    print(f"{heard / 3600:g} h heard, {len(kept)} folders kept, the last is {kept[-1].name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hours", type=float)
    parser.add_argument("--thin", action="store_true")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.thin:
            Path(scratch, "thin.toml").write_text(THIN_PRESET)
            options += ["--preset", "thin.toml"]
        measure(arguments.hours, options, Path(scratch))
