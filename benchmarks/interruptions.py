"""A talker 10 dB below the robot's voice, in many places: `python benchmarks/interruptions.py SOUNDS SPATIAL [TRIALS
[SEED]]`.

It uses the `train` and `valid` talkers, heads and rooms, and casa assumes the default head for all of them.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import butter, fftconvolve, sosfilt

import casa
from casa.conventions import BLOCK, BLOCK_SECONDS, HOP, RATE, Array, angle_between, decibels, fold
from casa.heads import default_head, load_head
from casa.models.data.corpus import Corpus, Data
from casa.sim.noise import diffuse_noise
from casa.sim.rooms import InShoebox, Shoebox
from casa.spatial.sofa import read_sofa

PLACES = ("no room", "measured room", "simulated room", "simulated room")
TURNS = 3
TURN_SECONDS = 3.0
FIRST_TURN_SECONDS = 6.0
EVERY_SECONDS = 8.0
SAMPLES = round((FIRST_TURN_SECONDS + TURNS * EVERY_SECONDS) * RATE)
TALKER_DB = -34.0
ROBOT_DB = TALKER_DB + 10
FIRST_WORDS_SECONDS = 3.0
AFTERMATH_SECONDS = 1.5
NEAR_DEGREES = 10
PAUSE_DB = TALKER_DB - 15
"""A fainter block within a talker's turn is a pause."""
DIRECT_SAMPLES = 48
"""After a response's peak."""
SHARES = ("reported", "alone"), ("found", "turn"), ("found_in_silence", "turn"), ("found_sounding", "sounding")
"""The table's columns, as counts of blocks."""


@dataclass(frozen=True)
class Trial:
    """One recording, in its parts."""

    place: str
    turns: list[tuple[float, float]]
    """When each talker starts, and their azimuth."""
    others: Array
    """[2, SAMPLES]: the talkers and the background."""
    echo: Array
    """[2, SAMPLES]."""
    reference: Array


