"""Joins the delay's finder, the filter and the suppressor, and says when the reference is of no use."""

import numpy as np

from casa.audio.cleaning import STEP, Cleaned
from casa.audio.echo.delay import HEARD, SPAN, DelayFinder
from casa.audio.echo.frames import SILENCE, step_powers
from casa.audio.echo.path import EchoPath
from casa.audio.echo.suppression import Suppressor
from casa.conventions import BLOCK, HOP, HOPS_IN_A_TICK, RATE, Array
from casa.records import Notice

SEARCH_EVERY = 4 * STEP
"""Samples between two looks for the delay, while it is unknown or in doubt. Otherwise there is one a block."""
LEAD = 64
"""Samples of the path that are learned before its peak."""
KEPT = 2 * BLOCK
"""Samples of the past that are held: enough for the longest delay, and for a first guess of the background."""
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
    ears = np.zeros((2, STEP), np.float32)
    DelayFinder().look(np.zeros((2, HEARD), np.float32), np.zeros(SPAN, np.float32), None)
    left, powers = EchoPath(1.0).subtract(ears, np.zeros(2 * STEP, np.float32), np.zeros(1))
    Suppressor(step_powers(ears)[0]).process(ears, left, powers)


class EchoCanceller:
    """Until the reference is found in the ears, they pass unchanged."""

    def __init__(self) -> None:
        self._buffer = np.zeros((3, 2 * KEPT), np.float32)
        self._history = self._buffer[:, :KEPT]
        """The part of the buffer that is filled: the ears and the reference, up to now."""
        self._finder = DelayFinder()
        self._stages: tuple[EchoPath, Suppressor] | None = None
        self._delay = 0
        self._in_doubt = True
        """The delay has not been found since the reference was last silent."""
        self._samples = 0
        self._unheard_seconds = 0.0
        self._has_played = False
        self._is_microphone = False
        self._told: set[str] = set()
        _warm_up()

    def clean(self, start: int, samples: Array, yaw: Array, speaks: Array | None) -> Cleaned:
        """As `Cleaner.clean`. The hops in which the robot `speaks` are its own as long as the delay is in doubt."""
        turns = yaw[HOPS_IN_A_TICK::HOPS_IN_A_TICK] - yaw[:-1:HOPS_IN_A_TICK]
        ears = np.empty((2, samples.shape[1]), np.float32)
        own_voice = np.empty(samples.shape[1] // HOP, np.bool_)
        notices = []
        done = 0
        while done < samples.shape[1]:
            period = SEARCH_EVERY if self._in_doubt else BLOCK
            length = min(samples.shape[1] - done, period - self._samples % period)
            piece = slice(done, done + length)
            hops = slice(piece.start // HOP, piece.stop // HOP)
            self._remember(samples[:, piece])
            ears[:, piece], own_voice[hops] = self._cancel(turns[piece.start // STEP : piece.stop // STEP])
            if self._in_doubt and speaks is not None:
                own_voice[hops] |= speaks[hops] & self._may_echo(length)
            done += length
            self._samples += length
            if self._samples % period == 0:
                self._look(period / RATE)
                notices += self._notices((start + done) / RATE)
        return Cleaned(ears, own_voice, notices)

    def _remember(self, samples: Array) -> None:
        """Add [3, n] samples to the history. Its latest part is moved only when the buffer is full."""
        if self._history.shape[1] + samples.shape[1] > self._buffer.shape[1]:
            self._buffer[:, :KEPT] = self._history[:, -KEPT:]
            self._history = self._buffer[:, :KEPT]
        self._history = self._buffer[:, : self._history.shape[1] + samples.shape[1]]
        self._history[:, -samples.shape[1] :] = samples

    def _cancel(self, turns: Array) -> tuple[Array, Array]:
        """The ears' latest steps, one for each of the `turns`, and for each hop whether only the robot is heard."""
        length = len(turns) * STEP
        ears = self._history[:2, -length:].copy()
        if not self._stages:
            return ears, np.zeros(length // HOP, np.bool_)
        path, suppressor = self._stages
        end = self._history.shape[1] - max(0, self._delay - LEAD)
        reference = self._history[2, end - length - STEP : end]
        own_voice = suppressor.process(ears, *path.subtract(ears, reference, turns))
        return ears, own_voice.repeat(HOPS_IN_A_TICK)

    def _may_echo(self, length: int) -> Array:
        """For each of the latest hops, whether the robot may be heard: not while a proved reference is silent."""
        ends = self._history.shape[1] - length + np.arange(HOP, length + 1, HOP)
        return np.array([not self._stages or np.ptp(self._history[2, end - SPAN : end]) >= QUIET for end in ends])

    def _look(self, seconds: float) -> None:
        """Look for the delay. It may jump whenever the loudspeaker starts anew."""
        reference = self._history[2, -SPAN:]
        if np.ptp(reference) < QUIET:
            self._in_doubt = True
            self._finder = DelayFinder()
            return
        self._has_played = True
        delay = self._finder.look(self._history[:2, -HEARD:], reference, self._delay if self._stages else None)
        self._is_microphone |= delay is not None and delay <= 0 and not self._stages
        if delay is None or self._is_microphone:
            self._unheard_seconds += seconds
            return
        self._in_doubt = False
        if not self._stages or delay != self._delay:
            self._delay = delay
            self._start()

    def _start(self) -> None:
        """Begin to learn the path, from the samples in which its delay has just been found."""
        ears = self._history[:2, -HEARD:]
        power_gain = ears.var() / (self._history[2, -SPAN:].var() + SILENCE)
        suppressor = self._stages[1] if self._stages else Suppressor(self._quietest_step())
        self._stages = EchoPath(float(power_gain)), suppressor
        self._cancel(np.zeros(HEARD // STEP))

    def _quietest_step(self) -> Array:
        """[BANDS]: the least power that each band has had of late."""
        return step_powers(self._history[:2, -min(KEPT, self._samples) :]).min(axis=0)

    def _notices(self, time: float) -> list[Notice]:
        troubles = {
            SILENT: not self._has_played and self._samples >= SILENT_SECONDS * RATE,
            MICROPHONE: self._is_microphone,
            UNHEARD: not self._stages and not self._is_microphone and self._unheard_seconds >= UNHEARD_SECONDS,
        }
        untold = [message for message, applies in troubles.items() if applies and message not in self._told]
        self._told.update(untold)
        return [Notice(time=time, kind="input", origin="reference", message=message) for message in untold]
