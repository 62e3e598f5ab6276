"""Writes each utterance to a file of its own, for a speech recogniser."""

import io
import itertools
import json
from pathlib import Path

import soundfile

from casa.conventions import RATE
from casa.engine.session import Sink, Step
from casa.records import Utterance
from casa.storage.outputs import NewFiles

INDEX = "utterances.jsonl"


class UtteranceWriter(Sink):
    """A clip gets its name when it is whole, and then its line in the index, so another program can follow either."""

    asks_for = (Utterance,)

    def __init__(self, folder: Path, new_files: NewFiles) -> None:
        self._folder = folder
        self._new_files = new_files
        self._index = new_files.create(folder / INDEX)
        self._numbers = itertools.count(1)

    def write(self, step: Step) -> None:
        for record in step.records:
            if isinstance(record, Utterance):
                self._store(record)

    def close(self) -> None:
        self._index.close()

    def _store(self, utterance: Utterance) -> None:
        talker = "unplaced" if utterance.source is None else f"source{utterance.source}"
        path = self._folder / f"{next(self._numbers):05}_{talker}.wav"
        partial = path.with_suffix(".partial")
        with self._new_files.create(partial) as file:
            file.write(_as_wav(utterance))
        self._new_files.rename(partial, path)
        line = {"file": path.name} | utterance.model_dump(mode="json")
        self._index.write(f"{json.dumps(line)}\n".encode())
        self._index.flush()


def _as_wav(utterance: Utterance) -> bytes:
    """In 16 bits, which every recogniser reads. A clip that would pass full scale is made softer."""
    samples = utterance.samples
    wav = io.BytesIO()
    soundfile.write(wav, samples / abs(samples).max(initial=1), RATE, "PCM_16", format="WAV")
    return wav.getvalue()