def block_powers(ears: Array) -> Array:
    """The mean square of each whole block of [2, n] samples."""
    return (ears[:, : ears.shape[1] // BLOCK * BLOCK].reshape(2, -1, BLOCK) ** 2).mean(axis=(0, 2))


def at_level(ears: Array, level_db: float) -> Array:
    """Scaled so that the blocks within 10 dB of the loudest have this level."""
    powers = block_powers(ears)
    return ears * 10 ** (level_db / 20) / np.sqrt(powers[powers > powers.max() / 10].mean())


def speech(corpus: Corpus, rng: np.random.Generator) -> Array:
    """A clip, from its first loud sample on."""
    clip = corpus.clip(corpus.pick(rng.choice(["female_speech", "male_speech"]), rng))
    return clip[np.argmax(np.abs(clip) > np.abs(clip).max() / 4) :]


def responses(place: str, corpus: Corpus, rng: np.random.Generator) -> list[tuple[float, Array]]:
    """The azimuth and the [2, taps] response of the loudspeaker, and of each talker."""
    if place == "measured room":
        rooms = [room for room in map(read_sofa, corpus.files("room")) if len(room.azimuths) > 1]
        room = rooms[rng.integers(len(rooms))]
        return [(room.azimuths[each], room.impulses[each]) for each in rng.integers(len(room.azimuths), size=1 + TURNS)]
    head = load_head(rng.choice(corpus.files("head")))
    azimuths = np.r_[rng.choice([0, 0, 180, rng.integers(360)]), rng.integers(360, size=TURNS)]
    if place == "no room":
        return [(azimuth, head.impulses[azimuth]) for azimuth in azimuths]
    size = rng.uniform([4, 4, 2.4], [10, 9, 3.5])
    box = Shoebox(size, size * rng.uniform(0.3, 0.7, 3), rng.uniform(0.3, 1.0), rng.uniform(0, 360))
    diffuse = diffuse_noise(head, RATE, rng)
    click = np.eye(1, RATE, dtype=np.float32)[0]
    still = np.zeros(RATE // HOP + 1)
    distance = rng.uniform(1, 2.5)
    path = partial(InShoebox, box, head, distance, diffuse, rng)
    return [(azimuth, path().render(click, still + azimuth, still)) for azimuth in azimuths]


def echo_of(reference: Array, response: Array, rng: np.random.Generator) -> Array:
    """Through a small loudspeaker: up to 250 ms late, distorted, without bass, and nearer than the talkers."""
    late = np.pad(reference, (rng.integers(RATE // 4), 0))[:SAMPLES]
    distorted = np.tanh(rng.uniform(0.3, 2) * late)
    sounded = sosfilt(butter(2, rng.uniform(100, 500), "highpass", fs=RATE, output="sos"), distorted)
    nearer = response.copy()
    nearer[:, np.abs(response).max(axis=0).argmax() + DIRECT_SAMPLES :] *= rng.uniform(0.1, 0.4)
    return at_level(fftconvolve(sounded[None], nearer, axes=1)[:, :SAMPLES], ROBOT_DB)


def trials(data: Data, count: int, rng: np.random.Generator) -> Iterator[Trial]:
    """The robot talks throughout. The background lies 20 to 45 dB below the talkers."""
    train, valid = data.corpus("train"), data.corpus("valid")
    corpus = Corpus(train.entries + valid.entries, train.spatial + valid.spatial)
    for index in range(count):
        place = PLACES[index % len(PLACES)]
        (_, loudspeaker), *talkers = responses(place, corpus, rng)
        reference = np.resize(np.concatenate([speech(corpus, rng) for _ in range(8)]), SAMPLES)
        reference /= np.abs(reference).max()
        background = diffuse_noise(default_head(), SAMPLES, rng, slope=rng.uniform(-4, 0))
        others = at_level(background, TALKER_DB - rng.uniform(20, 45))
        turns = []
        for turn, (azimuth, response) in enumerate(talkers):
            start = FIRST_TURN_SECONDS + turn * EVERY_SECONDS + rng.uniform(0, BLOCK_SECONDS)
            said = np.resize(speech(corpus, rng), round(TURN_SECONDS * RATE))
            image = at_level(fftconvolve(said[None], response, axes=1), TALKER_DB)
            others[:, round(start * RATE) :][:, : image.shape[1]] += image
            turns.append((start, float(azimuth)))
        echo = echo_of(reference, loudspeaker, rng)
        yield Trial(place, turns, others.astype(np.float32), echo.astype(np.float32), reference)


def hear(rows: Array, **options: object) -> list[casa.Scene]:
    """The scenes of [channels, SAMPLES]."""
    with casa.Listener(**options) as listener:
        return listener.push(rows.T)


def score(trial: Trial, scenes: list[casa.Scene]) -> Counter[str]:
    """The blocks within a talker's turn and those that place them; the robot's own and those that report anything."""
    tally: Counter[str] = Counter()
    levels_db = decibels(block_powers(trial.others))
    for scene in scenes[round(FIRST_WORDS_SECONDS / BLOCK_SECONDS) :]:
        heard = [fold(source.world_azimuth) for source in scene.sources if source.active]
        for start, azimuth in trial.turns:
            if start + BLOCK_SECONDS <= scene.start and scene.end <= start + TURN_SECONDS:
                found = any(angle_between(at, fold(azimuth)) <= NEAR_DEGREES for at in heard)
                tally.update(turn=1, found=int(found))
                if levels_db[round(scene.start / BLOCK_SECONDS)] > PAUSE_DB:
                    tally.update(sounding=1, found_sounding=int(found))
        if not any(-BLOCK_SECONDS < scene.start - start < TURN_SECONDS + AFTERMATH_SECONDS for start, _ in trial.turns):
            tally.update(alone=1, reported=int(bool(heard or scene.detected)))
    return tally


def main(sounds: str, spatial: str, count: str = "40", seed: str = "0") -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials(Data(Path(sounds), Path(spatial)), int(count), np.random.default_rng(int(seed))):
        tally = score(trial, hear(np.vstack([trial.others + trial.echo, trial.reference]), reference=2))
        tally["found_in_silence"] = score(trial, hear(trial.others, preset="where"))["found"]
        tallies[trial.place].update(tally)
        tallies["all"].update(tally)
    print("| Place | Itself reported | The talker found | The same, if the robot is silent | Outside pauses |")
    for place, tally in sorted(tallies.items()):
        print(f"| {place} |", " | ".join(f"{tally[part] / tally[whole]:.3f}" for part, whole in SHARES), "|")
    print(dict(tallies["all"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
