"""Writes each source's separated sound to a file of its own."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile

from casa.conventions import BLOCK, BLOCK_SECONDS, HOP, RATE, Array
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.hypotheses import StreamAudio
from casa.records import Scene

WAV_BLOCKS = 64_000
"""About nine hours, which is what fits into the 4 GB of a WAV file."""


class WavWriter:
    """A new two-ear WAV for sound that lags its blocks by a hop; the file starts with `first_block`."""

    def __init__(self, path: Path, first_block: int = 0, blocks: int = 0) -> None:
        """With the number of `blocks` to come, a file that would pass 4 GB is made an RF64."""
        self.path, self._position = path, first_block * BLOCK
        try:
            kind = "RF64" if blocks > WAV_BLOCKS else "WAV"
            self._file = soundfile.SoundFile(path, "x", RATE, 2, "FLOAT", format=kind)
        except FileExistsError as error:
            raise CasaError(f"{path}: exists already, and is never overwritten") from error
        except soundfile.SoundFileError as error:
            raise CasaError(f"{path}: cannot be written; is its folder there?") from error

    def write(self, block: int, samples: Array) -> None:
        """Place [2, n] samples that came with that block; silence fills what was left out."""
        start = block * BLOCK - HOP
        try:
            for missing in range(start - self._position, 0, -BLOCK):
                self._file.write(np.zeros((min(missing, BLOCK), 2), np.float32))
            self._file.write(samples[:, max(0, self._position - start) :].T)
        except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
            raise CasaError(f"{self.path}: cannot be written; is the disk full?") from error
        self._position = start + samples.shape[1]

    def close(self) -> None:
        self._file.close()


def file_name(text: str) -> str:
    """A class's name made safe as part of a file's."""
    return re.sub(r"[^\w-]", "_", text)


@dataclass
class _Stream:
    writer: WavWriter
    start: float
    labels: Counter[str] = field(default_factory=Counter)


class StreamWriter(Sink):
    """Files are named `<id>_<class>_<start>s.wav` once their source has ended and its class is known."""

    asks_for = (StreamAudio,)

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._streams = folder, dict[int, _Stream]()

    def write(self, step: Step) -> None:
        audio, scene = (step.page.get(StreamAudio), step.page.get(Scene)) if step.page else (None, None)
        if not audio or not scene:
            return
        for each, samples in zip(audio.ids.tolist(), audio.samples, strict=True):
            if each in self._streams and scene.start - self._streams[each].start >= WAV_BLOCKS * BLOCK_SECONDS:
                self._end(each)
            if each not in self._streams:
                self._streams[each] = _Stream(WavWriter(self._folder / f"{each:03}.wav", scene.block), scene.start)
            self._streams[each].writer.write(scene.block, samples)
        for source in scene.sources:
            if source.active and source.label and source.id in self._streams:
                self._streams[source.id].labels[source.label] += 1
        for each in self._streams.keys() - {source.id for source in scene.sources}:
            self._end(each)

    def close(self) -> None:
        for each in list(self._streams):
            self._end(each)

    def _end(self, source: int) -> None:
        stream = self._streams.pop(source)
        stream.writer.close()
        label = file_name(stream.labels.most_common(1)[0][0]) if stream.labels else "unknown"
        stream.writer.path.rename(self._folder / f"{source:03}_{label}_{stream.start:.1f}s.wav")
