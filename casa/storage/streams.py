"""Writes each source's separated sound to a file of its own."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile

from casa.conventions import BLOCK, BLOCK_SECONDS, HOP, RATE, Array
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.hypotheses import StreamAudio
from casa.records import Scene, Source
from casa.storage.outputs import NewFiles

LONGEST_WAV_SECONDS = 32_000
"""About nine hours, which is what fits into the 4 GB of a WAV file."""
STREAM_NAME = re.compile(r"\d{3,}(_[\w-]+_\d+\.\ds\.wav|\.partial)")
"""Matches the names that `StreamWriter` gives."""


class WavWriter:
    """A new two-ear WAV for sound that lags its blocks by a hop; the file starts with `first_block`."""

    def __init__(self, path: Path, first_block: int = 0, blocks: int = 0, new_files: NewFiles | None = None) -> None:
        """With the number of `blocks` to come, a file that would pass 4 GB is made an RF64."""
        self.path = path
        self._position = first_block * BLOCK
        kind = "RF64" if blocks * BLOCK_SECONDS > LONGEST_WAV_SECONDS else "WAV"
        # Python opens the file, because soundfile cannot take a name that is not UTF-8.
        self._file = (new_files or NewFiles()).create(path)
        with self._naming_the_failure():
            self._sound = soundfile.SoundFile(self._file.fileno(), "w", RATE, 2, "FLOAT", format=kind, closefd=False)

    def write(self, block: int, samples: Array) -> None:
        """Place [2, n] samples that came with that block; silence fills what was left out."""
        self.write_at(block * BLOCK - HOP, samples)

    def write_at(self, start: int, samples: Array) -> None:
        """The same for sound that does not lag, from the sample `start` of the input on."""
        with self._naming_the_failure():
            for missing in range(start - self._position, 0, -BLOCK):
                self._sound.write(np.zeros((min(missing, BLOCK), 2), np.float32))
            self._sound.write(samples[:, max(0, self._position - start) :].T)
        self._position = start + samples.shape[1]

    def close(self) -> None:
        """Complete the header."""
        with self._file:
            self._sound.close()

    @contextmanager
    def _naming_the_failure(self) -> Iterator[None]:
        try:
            yield
        except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
            raise CasaError(f"{self.path}: cannot be written; is the disk full?") from error


def file_name(text: str) -> str:
    """A class's name made safe as part of a file's."""
    return re.sub(r"[^\w-]", "_", text)


@dataclass
class _Stream:
    writer: WavWriter
    start: float
    labels: Counter[str] = field(default_factory=Counter)
    tags: Counter[str] = field(default_factory=Counter)

    def count_names(self, source: Source) -> None:
        if source.label:
            self.labels[source.label] += 1
        if source.tag:
            self.tags[source.tag] += 1

    @property
    def name(self) -> str:
        """The commonest label, or without any the commonest tag."""
        counts = self.labels or self.tags
        return max(counts, key=counts.__getitem__, default="unknown")


class StreamWriter(Sink):
    """A file is `<id>.partial` while it grows, and `<id>_<name>_<start>s.wav` once its source has ended."""

    asks_for = (StreamAudio,)

    def __init__(self, folder: Path, new_files: NewFiles | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._new_files = new_files or NewFiles()
        self._streams: dict[int, _Stream] = {}

    def write(self, step: Step) -> None:
        if not step.page or not step.page.has([StreamAudio, Scene]):
            return
        audio = step.page[StreamAudio]
        scene = step.page[Scene]
        for source_id, samples in zip(audio.ids.tolist(), audio.samples, strict=True):
            self._extend(source_id, scene, samples)
        for source in scene.sources:
            if source.active and source.id in self._streams:
                self._streams[source.id].count_names(source)
        for source_id in self._streams.keys() - {source.id for source in scene.sources}:
            self._end(source_id)

    def close(self) -> None:
        with ExitStack() as ending:
            for source_id in self._streams:
                ending.callback(self._end, source_id)

    def _extend(self, source_id: int, scene: Scene, samples: Array) -> None:
        if source_id in self._streams and scene.start - self._streams[source_id].start >= LONGEST_WAV_SECONDS:
            self._end(source_id)
        if source_id not in self._streams:
            writer = WavWriter(self._folder / f"{source_id:03}.partial", scene.block, new_files=self._new_files)
            self._streams[source_id] = _Stream(writer, scene.start)
        try:
            self._streams[source_id].writer.write(scene.block, samples)
        except CasaError:
            self._streams.pop(source_id).writer.close()  # it is not whole, so it keeps its partial name
            raise

    def _end(self, source_id: int) -> None:
        stream = self._streams.pop(source_id)
        stream.writer.close()
        name = f"{source_id:03}_{file_name(stream.name)}_{stream.start:.1f}s.wav"
        self._new_files.rename(stream.writer.path, self._folder / name)
