"""The commands of the lab on synthesised sounds, and what a second core gains.

python benchmarks/lab.py
"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from timing import cost, party

from casa.conventions import RATE
from casa.sim.synthesis import synthesise


def scaling(folder: Path, files: int, seconds: int) -> None:
    """How much faster two workers replay a folder than one, each at its best of three runs."""
    recordings = folder / f"{files}x{seconds}"
    recordings.mkdir()
    ears = party(2, 30)
    for index in range(files):
        shifted = np.roll(ears, 999 * index, axis=0)  # so that no two files are alike
        soundfile.write(recordings / f"{index}.wav", np.resize(shifted, (seconds * RATE, 2)), RATE)
    runs = [[cost("replay", recordings, "--json", "--workers", count).wall for count in (1, 2)] for _ in range(3)]
    one, two = np.min(runs, axis=0)
    print(f"replay of {files} files of {seconds} s: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f} times")


def lab(folder: Path) -> None:
    """The times of `train`, `evaluate` and `add-class`."""
    for label in ("alarm", "engine", "knock"):
        (folder / "sounds" / label).mkdir(parents=True)
        for index in range(10):
            clip = synthesise(label, np.random.default_rng(index))
            soundfile.write(folder / "sounds" / label / f"{index}.wav", clip, RATE)
    sounds = "--sounds", folder / "sounds"
    short, long = (
        cost("train", "detector_plain", *sounds, "--steps", steps, "--out", folder / str(steps)) for steps in (1, 51)
    )
    print(f"train detector_plain: {short.wall:.0f} s for one step, {(long.wall - short.wall) / 50:.2f} s for each more")
    first, again = (cost("evaluate", "live", *sounds, "--repeats", 1, "--out", folder / "live") for _ in range(2))
    print(f"evaluate live, 72 trials of a minute: {first.wall:.0f} s, and {again.wall:.1f} s for a rerun")
    print(f"add-class: {cost('add-class', 'rap', folder / 'sounds' / 'knock', '--out', folder / 'rap').wall:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        scaling(Path(scratch), 60, 5)
        scaling(Path(scratch), 20, 300)
        lab(Path(scratch))
