"""Live audio from a pipe: raw samples, or a WAV file as it is being written."""

import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from casa.audio.blocks import check_rate
from casa.audio.channels import choose_inputs
from casa.audio.chunks import BackgroundReader, Chunk, Delivery
from casa.audio.pcm import LOW_24_IN_32, WAV_SIGNATURES, PcmLayout, read_wav_header, starts_metadata
from casa.errors import CasaError

PCM_FORMATS = {"S16_LE": "PCM_16", "S24_3LE": "PCM_24", "S24_LE": LOW_24_IN_32, "S32_LE": "PCM_32", "FLOAT_LE": "FLOAT"}
"""By arecord's names."""
READ_SECONDS = 0.1
QUEUED_READS = 100
MAX_METADATA_BYTES = 1 << 20
"""After a WAV's samples. A pipe has no size by which to tell whether a chunk of tags would fit."""
_ORIGIN = "standard input"
_NEEDS_RATE = f"{_ORIGIN} has no WAV header, so its sampling rate is needed, as in --rate 16000"
_OTHER_FILES = (b"fLaC", b"OggS", b"ID3\x03", b"ID3\x04", b".snd", b"FORM", b"\x1a\x45\xdf\xa3")
"""How files begin whose bytes would pass for loud noise."""


def pipe_chunks(
    rate: int | None,
    pcm_format: str,
    interleaved: int,
    channels: Sequence[int] | None,
    stop: threading.Event,
    descriptor: int = 0,
    reference: int | None = None,
) -> Iterator[Delivery]:
    """The two ears and any reference from standard input. A WAV header says more than `pcm_format` and `interleaved`.

    Without a `rate` it waits for that header, so that a command fails before it has made any file.
    """
    encoding = PCM_FORMATS.get(pcm_format.upper())
    if not encoding:
        raise CasaError(f"--format must be one of {', '.join(PCM_FORMATS)}")
    if rate is None and os.isatty(descriptor):
        raise CasaError(_NEEDS_RATE)
    raw = None if rate is None else PcmLayout(check_rate(rate), interleaved, encoding)
    pipe = _Pipe(descriptor)
    reader = BackgroundReader(_read(pipe, raw, channels, reference), QUEUED_READS)
    deliveries = reader.deliveries(stop)
    first = [] if raw else list(islice(deliveries, 1))
    return chain(first, deliveries)


class _Pipe:
    """A file descriptor that can be looked ahead in. Python's own buffers hold a lock that would hang the exit."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._pending = b""

    def peek(self, count: int, at_most: int = 0) -> bytes:
        """At least `count` bytes unless the pipe ends, and up to `at_most` if they have come already."""
        limit = max(count, at_most)
        while len(self._pending) < count:
            try:
                data = os.read(self._descriptor, limit - len(self._pending))
            except OSError as error:
                raise CasaError(f"{_ORIGIN}: {error.strerror}") from error
            if not data:
                break
            self._pending += data
        return self._pending[:limit]

    def read(self, count: int) -> bytes:
        data = self.peek(count)
        self._pending = self._pending[count:]
        return data


def _read(pipe: _Pipe, raw: PcmLayout | None, channels: Sequence[int] | None, reference: int | None) -> Iterator[Chunk]:
    layout, declared = _layout(pipe, raw)
    chosen = choose_inputs(layout.channels, channels, reference, _ORIGIN)

    def chunks(remaining: float) -> Iterator[Chunk]:
        most = round(READ_SECONDS * layout.rate) * layout.frame_bytes
        while remaining >= layout.frame_bytes:
            waiting = pipe.peek(layout.frame_bytes, at_most=int(min(most, remaining)))
            data = pipe.read(len(waiting) - len(waiting) % layout.frame_bytes)
            if not data:
                return
            remaining -= len(data)
            at = time.monotonic()
            yield Chunk(layout.decode(data)[:, chosen], layout.rate, at)

    yield from chunks(declared)
    # A recorder that writes to a pipe cannot know the length, and may go on past what it declared.
    if not starts_metadata(pipe.peek(8), MAX_METADATA_BYTES):
        yield from chunks(math.inf)


def _layout(pipe: _Pipe, raw: PcmLayout | None) -> tuple[PcmLayout, float]:
    """How the samples are laid out, and how many bytes of them are announced."""
    signature = pipe.peek(4)
    if signature in _OTHER_FILES:
        raise CasaError(f"{_ORIGIN} holds a sound file that is no WAV; give its name to `casa replay`")
    if signature not in WAV_SIGNATURES:
        if not raw:
            raise CasaError(_NEEDS_RATE)
        return raw, math.inf
    header = read_wav_header(pipe.read)
    if not header:
        raise CasaError(f"{_ORIGIN}: its WAV header is damaged, or its samples are compressed")
    layout, declared = header
    check_rate(layout.rate)
    if raw and raw.rate != layout.rate:
        raise CasaError(f"{_ORIGIN}: its WAV header says {layout.rate} Hz, but --rate says {raw.rate}")
    return layout, declared
