"""Reading sound files in constant memory, each with the reader that gets all of it."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from casa.audio.channels import choose_inputs
from casa.audio.pcm import LOW_24_IN_32, PcmLayout, read_wav_header, starts_metadata
from casa.audio.sound import CHUNK_FRAMES, Sound
from casa.conventions import Array
from casa.errors import CasaError

_LIBSNDFILE = {name.lower() for name in soundfile.available_formats()} - {"raw", "mat4", "mat5"}
_OTHER_AUDIO = {
    "aac",
    "ac3",
    "aif",
    "aifc",
    "amr",
    "m4a",
    "m4b",
    "mka",
    "mp2",
    "mp3",
    "oga",
    "opus",
    "weba",
    "wma",
    "wv",
}
_VIDEO = {"3gp", "avi", "flv", "m2ts", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "ogv", "webm", "wmv"}
SUFFIXES = frozenset(f".{name}" for name in _LIBSNDFILE | _OTHER_AUDIO | _VIDEO)
"""Those by which recordings are found in a folder. A file that is named is read by its content."""
_UNKNOWN_LENGTH = 2**63 - 1
"""What libsndfile gives as the frames of a file that was written to a pipe."""
_OGG_PAGE_HEADER = 27
_OGG_FIRST_PAGE = 0x02
_OGG_PAGE_FRAMES = 255 * 4_096
"""The most that a page of Vorbis can hold."""


class AudioFile:
    """The two ears of a recording: its `path`, its `rate` in Hz, and its length in `frames`."""

    def __init__(self, path: Path, channels: Sequence[int] | None = None, reference: int | None = None) -> None:
        self._sound = open_sound(path)
        self._channels = choose_inputs(self._sound.channels, channels, reference, path)
        self.path = path
        self.rate = self._sound.rate
        self.frames = self._sound.frames
        if not self.frames:
            raise CasaError(f"{path}: holds no audio")

    def chunks(self, start: int = 0) -> Iterator[Array]:
        """[n, 2] float32 pieces, from exactly frame `start` to the end. A reference is a third column."""
        as_stored = self._sound.channels == 2 and self._channels == [0, 1]
        for chunk in self._sound.chunks(start):
            yield chunk if as_stored else chunk[:, self._channels]


def open_sound(path: Path) -> Sound:
    """Any local sound or video file. libsndfile is quick and can seek, so it gets whatever it reads whole."""
    if not path.is_file():
        raise CasaError(f"{path}: no such file")
    try:
        with path.open("rb") as file:
            if not file.peek(1):
                raise CasaError(f"{path}: not a recording that can be read: it is empty")
            sound = _irregular_wav(path, file) or _whole_in_libsndfile(path, file)
    except OSError as error:
        raise CasaError(f"{path}: {error.strerror}") from error
    if sound:
        return sound
    from casa.audio.compressed import CompressedSound  # PyAV is slow to import

    return CompressedSound(path)


class _LibsndfileSound(Sound):
    def __init__(self, path: Path, file: soundfile.SoundFile) -> None:
        super().__init__(path, file.samplerate, file.channels)
        self._frames: int = file.frames
        # A seek into the last page of an Ogg can land on the wrong sample, so that page is read from before it.
        self._last_seek = max(0, file.frames - _OGG_PAGE_FRAMES) if file.format == "OGG" else file.frames

    @property
    def frames(self) -> int:
        return self._frames

    def chunks(self, start: int = 0) -> Iterator[Array]:
        position = min(start, self._last_seek)
        try:
            with _sound_file(self.path) as file:
                if position:
                    file.seek(position)
                while len(chunk := file.read(CHUNK_FRAMES, dtype="float32", always_2d=True)):
                    position += len(chunk)
                    if position > start:
                        yield chunk[start - position :]
        except soundfile.SoundFileError as error:
            raise self.damaged(position) from error


class _RawSound(Sound):
    """The samples that lie between two byte offsets."""

    def __init__(self, path: Path, layout: PcmLayout, first_byte: int, end_byte: int) -> None:
        super().__init__(path, layout.rate, layout.channels)
        self._layout = layout
        self._first_byte = first_byte
        self._end_byte = end_byte

    @property
    def frames(self) -> int:
        return (self._end_byte - self._first_byte) // self._layout.frame_bytes

    def chunks(self, start: int = 0) -> Iterator[Array]:
        frame_bytes = self._layout.frame_bytes
        with self.path.open("rb") as file:
            file.seek(self._first_byte + start * frame_bytes)
            for position in range(start, self.frames, CHUNK_FRAMES):
                count = min(CHUNK_FRAMES, self.frames - position)
                yield self._layout.decode(file.read(count * frame_bytes))


def _sound_file(path: Path) -> soundfile.SoundFile:
    """soundfile cannot encode a name that is not UTF-8, except on Windows, where it needs text."""
    return soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path))


def _irregular_wav(path: Path, file: BinaryIO) -> Sound | None:
    """A WAV that libsndfile would misread: arecord's S24_LE, or one with more samples than its header admits."""
    header = read_wav_header(file.read)
    if not header:
        return None
    layout, declared = header
    start = file.tell()
    size = file.seek(0, io.SEEK_END)
    end = min(start + declared, size)
    file.seek(end + declared % 2)
    following = file.read(8)
    is_finished = starts_metadata(following, room=size - file.tell())
    if layout.encoding == LOW_24_IN_32:
        file.seek(start)
        if _low_bytes_are_padding(file.read(min(size - start, CHUNK_FRAMES * layout.frame_bytes))):
            layout = PcmLayout(layout.rate, layout.channels, "PCM_32")
    elif is_finished:
        return None
    return _RawSound(path, layout, start, end if is_finished else size)


def _low_bytes_are_padding(data: bytes) -> bool:
    """Some programs write the same header as arecord, but put the 24 bits in the high three bytes."""
    octets = np.frombuffer(data, np.uint8)
    return bool(octets.any() and not octets[::4].any())


def _whole_in_libsndfile(path: Path, file: BinaryIO) -> Sound | None:
    """libsndfile only estimates the length of an MP3, and stops after the first stream of an Ogg."""
    file.seek(0)
    if _is_mp3(file.read(3)) or _may_be_several_ogg_streams(file):
        return None
    try:
        with _sound_file(path) as opened:
            is_whole = opened.frames != _UNKNOWN_LENGTH and not opened.subtype.startswith("MPEG")
            return _LibsndfileSound(path, opened) if is_whole else None
    except soundfile.SoundFileError, TypeError:  # a name that ends in .raw makes it ask for the rate
        return None


def _is_mp3(beginning: bytes) -> bool:
    """By its tag or its sync bits, since libsndfile's decoder prints complaints when it opens some of them."""
    return beginning == b"ID3" or beginning[:2] >= b"\xff\xe0"


def _may_be_several_ogg_streams(file: BinaryIO) -> bool:
    """Each link of a chain, and each track of a video, begins with a page that is marked as its first."""
    file.seek(0)
    streams = 0
    while len(header := file.read(_OGG_PAGE_HEADER)) == _OGG_PAGE_HEADER:
        if not header.startswith(b"OggS"):
            return streams > 0  # a page was cut short, and anything may follow it
        flags, segments = header[5], header[-1]
        if flags & _OGG_FIRST_PAGE:
            streams += 1
        segment_sizes = file.read(segments)
        file.seek(sum(segment_sizes), io.SEEK_CUR)
    return streams > 1
