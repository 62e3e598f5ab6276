"""Uncompressed samples, and the WAV header that describes them, in a file or a pipe."""

import io
import struct
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soundfile

from casa.audio.samples import full_scale_at_one
from casa.conventions import Array

LOW_24_IN_32 = "S24_LE"
"""ALSA's 24 bits in the low three bytes of four. The other encodings are named as in libsndfile."""
SAMPLE_BYTES = {
    "PCM_U8": 1,
    "ULAW": 1,
    "ALAW": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    LOW_24_IN_32: 4,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
_NUMPY_TYPES = {"PCM_16": "<i2", LOW_24_IN_32: "<i4", "PCM_32": "<i4", "FLOAT": "<f4"}
"""Opening libsndfile for each of a pipe's many small reads would cost as much as the analysis of their samples."""
WAV_SIGNATURES = (b"RIFF", b"RF64")
MAX_HEADER_BYTES = 1 << 24
_EXTENSIBLE = 0xFFFE
_ENCODINGS = {
    (1, 1): "PCM_U8",
    (1, 2): "PCM_16",
    (1, 3): "PCM_24",
    (1, 4): "PCM_32",
    (3, 4): "FLOAT",
    (3, 8): "DOUBLE",
    (6, 1): "ALAW",
    (7, 1): "ULAW",
}
"""By the header's format tag and the bytes of a sample."""


@dataclass(frozen=True)
class PcmLayout:
    """How little-endian samples are interleaved."""

    rate: int
    channels: int
    encoding: str
    """A key of `SAMPLE_BYTES`."""

    @property
    def frame_bytes(self) -> int:
        """Those of one sample of every channel."""
        return SAMPLE_BYTES[self.encoding] * self.channels

    def decode(self, data: bytes) -> Array:
        """The whole frames in `data`, as [n, channels] float32 with a full scale of 1."""
        if self.encoding not in _NUMPY_TYPES:
            layout = {"subtype": self.encoding, "endian": "LITTLE", "channels": self.channels, "samplerate": 1}
            return soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, format="RAW", **layout)[0]
        frames = len(data) // self.frame_bytes
        samples = np.frombuffer(data, _NUMPY_TYPES[self.encoding], frames * self.channels).reshape(-1, self.channels)
        return full_scale_at_one(samples << 8 if self.encoding == LOW_24_IN_32 else samples.copy())


def read_wav_header(read: Callable[[int], bytes]) -> tuple[PcmLayout, int] | None:
    """The layout, and the bytes of samples that the header declares; None if this is no uncompressed WAV.

    `read(n)` gives the next n bytes, and is left at the first sample. Nothing seeks, so a pipe will do.
    """
    signature = read(12)
    if not signature.startswith(WAV_SIGNATURES) or not signature.endswith(b"WAVE"):
        return None
    layout = None
    long_size = None
    while len(heading := read(8)) == 8:
        name, size = struct.unpack("<4sI", heading)
        if name == b"data":
            return (layout, long_size or size) if layout else None
        if size > MAX_HEADER_BYTES:
            break
        body = read(size + size % 2)
        if name == b"fmt ":
            layout = _layout(body)
        elif name == b"ds64":
            long_size = int.from_bytes(body[8:16], "little")
    return None


def starts_metadata(following: bytes, room: float) -> bool:
    """Whether the 8 bytes after a WAV's declared samples begin tags that fit in `room` more bytes.

    If they do not, the recorder went on after it wrote the header, and they are samples too.
    """
    if len(following) < 8 or following.startswith((b"ID3", b"TAG")):
        return True
    name, size = struct.unpack("<4sI", following)
    return bool(name.replace(b" ", b"a").replace(b"_", b"a").isalnum() and size <= room)


def _layout(description: bytes) -> PcmLayout | None:
    """From the body of a `fmt ` chunk."""
    if len(description) < 16:
        return None
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", description)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(description[24:26], "little")
    if not channels or not rate:
        return None
    encoding = _ENCODINGS.get((tag, frame_bytes // channels))
    if encoding == "PCM_32" and bits == 24:
        encoding = LOW_24_IN_32
    return PcmLayout(rate, channels, encoding) if encoding else None
