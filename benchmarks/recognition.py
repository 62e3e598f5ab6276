"""Word errors of a speech recogniser on casa's utterances, and on the mixture.

    python benchmarks/recognition.py --sounds SOUNDS --spatial SPATIAL --split test

It needs the packages transformers, torch and jiwer, and a corpus with LibriSpeech clips and vacuum cleaners.
"""

import argparse
import hashlib
import shelve
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jiwer
import numpy as np
from scipy.signal import fftconvolve
from transformers import AutoModelForSpeechSeq2Seq, AutoProcessor

import casa
from casa.conventions import RATE, Array, fold
from casa.models.data.corpus import Corpus, Data
from casa.sim.library import sounding_power
from casa.spatial.sofa import Responses

CONDITIONS = ("one talker", "two talkers", "beside a vacuum cleaner")
SCENE_SECONDS = 28
"""Whisper hears 30 s at once and takes as long for less, so a talker says as many clips as fit."""
PAUSE_SECONDS = (1.5, 2.5)
LEVEL = 0.02
NOISE_DB = -35
APART_DEGREES = 30
NEAR_DEGREES = 20
"""An utterance counts for a talker if its lateral angle is this near to hers."""
MOST_TOKENS = 120
"""Enough for 28 s of fast speech. It bounds what one of Whisper's endless repetitions can cost."""
BATCH = 24


@dataclass
class Trial:
    """One talker in one scene."""

    dry: Array
    ears: Array
    """[2, samples] of the whole scene."""
    azimuth: float


class Recogniser:
    """Whisper, with greedy decoding. Transcripts are kept in `cache` by the content of their sound."""

    def __init__(self, model: str, cache: Path) -> None:
        self._name = model
        self._cache = cache

    def transcribe(self, clips: list[Array]) -> list[str]:
        """One normalised text for each clip of up to 30 s."""
        keys = [hashlib.sha256(self._name.encode() + clip.tobytes()).hexdigest() for clip in clips]
        with shelve.open(self._cache) as known:
            new = list({key: clip for key, clip in zip(keys, clips, strict=True) if key not in known}.items())
            for start in range(0, len(new), BATCH):
                batch = dict(new[start : start + BATCH])
                known.update(zip(batch, self._texts(list(batch.values())), strict=True))
            return [known[key] for key in keys]

    @cached_property
    def _whisper(self) -> tuple[Any, Any]:
        model = AutoModelForSpeechSeq2Seq.from_pretrained(self._name)
        return AutoProcessor.from_pretrained(self._name), model

    def _texts(self, clips: list[Array]) -> list[str]:
        processor, model = self._whisper
        features = processor(clips, sampling_rate=RATE, return_tensors="pt").input_features
        tokens = model.generate(features, language="en", max_new_tokens=MOST_TOKENS)
        return [
            processor.tokenizer.normalize(text) for text in processor.batch_decode(tokens, skip_special_tokens=True)
        ]


def speeches(corpus: Corpus, words_about: int, rng: np.random.Generator) -> list[Array]:
    """Dry signals of `SCENE_SECONDS`, each of a few sentences with pauses between them."""
    entries = [entry for entry in corpus.entries if entry.path.name.startswith("libri")]
    clips = [corpus.clip(entries[index]) for index in rng.permutation(len(entries))]
    found = []
    while clips and len(found) * SCENE_SECONDS * 2 < words_about:
        speech = np.zeros(SCENE_SECONDS * RATE, np.float32)
        start = int(rng.uniform(0.5, 1.5) * RATE)
        while clips and start + len(clips[-1]) < len(speech) - RATE // 2:
            clip = clips.pop()
            speech[start : start + len(clip)] = clip / np.sqrt(sounding_power(clip[None]))
            start += len(clip) + int(rng.uniform(*PAUSE_SECONDS) * RATE)
        found.append(speech)
    return found


