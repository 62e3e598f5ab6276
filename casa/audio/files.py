"""Reading recordings in constant memory, those of a recorder that was killed included."""

import io
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import soundfile

from casa.audio.blocks import choose_channels
from casa.conventions import Array
from casa.errors import CasaError

SAMPLE_BYTES = {"PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
SUFFIXES = frozenset(f".{name.lower()}" for name in soundfile.available_formats()) - {".raw", ".mat4", ".mat5"} | {
    ".aif",
    ".oga",
    ".opus",
}
_CHUNK_FRAMES = 32_000


def decode_pcm(data: bytes, channels: int, subtype: str) -> Array:
    """Whole frames of headerless little-endian samples to [n, channels] float32."""
    layout = {"format": "RAW", "subtype": subtype, "endian": "LITTLE", "channels": channels, "samplerate": 1}
    return soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, **layout)[0]


class AudioFile:
    """Two channels of any file that libsndfile reads."""

    def __init__(self, path: Path, channels: Sequence[int] | None = None) -> None:
        if not path.is_file():
            raise CasaError(f"{path}: no such file")
        try:
            self._info = info = soundfile.info(path)
        except (soundfile.SoundFileError, TypeError) as error:
            cause = getattr(error, "error_string", "it has no header") if path.stat().st_size else "it is empty"
            raise CasaError(f"{path}: not a recording that can be read: {cause.rstrip('.').lower()}") from error
        self.path, self.rate, self.frames = path, int(info.samplerate), int(info.frames)
        self._channels = choose_channels(info.channels, channels, path)
        self._raw_start = None
        if info.format in ("WAV", "WAVEX", "RF64") and info.subtype in SAMPLE_BYTES:
            self._frame_bytes = SAMPLE_BYTES[info.subtype] * info.channels
            with path.open("rb") as file:
                self._raw_start = _unfinished_data(file, self.frames * self._frame_bytes)
            if self._raw_start:
                self.frames = (path.stat().st_size - self._raw_start) // self._frame_bytes
        if not self.frames:
            raise CasaError(f"{path}: holds no audio")

    def chunks(self, start: int = 0) -> Iterator[Array]:
        """[n, 2] float32 pieces, from frame `start` to the end."""
        for chunk in self._raw_chunks(start) if self._raw_start else self._decoded_chunks(start):
            yield chunk if chunk.shape[1] == 2 and self._channels == [0, 1] else chunk[:, self._channels]

    def _decoded_chunks(self, position: int) -> Iterator[Array]:
        try:
            with soundfile.SoundFile(self.path) as file:
                if position:
                    file.seek(position)
                while len(chunk := file.read(_CHUNK_FRAMES, dtype="float32")):
                    position += len(chunk)
                    yield chunk
        except soundfile.SoundFileError as error:
            raise CasaError(f"{self.path}: damaged or cut off after {position / self.rate:.1f} s") from error

    def _raw_chunks(self, start: int) -> Iterator[Array]:
        with self.path.open("rb") as file:
            file.seek((self._raw_start or 0) + start * self._frame_bytes)
            while len(data := file.read(_CHUNK_FRAMES * self._frame_bytes)) >= self._frame_bytes:
                yield decode_pcm(data, self._info.channels, self._info.subtype)


def _unfinished_data(file: BinaryIO, declared: int) -> int | None:
    """Where a WAV's samples start, if more follow than its header admits. libsndfile would drop those."""
    if file.read(12)[:4] not in (b"RIFF", b"RF64"):
        return None
    while len(header := file.read(8)) == 8 and header[:4] != b"data":
        size = struct.unpack("<I", header[4:])[0]
        file.seek(size + size % 2, io.SEEK_CUR)
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(start + declared + declared % 2)
    if len(following := file.read(8)) < 8 or following[:3] in (b"ID3", b"TAG"):
        return None
    name, size = struct.unpack("<4sI", following)
    is_chunk = name.replace(b" ", b"a").replace(b"_", b"a").isalnum() and size <= end - file.tell()
    return None if is_chunk else start
