"""Compressed audio, and the sound of videos, through PyAV. Import it only when such a file is met."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import numpy as np

from casa.audio.samples import full_scale_at_one
from casa.audio.sound import CHUNK_FRAMES, Sound
from casa.conventions import Array
from casa.errors import CasaError

CONTAINERS = "aac,ac3,aiff,amr,asf,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,wav,wv"
"""FFmpeg's readers that may be used. Those of playlists are left out, since they open other files and URLs."""
MAX_BAD_PACKETS = 3
"""In a row. Fewer are a scratch, or the tags between two MP3 files that were joined, and become silence."""
MISSING_SECONDS = 1.0
"""An MP4 whose sound is so much shorter than its index says was cut off."""


class CompressedSound(Sound):
    """A file's first sound track. Lengths and positions are counted by decoding, since headers may only guess."""

    def __init__(self, path: Path) -> None:
        try:
            with _opened(path) as container:
                if not container.streams.audio:
                    raise CasaError(f"{path}: has no sound track")
                first = next(decoded_frames(container), None)
        except av.FFmpegError as error:
            raise CasaError(f"{path}: not a recording that can be read: its format is unknown or damaged") from error
        if first is None:
            raise CasaError(f"{path}: holds no audio")
        super().__init__(path, first.sample_rate, len(first.layout.channels))

    @cached_property
    def frames(self) -> int:
        count = 0
        with suppress(CasaError):  # `chunks` gives what comes before the damage, and then names it
            for frame in self._checked_frames():
                count += frame.samples
        return count

    def chunks(self, start: int = 0) -> Iterator[Array]:
        pieces: list[Array] = []
        position = 0
        given = start
        for frame in self._checked_frames():
            position += frame.samples
            if position > start:
                pieces.append(frame_samples(frame)[start - position :])
            if position - given >= CHUNK_FRAMES:
                yield np.concatenate(pieces)
                pieces.clear()
                given = position
        if pieces:
            yield np.concatenate(pieces)

    def _checked_frames(self) -> Iterator[Any]:
        position = 0
        try:
            with _opened(self.path) as container:
                for frame in decoded_frames(container):
                    if (frame.sample_rate, len(frame.layout.channels)) != (self.rate, self.channels):
                        raise CasaError(
                            f"{self.path}: its rate or its channels change at {position / self.rate:.1f} s; "
                            "convert its parts one by one"
                        )
                    position += frame.samples
                    yield frame
                if position / self.rate < _indexed_seconds(container) - MISSING_SECONDS:
                    raise self.damaged(position)
        except av.FFmpegError as error:
            raise self.damaged(position) from error


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """FFmpeg gets an open file and no protocol to open another with, whatever the name or the content says."""
    limits = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    with path.open("rb") as file, av.open(_Nameless(file), "r", container_options=limits) as container:
        yield container


class _Nameless:
    """An open file without its name, which PyAV would take for a hint, and needs to be UTF-8."""

    def __init__(self, file: Any) -> None:
        self.read = file.read
        self.seek = file.seek
        self.tell = file.tell


def decoded_frames(container: Any) -> Iterator[Any]:
    """The frames of the first sound track. A packet that is damaged becomes silence, so that times still hold."""
    frame = None
    bad_packets = 0
    track = container.streams.audio[0]
    decoder = track.codec_context
    for packet in container.demux(track):
        if packet.has_sidedata("new_extradata") and decoder.name == "vorbis":
            decoder = _new_vorbis_decoder(bytes(packet.get_sidedata("new_extradata")))
        try:
            frames = decoder.decode(packet)
            bad_packets = 0
        except av.InvalidDataError:
            bad_packets += 1
            if bad_packets > MAX_BAD_PACKETS:
                raise
            frames = [_silence_like(frame)] if frame else []
        for frame in frames:
            yield frame


def _new_vorbis_decoder(headers: bytes) -> Any:
    """Each link of a chained Ogg has its own codebooks. FFmpeg's running decoder would make loud noise of the next."""
    decoder = av.CodecContext.create("vorbis", "r")
    decoder.extradata = headers
    return decoder


def _silence_like(frame: Any) -> Any:
    zeros = np.zeros((1, frame.samples * len(frame.layout.channels)), np.float32)
    silence = av.AudioFrame.from_ndarray(zeros, "flt", frame.layout.name)
    silence.sample_rate = frame.sample_rate
    return silence


def frame_samples(frame: Any) -> Array:
    """[n, channels] float32 with a full scale of 1."""
    planes = frame.to_ndarray()
    samples = planes.T if frame.format.is_planar else planes.reshape(frame.samples, -1)
    return full_scale_at_one(samples).astype(np.float32, copy=False)


def _indexed_seconds(container: Any) -> float:
    """The sound track's length where an index states it, as in MP4; else 0."""
    track = container.streams.audio[0]
    is_indexed = "mp4" in container.format.name and track.duration
    return float(track.duration * track.time_base) if is_indexed else 0.0
