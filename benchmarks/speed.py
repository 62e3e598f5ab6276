"""CPU time and memory of each command and of the Python interface, on short and long inputs.

python benchmarks/speed.py
"""

import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr
from timing import Cost, cost, party

from casa import Listener
from casa.conventions import BLOCK_SECONDS, RATE
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording

SHORT = 5
LONG = 240
"""Seconds of audio. The difference between the two runs leaves out the start-up."""
TRIES = 3
"""Each figure is the best of so many: other work on the machine only ever adds time."""
GAMMATONE = "level_control", "hair_cells", "ratemap", "onsets", "spectral_features", "ams", "binaural"
LINES = (
    "replay IN.wav --json",
    "replay IN.flac --json",
    "replay IN.wav --preset where --json",
    "replay IN.wav --preset thesis --json",
    "replay IN.wav --out OUT-run --streams OUT-streams",
    "listen - --rate 16000 --json",
    "extract IN.wav --label piano --out OUT-piano.wav",
    "export OUT-run --out OUT.csv",
    "sim conversation --fast --json --duration SECONDS",
)


def commands(folder: Path) -> None:
    """Each of `LINES`, the help, and a paced session."""
    for seconds in (SHORT, LONG):
        ears = party(2, seconds)
        soundfile.write(folder / f"{seconds}.wav", ears, RATE)
        soundfile.write(folder / f"{seconds}.flac", soxr.resample(ears, RATE, 48_000), 48_000)
        np.int16(ears * 32_767).tofile(folder / f"{seconds}.raw")
    print("command, two sources | seconds for 5 s | CPU ms a further block | MB")
    for line in LINES:
        short, long = (_best(line, folder, seconds) for seconds in (SHORT, LONG))
        further = 1e3 * (long.cpu - short.cpu) / (LONG - SHORT) * BLOCK_SECONDS
        print(f"{line} | {short.wall:.2f} | {further:.2f} | {max(long.megabytes):.0f}", flush=True)
    print(f"--help: {min(cost('--help').wall for _ in range(TRIES)):.2f} s")
    paced = [cost("sim", "--json", "--duration", seconds).cpu for seconds in (1, 21)]
    print(f"a paced session: {(paced[1] - paced[0]) / 20:.1%} of a core")


def _best(line: str, folder: Path, seconds: int) -> Cost:
    def once(attempt: int) -> Cost:
        places = {"IN": folder / str(seconds), "OUT": folder / f"{seconds}-{attempt}", "SECONDS": seconds}
        words = [re.sub("^(IN|OUT|SECONDS)", lambda found: str(places[found[0]]), word) for word in line.split()]
        return cost(*words, stdin=folder / f"{seconds}.raw")

    return min(map(once, range(TRIES)))


def _by_stage(path: Path, preset: str) -> Counter[str]:
    """The median milliseconds of each stage."""
    recording = Recording(path, Options(preset=preset))
    pages = [step.page.seconds for step in map(recording.session([]).step, recording.arrivals()) if step.page]
    return Counter({name: 1e3 * float(np.median([page.get(name, 0) for page in pages])) for name in pages[0]})


def _pushing(ears: np.ndarray) -> float:
    """The CPU milliseconds a block, when the samples come in chunks of 10 ms."""
    listener = Listener()
    started = time.process_time()
    blocks = sum(len(listener.push(chunk)) for chunk in np.split(ears, len(ears) // (RATE // 100)))
    return 1e3 * (time.process_time() - started) / blocks


def stages(folder: Path) -> None:
    """The Python interface, the single stages and the simulator."""
    print("\nsources | ms a block: Listener.push in 10 ms chunks | by stage")
    for sources in range(5):
        ears = party(sources, 60)
        soundfile.write(folder / "stages.wav", ears, RATE)
        costliest = ", ".join(
            f"{name} {ms:.2f}" for name, ms in _by_stage(folder / "stages.wav", "default").most_common(6)
        )
        print(f"{sources} | {min(_pushing(ears) for _ in range(TRIES)):.2f} | {costliest}")
    thesis = _by_stage(folder / "stages.wav", "thesis")
    print("\nthe thesis preset, four sources:", ", ".join(f"{name} {ms:.2f}" for name, ms in thesis.most_common()))
    print(f"its gammatone front end, all representations: {sum(thesis[name] for name in GAMMATONE):.2f} ms")
    started = time.process_time()
    party(4, LONG)
    print(f"the simulator, four moving sources in a room: {LONG / (time.process_time() - started):.0f} times real time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch))
        stages(Path(scratch))
