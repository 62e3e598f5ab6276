"""Streaming convolution with two-ear responses that may change while they are in use."""

import numpy as np
import scipy.fft

from casa.conventions import Array


class Convolver:
    """Overlap-add that carries its tail from one call to the next."""

    def __init__(self) -> None:
        self._tail: Array = np.zeros((2, 0), np.float32)

    def fixed(self, dry: Array, impulses: Array) -> Array:
        """[n] samples through one [2, taps] response; gives [2, n]."""
        return self.mixed(dry[None], impulses[None])

    def mixed(self, parts: Array, impulses: Array) -> Array:
        """Each of [k, n] signals through its own response of [k, 2, taps], summed; gives [2, n]."""
        length = parts.shape[1] + impulses.shape[-1] - 1
        size = scipy.fft.next_fast_len(length, real=True)
        spectra = scipy.fft.rfft(parts, size)[:, None] * scipy.fft.rfft(impulses, size)
        return self._emit(scipy.fft.irfft(spectra.sum(axis=0), size)[:, :length], parts.shape[1])

    def gliding(self, dry: Array, knots: Array) -> Array:
        """[n] samples through a response that fades linearly from each knot to the next; gives [2, n].

        `knots` holds [segments + 1, 2, bins] spectra, evenly spaced over the samples. Their FFT size must
        hold one segment convolved with the response, and be at most three segments.
        """
        segments = dry.reshape(len(knots) - 1, -1)
        count, step = segments.shape
        size = 2 * (knots.shape[-1] - 1)
        rising = segments * (np.arange(step, dtype=np.float32) / step)
        spectra = scipy.fft.rfft(segments - rising, size)[:, None] * knots[:-1]
        spectra += scipy.fft.rfft(rising, size)[:, None] * knots[1:]
        pieces = scipy.fft.irfft(spectra, size).swapaxes(0, 1)
        wet = np.zeros((2, count + 2, step), np.float32)
        for later, start in enumerate(range(0, size, step)):
            piece = pieces[..., start : start + step]
            wet[:, later : later + count, : piece.shape[-1]] += piece
        return self._emit(wet.reshape(2, -1), len(dry))

    def ring_out(self, samples: int) -> Array:
        """[2, samples] of what is still sounding, with no new input."""
        return self._emit(np.zeros((2, samples), np.float32), samples)

    def _emit(self, wet: Array, samples: int) -> Array:
        if wet.shape[1] < self._tail.shape[1]:
            wet = np.pad(wet, ((0, 0), (0, self._tail.shape[1] - wet.shape[1])))
        wet[:, : self._tail.shape[1]] += self._tail
        self._tail = wet[:, samples:]
        return wet[:, :samples]
