"""CPU time and memory of each command and of the Python interface, on short and long inputs.

python benchmarks/speed.py [--hours 10]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr

from casa.heads import default_head
from casa.launch.api import Listener
from casa.launch.commands.sim import BUILT_IN
from casa.launch.options import Options
from casa.launch.recordings import Recording
from casa.sim.scene import load_scene
from casa.sim.simulation import Simulation

CASA = Path(sys.executable).with_name("casa")
PARTY = load_scene(BUILT_IN / "party.toml")
SHORT, LONG = 5, 120


def party(sources: int, seconds: float) -> np.ndarray:
    """[samples, 2] with that many moving sources in a hall."""
    world = Simulation(PARTY.model_copy(update={"sources": PARTY.sources[:sources]}), default_head())
    return np.concatenate([arrival.block.samples.T for arrival in world.arrivals(seconds) if arrival.block])


def cost(*words: object, stdin: Path | None = None) -> tuple[float, float, float]:
    """CPU seconds, wall seconds and peak megabytes of one command."""
    started = time.perf_counter()
    with open(stdin or os.devnull, "rb") as source:
        process = subprocess.Popen([CASA, *map(str, words)], stdin=source, stdout=subprocess.DEVNULL)
        peak = 0.0
        # A child's own `ru_maxrss` starts at its parent's, so the peak is read while it runs.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), peak)
            time.sleep(0.01)
    if ended[1]:
        sys.exit(f"casa {words[0]} failed")
    return ended[2].ru_utime + ended[2].ru_stime, time.perf_counter() - started, peak


def commands(folder: Path) -> None:
    for seconds in (SHORT, LONG):
        ears = party(2, seconds)
        soundfile.write(folder / f"{seconds}.wav", ears, 16_000)
        soundfile.write(folder / f"{seconds}.flac", soxr.resample(ears, 16_000, 48_000), 48_000)
        np.int16(ears * 32_767).tofile(folder / f"{seconds}.raw")
    print("command, two sources | seconds for 5 s | CPU ms a further block | MB")
    for line in (
        "replay {}.wav --json",
        "replay {}.flac --json",
        "replay {}.wav --preset where --json",
        "replay {}.wav --out {}-run --streams {}-streams",
        "listen - --json",
        "extract {}.wav --label piano --out {}-piano.wav",
        "export {}-run --out {}.csv",
        "sim conversation --fast --json --duration SECONDS",
    ):
        runs = []
        for seconds in (SHORT, LONG):
            words = [
                word.replace("{}", str(folder / str(seconds))).replace("SECONDS", str(seconds)) for word in line.split()
            ]
            runs.append(cost(*words, stdin=folder / f"{seconds}.raw"))
        print(f"{line} | {runs[0][1]:.2f} | {(runs[1][0] - runs[0][0]) / (LONG - SHORT) * 500:.2f} | {runs[1][2]:.0f}")
    print(f"--help: {min(cost('--help')[1] for _ in range(3)):.2f} s")
    paced = [cost("sim", "--json", "--duration", seconds)[0] for seconds in (1, 21)]
    print(f"a paced session: {(paced[1] - paced[0]) / 20:.1%} of a core")


def stages(folder: Path) -> None:
    print("\nsources | ms a block: Listener.push in 10 ms chunks | by stage")
    for sources in range(5):
        ears, listener, started = party(sources, 60), Listener(), time.process_time()
        for chunk in np.split(ears, len(ears) // 160):
            listener.push(chunk)
        pushed, seconds = time.process_time() - started, Counter[str]()
        soundfile.write(folder / "stages.wav", ears, 16_000)
        recording = Recording(folder / "stages.wav", Options())
        for step in map(recording.session([]).step, recording.arrivals()):
            seconds.update(step.page.seconds if step.page else {})
        print(
            sources,
            f"{pushed / 0.12:.2f}",
            ", ".join(f"{name} {value / 0.12:.2f}" for name, value in seconds.most_common(6)),
            sep=" | ",
        )
    started = time.process_time()
    party(4, LONG)
    print(
        f"\nthe simulator, four moving sources in a room: {LONG / (time.process_time() - started):.0f} times real time"
    )


def long_run(folder: Path, hours: float) -> None:
    for share in (0.02, 1):
        simulated = cost("sim", "--fast", "--json", "--duration", hours * share * 3600, "--out", folder / str(share))
        replayed = cost("replay", folder / str(share), "--json")
        for name, (cpu, _, peak) in (("sim", simulated), ("replay", replayed)):
            print(f"{name}, {hours * share:g} h: {cpu / hours / share / 7.2:.2f} ms a block, {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, help="time a simulation this long, and its replay, and nothing else")
    with tempfile.TemporaryDirectory() as scratch:
        if hours := parser.parse_args().hours:
            long_run(Path(scratch), hours)
        else:
            commands(Path(scratch))
            stages(Path(scratch))