def trials(
    condition: str, talkers: list[Array], corpus: Corpus, rooms: list[Responses], rng: np.random.Generator
) -> Iterator[Trial]:
    """Each talker once, in the rooms by turns. All sources are equally loud, and the head is still."""
    vacuums = [entry for entry in corpus.entries if entry.subtype == "vacuum_cleaner"]
    at_once = 2 if condition == "two talkers" else 1
    for number, first in enumerate(range(0, len(talkers) - at_once + 1, at_once)):
        room = rooms[number % len(rooms)]
        sounds = talkers[first : first + at_once]
        if "vacuum" in condition:
            sounds = [*sounds, np.resize(corpus.clip(vacuums[number % len(vacuums)]), len(sounds[0]))]
        places = _places(room, len(sounds), rng)
        ears = 10 ** (NOISE_DB / 20) * rng.standard_normal((2, len(sounds[0])))
        for sound, place in zip(sounds, places, strict=True):
            image = fftconvolve(sound[None], room.impulses[place], axes=1)[:, : len(sound)]
            ears += image / np.sqrt(sounding_power(image))
        for sound, place in zip(sounds[:at_once], places, strict=False):
            yield Trial(sound, (LEVEL * ears).astype(np.float32), room.azimuths[place])


def _places(room: Responses, count: int, rng: np.random.Generator) -> Array:
    while True:
        places = rng.choice(len(room.azimuths), count, replace=False)
        if (np.diff(np.sort(fold(room.azimuths[places]))) >= APART_DEGREES).all():
            return places


def utterances_in(ears: Array) -> list[casa.Utterance]:
    """What the default preset gives, with a head that it does not know."""
    records: list[casa.Record] = []
    with casa.Listener(on_record=records.append, audio=True, strategy="still") as listener:
        listener.push(ears.T)
    return [record for record in records if isinstance(record, casa.Utterance)]


def said_by(trial: Trial, utterances: list[casa.Utterance]) -> Array:
    """The utterances from the talker's direction, or from none, one after the other."""
    hers = [
        each.samples
        for each in sorted(utterances, key=lambda each: each.start)
        if each.azimuth is None or abs(fold(each.azimuth) - fold(trial.azimuth)) <= NEAR_DEGREES
    ]
    return np.concatenate([np.zeros(1, np.float32), *hers])


def word_errors(references: list[str], texts: list[str]) -> Array:
    """[trials] substitutions, deletions and insertions."""
    outputs = map(jiwer.process_words, references, texts, strict=True)
    return np.array([each.substitutions + each.deletions + each.insertions for each in outputs])


def interval(errors: Array, words: Array) -> str:
    """The 95 % interval of a rate in percent, from drawing the trials again."""
    drawn = np.random.default_rng(0).integers(len(words), size=(2000, len(words)))
    low, high = np.percentile(100 * errors[drawn].sum(axis=1) / words[drawn].sum(axis=1), [2.5, 97.5])
    return f"{low:+.0f} to {high:+.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sounds", type=Path, required=True)
    parser.add_argument("--spatial", type=Path, required=True)
    parser.add_argument("--split", default="valid")
    parser.add_argument("--words", type=int, default=1100, help="about how many in each condition")
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--cache", type=Path, help="a file that keeps the transcripts for the next run")
    arguments = parser.parse_args()
    corpus = Data(arguments.sounds, arguments.spatial).corpus(arguments.split)
    rooms = [room for room in corpus.rooms if len(room.azimuths) > 10]
    rng = np.random.default_rng(0)
    talkers = speeches(corpus, arguments.words, rng)
    print("| Condition | Words | Mixture | Utterances | Difference |")
    print("| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        recogniser = Recogniser(arguments.model, arguments.cache or Path(scratch, "transcripts"))
        for condition in CONDITIONS:
            print(_row(condition, list(trials(condition, talkers, corpus, rooms, rng)), recogniser), flush=True)


def _row(condition: str, some: list[Trial], recogniser: Recogniser) -> str:
    references = recogniser.transcribe([trial.dry for trial in some])
    words = np.array([len(text.split()) for text in references])
    mixed = [trial.ears.mean(axis=0) for trial in some]
    ours = [said_by(trial, utterances_in(trial.ears)) for trial in some]
    errors = [word_errors(references, recogniser.transcribe(clips)) for clips in (mixed, ours)]
    rates = " | ".join(f"{100 * each.sum() / words.sum():.1f} %" for each in errors)
    return f"| {condition} | {words.sum()} | {rates} | {interval(errors[1] - errors[0], words)} |"


if __name__ == "__main__":
    main()
