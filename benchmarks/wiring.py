"""False alarms and detections of the wiring check: `python benchmarks/wiring.py SOUNDS SPATIAL [TRIALS [SEED]]`.

It uses the `train` and `valid` sounds, heads and rooms, and runs the check alone.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve, square

from casa.audio.stft import Stft
from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES, HOP, RATE, Array
from casa.heads import Head, bare_pair, default_head, load_head
from casa.knowledge_sources.front_end.bands import band_covariance
from casa.knowledge_sources.front_end.wiring import WiringMonitor
from casa.models.data.corpus import Corpus, Data
from casa.sim.noise import body_noise, diffuse_noise
from casa.sim.rooms import InShoebox, Shoebox
from casa.spatial.sofa import read_sofa

SAMPLES = 6 * RATE
SPACINGS = (0.03, 0.0457, 0.06, 0.08, 0.12, 0.15, 0.2, 0.3)
EARLY_SECONDS = 1.0


@dataclass(frozen=True)
class Recording:
    place: str
    head: Head
    """What a user who read the manual would tell casa."""
    sounds: tuple[str, ...]
    ears: Array
    """[2, SAMPLES], with an RMS of about 1 for each sound."""


def dry_sound(corpus: Corpus, rng: np.random.Generator) -> tuple[str, Array]:
    """A tone, a smoke alarm, a talker or any other clip, repeated to fill the trial."""
    seconds = np.arange(SAMPLES) / RATE
    kind = rng.choice(["tone", "smoke alarm", "speech", "other"], p=[0.1, 0.07, 0.25, 0.58])
    if kind == "tone":
        sound = np.sin(2 * np.pi * 50 * 140 ** rng.random() * seconds)
        sound *= seconds % rng.choice([0.6, 99]) < rng.choice([0.3, 99])
    elif kind == "smoke alarm":
        carriers = square(2 * np.pi * 520 * seconds), np.sin(2 * np.pi * rng.uniform(2900, 3400) * seconds)
        sound = carriers[rng.integers(2)] * (seconds % 1 < 0.5) * (seconds % 4 < 3)
    else:
        labels = ["female_speech", "male_speech"] if kind == "speech" else [*corpus.by_label, *["general"] * 8]
        sound = np.resize(corpus.clip(corpus.pick(rng.choice(labels), rng)), SAMPLES)
    return str(kind), (sound / sound.std()).astype(np.float32)


def in_simulated_room(head: Head, sounds: list[Array], azimuths: Array, rng: np.random.Generator) -> Array:
    """The sounds in one shoebox room, at times with diffuse noise."""
    size = rng.uniform([3, 3, 2.4], [8, 7, 3.2])
    room = Shoebox(size, size * rng.uniform(0.25, 0.75, 3), rng.uniform(0.15, 0.8), rng.uniform(0, 360))
    diffuse = diffuse_noise(head, SAMPLES, rng)
    ears = np.zeros((2, SAMPLES))
    for sound, azimuth in zip(sounds, azimuths, strict=True):
        path = InShoebox(room, head, rng.uniform(0.7, 3), diffuse, rng)
        ears += path.render(sound, np.full(SAMPLES // HOP + 1, azimuth), np.zeros(SAMPLES // HOP + 1))
    return ears + rng.choice([0, 0.03, 0.3]) * diffuse_noise(head, SAMPLES, rng, slope=rng.uniform(-6, 0))


def recordings(data: Data, count: int, rng: np.random.Generator) -> Iterator[Recording]:
    """Healthy recordings. They take the places in turn, and in each place its heads, rooms or spacings."""
    train, valid = data.corpus("train"), data.corpus("valid")
    corpus = Corpus(train.entries + valid.entries, valid.spatial + train.spatial)
    heads, rooms = corpus.files("head"), corpus.files("room")
    for index in range(count):
        turn, place = divmod(index, 4)
        dry = [dry_sound(corpus, rng) for _ in range(rng.choice(5, p=[0.04, 0.5, 0.26, 0.1, 0.1]))]
        kinds, sounds = tuple(kind for kind, _ in dry), [sound for _, sound in dry]
        azimuths = rng.integers(360, size=len(dry)) * (rng.random(len(dry)) > 0.1)
        ears = np.zeros((2, SAMPLES))
        if place == 0:
            impulses = load_head(heads[turn % len(heads)]).impulses[azimuths]
            for sound, impulse in zip(sounds, impulses, strict=True):
                ears += fftconvolve(sound[None], impulse, axes=1)[:, :SAMPLES]
            yield Recording("head, no room", default_head(), kinds, ears)
        elif place == 1:
            impulses = read_sofa(rooms[turn % len(rooms)]).impulses
            for sound in sounds:
                ears += fftconvolve(sound[None], rng.choice(impulses), axes=1)[:, :SAMPLES]
            yield Recording("head, measured room", default_head(), kinds, ears)
        elif place == 2:
            ears = in_simulated_room(load_head(heads[turn % len(heads)]), sounds, azimuths, rng)
            yield Recording("head, simulated room", default_head(), kinds, ears)
        else:
            pair = bare_pair(SPACINGS[turn % len(SPACINGS)])
            yield Recording("bare pair", pair, kinds, in_simulated_room(pair, sounds, azimuths, rng))


def through_microphones(ears: Array, rng: np.random.Generator) -> Array:
    """With hiss 15 to 70 dB below the sounds, at times a fan 5 to 30 dB below, and gains up to 6 dB apart."""
    noise = rng.standard_normal(ears.shape, np.float32) * 10 ** (-rng.uniform(15, 70) / 20)
    if rng.random() < 0.25:
        noise += body_noise(SAMPLES, rng.uniform(50, 200), rng) * 10 ** (-rng.uniform(5, 30) / 20)
    gains = 10 ** (rng.uniform(-3, 3, (2, 1)) / 20)
    return (0.03 * gains * (ears + noise)).astype(np.float32)


def with_dead_microphone(samples: Array, crackles: bool, rng: np.random.Generator) -> Array:
    """One channel holds hiss 15 to 50 dB below the sounds, and if it `crackles`, 8 loud clicks a second."""
    noise = rng.standard_normal(SAMPLES) * 10 ** (-rng.uniform(15, 50) / 20)
    if crackles:
        noise += 10 * rng.standard_normal(SAMPLES) * (rng.random(SAMPLES) < 8 / RATE)
    broken = samples.copy()
    broken[rng.integers(2)] = 0.03 * noise
    return broken


def trials(recording: Recording, rng: np.random.Generator) -> Iterator[tuple[str, Head, Array]]:
    """The recording as it is and with each fault: a name, the head that casa is told of, and the covariance."""

    def covariance(samples: Array) -> Array:
        return band_covariance(Stft().process(samples))

    samples = through_microphones(recording.ears, rng)
    healthy = covariance(samples)
    yield f"healthy: {recording.place}", recording.head, healthy
    if not recording.sounds:
        return
    yield "inverted", recording.head, healthy * np.array([1, 1, -1, -1], np.float32)[:, None]
    crackles = rng.random() < 0.5
    name = "dead, crackling" if crackles else "dead, hissing"
    yield name, recording.head, covariance(with_dead_microphone(samples, crackles, rng))
    if recording.head.casts_a_shadow:
        yield "head taken for a pair", bare_pair(0.15), healthy
    else:
        yield "pair taken for a head", default_head(), healthy


def verdicts(monitor: WiringMonitor, covariance: Array) -> list[tuple[bool, bool]]:
    """For each block, whether it loses its directions, and whether a warning holds."""
    blocks = np.split(covariance, len(covariance) // FRAMES)
    return [(monitor.process(block) is not None, monitor.warning is not None) for block in blocks]


def main(sounds: str, spatial: str, count: str = "1000", seed: str = "0") -> None:
    rng = np.random.default_rng(int(seed))
    flagged = defaultdict(list)
    seconds = []
    long_runs: dict[str, WiringMonitor] = {}
    for recording in recordings(Data(Path(sounds), Path(spatial)), int(count), rng):
        for name, head, covariance in trials(recording, rng):
            monitor = WiringMonitor(head)
            started = time.process_time()
            faults = verdicts(monitor, covariance)
            seconds.append((time.process_time() - started) / (SAMPLES // BLOCK))
            flagged[name].append(faults)
            if name.startswith("healthy"):
                flagged["healthy: each place as one long run"].append(
                    verdicts(long_runs.setdefault(name, WiringMonitor(head)), covariance)
                )
            elif "speech" in recording.sounds:
                flagged[f"{name}, with a talker"].append(faults)
    print(f"| Input | Trials | Named within {EARLY_SECONDS:g} s | Named at all | Directions withheld |")
    for name, rows in sorted(flagged.items()):
        withheld, warned = np.array(rows).transpose(2, 0, 1)
        named = withheld | warned
        early = named[:, : round(EARLY_SECONDS / BLOCK_SECONDS)].any(axis=1).mean()
        ever_named, ever_withheld = named.any(axis=1).mean(), withheld.any(axis=1).mean()
        print(f"| {name} | {len(rows)} | {early:.3f} | {ever_named:.3f} | {ever_withheld:.3f} |")
    print(f"{1e3 * np.median(seconds):.3f} ms of CPU a block")


if __name__ == "__main__":
    main(*sys.argv[1:])
