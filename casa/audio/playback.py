"""Sounds a live session on the default output."""

from collections import deque
from typing import Any

import numpy as np
import soxr

from casa.audio.devices import portaudio
from casa.conventions import RATE, Array
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.hypotheses import Extracted

PIECE_SECONDS = 0.05
QUEUED_SECONDS = 1.5
LEAD_SECONDS = 0.1
"""Silence put in front whenever the queue has run dry, so that jitter does not make it stutter."""


class Player(Sink):
    """Plays the ears, or the sum of what is extracted. It drops sound rather than delay a block."""

    def __init__(self, extracted: bool) -> None:
        library = portaudio()
        self._extracted = extracted
        self._pieces: deque[Array] = deque(maxlen=round(QUEUED_SECONDS / PIECE_SECONDS))
        try:
            rate = round(library.query_devices(kind="output")["default_samplerate"])
            self._piece = int(rate * PIECE_SECONDS)
            self._stream = library.OutputStream(rate, self._piece, channels=2, dtype="float32", callback=self._fill)
            self._stream.start()
        except library.PortAudioError as error:
            raise CasaError(f"--play: no sound output could be opened ({error})") from error
        self._resampler = soxr.ResampleStream(RATE, rate, 2)
        self._pending = np.zeros((0, 2), np.float32)

    def write(self, step: Step) -> None:
        extracted = step.page.get(Extracted) if step.page else None
        if not step.block or (self._extracted and not extracted):
            return
        samples = extracted.samples.sum(axis=0) if self._extracted and extracted else step.block.samples
        sound = np.concatenate([self._pending, self._resampler.resample_chunk(samples.T.copy()).clip(-1, 1)])
        whole = len(sound) // self._piece * self._piece
        if not self._pieces:
            lead_pieces = round(LEAD_SECONDS / PIECE_SECONDS)
            self._pieces.extend(np.zeros((lead_pieces, self._piece, 2), np.float32))
        self._pieces.extend(sound[:whole].reshape(-1, self._piece, 2))
        self._pending = sound[whole:]

    def close(self) -> None:
        self._stream.close()

    def _fill(self, out: Array, *_: Any) -> None:
        out[:] = self._pieces.popleft() if self._pieces else 0
