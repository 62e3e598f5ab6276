"""Joins the delay's finder, the filter and the suppressor, and says when the reference is of no use."""

import numpy as np

from casa.audio.cleaning import STEP, Cleaned, Cleaner
from casa.audio.echo.delay import HEARD, LONGEST_DELAY, SPAN, DelayFinder
from casa.audio.echo.frames import BANDS, EDGES, SILENCE, step_spectra
from casa.audio.echo.path import EchoPath
from casa.audio.echo.suppression import Suppressor
from casa.conventions import BLOCK, HOP, RATE, Array
from casa.records import Notice

SEARCH_EVERY = 4 * STEP
"""Samples between two looks for the delay, while it is unknown or in doubt. Otherwise there is one a block."""
LEAD = 64
"""Samples of the path that are learned before its peak."""
SAME_DELAY = 24
"""Samples by which a turn of the head can move the peak."""
RUN_UP = 32 * STEP
"""When the echo is first found, the filter learns from so many earlier samples."""
KEPT = RUN_UP + STEP + LONGEST_DELAY
QUIET = 1e-4
"""A reference whose samples span less than this, -80 dBFS, is silent."""
SILENT_SECONDS = 10.0
UNHEARD_SECONDS = 5.0
"""How long the reference may be silent from the start, or play without being heard, until a notice says so."""
SILENT = "the reference has been silent so far, so nothing is cancelled"
UNHEARD = "the ears do not hear what the reference plays, so nothing is cancelled; is it the right channel?"
MICROPHONE = "the reference is no earlier than the ears, like another microphone, so nothing is cancelled"


def _warm_up() -> None:
    """Load the compiled loops now, since a live session cannot wait for that when the echo is found."""
    silence = np.zeros((2, 2 * STEP), np.float32)
    left = EchoPath(1.0).subtract(silence[:, :STEP].copy(), silence[0], np.zeros(1))
    Suppressor(np.zeros(BANDS)).process(*left)


class EchoCanceller(Cleaner):
    """Until the reference is found in the ears, they pass unchanged."""

    def __init__(self) -> None:
        self.uncancelled_samples = 0
        """Those that have passed unchanged."""
        self._history = np.zeros((3, KEPT), np.float32)
        self._finder = DelayFinder()
        self._stages: tuple[EchoPath, Suppressor] | None = None
        self._delay = 0
        self._in_doubt = True
        self._samples = 0
        self._unheard_seconds = 0.0
        self._has_played = False
        self._is_microphone = False
        self._told: set[str] = set()
        _warm_up()

    def clean(self, start: int, samples: Array, yaw: Array) -> Cleaned:
        turns = np.abs(np.diff(yaw[:: STEP // HOP]))
        ears, own_voice, notices = [], [], []
        done = 0
        while done < samples.shape[1]:
            period = SEARCH_EVERY if self._in_doubt else BLOCK
            piece = samples[:, done : done + period - self._samples % period]
            length = piece.shape[1]
            self._history = np.concatenate([self._history[:, -KEPT:], piece], axis=1, dtype=np.float32)
            cleaned, flags = self._cancel(length, turns[done // STEP :][: length // STEP])
            ears.append(cleaned)
            own_voice.append(flags)
            done += length
            self._samples += length
            if self._samples % period == 0:
                self._look(period / RATE)
                notices += self._notices((start + done) / RATE)
        return Cleaned(np.concatenate(ears, axis=1), np.concatenate(own_voice).repeat(STEP // HOP), notices)

    def _cancel(self, length: int, turns: Array) -> tuple[Array, Array]:
        """The latest `length` samples of the ears, cleaned, and for each step whether only the robot is heard."""
        ears = self._history[:2, -length:]
        if not self._stages:
            self.uncancelled_samples += length
            return ears, np.zeros(len(turns), np.bool_)
        path, suppressor = self._stages
        end = self._history.shape[1] - max(0, self._delay - LEAD)
        reference = self._history[2, end - length - STEP : end]
        return suppressor.process(*path.subtract(np.ascontiguousarray(ears), reference, turns))

    def _look(self, seconds: float) -> None:
        """Look for the delay. It may jump whenever the loudspeaker starts anew."""
        reference = self._history[2, -SPAN:]
        if np.ptp(reference) < QUIET:
            self._in_doubt = True
            return
        self._has_played = True
        delay = self._finder.look(self._history[:2, -HEARD:], reference)
        self._is_microphone |= delay is not None and delay <= 0 and not self._stages
        if delay is None or self._is_microphone:
            self._unheard_seconds += seconds
            return
        self._in_doubt = abs(delay - self._delay) > SAME_DELAY
        if self._in_doubt or not self._stages:
            self._delay = delay
        if not self._stages:
            self._start()

    def _start(self) -> None:
        length = min(RUN_UP, self._samples)
        ears = self._history[:2, -length:]
        powers = np.add.reduceat((np.abs(step_spectra(ears)) ** 2).mean(axis=1), EDGES[:-1], axis=1)
        power_gain = ears[:, -HEARD:].var() / (self._history[2, -SPAN:].var() + SILENCE)
        self._stages = EchoPath(float(power_gain)), Suppressor(powers.min(axis=0))
        self._cancel(length, np.zeros(length // STEP))

    def _notices(self, time: float) -> list[Notice]:
        troubles = {
            SILENT: not self._has_played and self._samples >= SILENT_SECONDS * RATE,
            MICROPHONE: self._is_microphone,
            UNHEARD: not self._stages and not self._is_microphone and self._unheard_seconds >= UNHEARD_SECONDS,
        }
        untold = [message for message, applies in troubles.items() if applies and message not in self._told]
        self._told.update(untold)
        return [Notice(time=time, kind="input", origin="reference", message=message) for message in untold]
