"""Sounds made from formulas, a new variant for each seed. Each maker gives a mono clip of a few seconds."""

from collections.abc import Callable

import numpy as np
import scipy.fft

from casa.conventions import RATE, Array

Rng = np.random.Generator


def _time(seconds: float) -> Array:
    return np.arange(int(seconds * RATE), dtype=np.float32) / RATE


def _log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _tone(hertz: Array, rng: Rng) -> Array:
    """A frequency contour played with a random timbre: near a sine, a square or a sawtooth."""
    phase = (2 * np.pi * (np.cumsum(hertz, dtype=float) / RATE % 1)).astype(np.float32)
    numbers = np.arange(1, min(14, RATE / 2 / hertz.max()), rng.integers(1, 3), dtype=np.float32)
    gains = numbers ** -rng.uniform(0.5, 3) * rng.uniform(0.4, 1, len(numbers))
    return gains.astype(np.float32) @ np.sin(numbers[:, None] * phase)


def _gate(time: Array, period: float, duty: float) -> Array:
    """On for `duty` of each period, with 4 ms ramps."""
    within = time % period
    return np.clip(np.minimum(within, period * duty - within) / 0.004, 0, 1)


def _modes(seconds: float, hertz: Array, gains: Array, decays: Array) -> Array:
    """A struck object: sines that die away, each with its own time constant in seconds."""
    time, audible = _time(seconds), hertz < RATE / 2
    hertz, gains, decays = (x[audible, None].astype(np.float32) for x in (hertz, gains, decays))
    return (gains * np.sin(2 * np.pi * hertz * time) * np.exp(np.maximum(-time / decays, -30))).sum(axis=0)


def _noise(seconds: float, corner_hz: float, order: float, rng: Rng) -> Array:
    """Low-passed noise with unit RMS."""
    samples = int(seconds * RATE)
    shape = (1 + (np.fft.rfftfreq(samples, 1 / RATE) / corner_hz) ** 2) ** (-order / 2)
    noise = scipy.fft.irfft(scipy.fft.rfft(rng.standard_normal(samples)) * shape, samples)
    return noise / noise.std()


def sequence(onsets: Array, sounds: list[Array]) -> Array:
    """The sounds added up, each from its onset in seconds."""
    starts = (np.asarray(onsets) * RATE).astype(int)
    out = np.zeros(max(start + len(sound) for start, sound in zip(starts, sounds, strict=True)), np.float32)
    for start, sound in zip(starts, sounds, strict=True):
        out[start : start + len(sound)] += sound
    return out


def alarm(rng: Rng) -> Array:
    """A beeper, a sweeping siren or a two-tone horn."""
    time, kind = _time(4), rng.integers(4)
    if kind < 2:
        period = _log_uniform(rng, 0.11, 0.9)
        beeps = int(rng.integers(3, 6))
        groups = _gate(time, period * (beeps + rng.integers(1, 4)), 0.6) if kind else 1
        pitch = np.full_like(time, _log_uniform(rng, 700, 4200))
        return _tone(pitch, rng) * _gate(time, period, rng.uniform(0.4, 0.7)) * groups
    cycle = time / _log_uniform(rng, 0.25, 5 if kind == 2 else 1.6) % 1
    rise = rng.uniform(0.4, 0.95)
    contour = np.minimum(cycle / rise, (1 - cycle) / (1 - rise)) ** 0.7 if kind == 2 else 0.4 * (cycle > 0.5)
    return _tone(_log_uniform(rng, 400, 1100) * (1 + rng.uniform(0.4, 1.2) * contour), rng)


def smoke_alarm(rng: Rng) -> Array:
    """A household sounder: ISO 8201's three pulses, a carbon monoxide alarm's four, fast beeps or a steady tone."""
    time = _time(8) * rng.uniform(0.88, 1.12)
    three_pulses = _gate(time, 1, rng.uniform(0.45, 0.65)) * (time % 4 < 3)
    four_pulses = _gate(time, 0.2, 0.5) * (time % rng.choice([2.4, 5.8]) < 0.8)
    fast_beeps = _gate(time, _log_uniform(rng, 0.15, 0.6), rng.uniform(0.5, 0.8))
    if rng.random() < 0.2:  # the square wave near 520 Hz that wakes sleepers best
        phase = 2 * np.pi * rng.uniform(480, 560) * _time(8)
        fall = rng.uniform(0.6, 1.4)
        return sum(np.sin(number * phase) * number**-fall for number in range(1, 14, 2)) * three_pulses
    wobble = rng.choice([0, 0, 0.003, 0.03]) * np.sin(2 * np.pi * rng.uniform(3, 12) * time)
    phase = 2 * np.pi * np.cumsum(rng.uniform(2600, 3900) * (1 + wobble), dtype=float) / RATE
    piezo = np.sin(phase) + rng.choice([0, 0.05, 0.15, 0.4]) * np.sin(2 * phase)
    return piezo * [three_pulses, three_pulses, four_pulses, fast_beeps, 1, 1][rng.integers(6)]


def sine_wave(rng: Rng) -> Array:
    """A steady tone, lower or higher than a smoke alarm's."""
    hertz = _log_uniform(rng, 100, 2200) if rng.random() < 0.85 else rng.uniform(4800, 7500)
    return np.sin(2 * np.pi * hertz * _time(6))


def mains_hum(rng: Rng) -> Array:
    """The harmonics of 50 or 60 Hz, from a soft hum to a hard buzz."""
    numbers = np.arange(1, _log_uniform(rng, 4, 120), rng.integers(1, 3))
    gains = numbers ** -rng.uniform(0, 1.8) * np.exp(rng.choice([0, 0.8]) * rng.standard_normal(len(numbers)))
    spectrum = np.zeros(RATE // 2 + 1, complex)  # of one second, so that a bin is a hertz
    phases = rng.integers(2) * rng.uniform(0, 2 * np.pi, len(numbers))
    hertz = (numbers * rng.choice([50, 60, 100, 120])).astype(int)
    spectrum[hertz[hertz < RATE // 2]] = (gains * np.exp(1j * phases))[hertz < RATE // 2]
    return np.tile(scipy.fft.irfft(spectrum), 6)


def noise(rng: Rng) -> Array:
    """Steady noise, from white to brown."""
    return _noise(4, _log_uniform(rng, 50, 8000), float(rng.choice([0, 0.5, 1])), rng)


def phone(rng: Rng) -> Array:
    """A struck bell, an electronic warble or a little tune."""
    time, kind = _time(4), rng.integers(3)
    cadence = _gate(time, rng.uniform(1.6, 3), rng.uniform(0.45, 0.7))
    if kind == 0:
        partials = rng.uniform(700, 1500) * np.r_[1, rng.uniform(1.05, 5.5, 9)]
        bell = _modes(1, partials, rng.uniform(0.2, 1, 10), rng.uniform(0.08, 0.4, 10))
        strikes = np.arange(0, rng.uniform(0.9, 1.8), 1 / rng.uniform(16, 40))
        return sequence(strikes, [bell * rng.uniform(0.5, 1) for _ in strikes])
    if kind == 1:
        steps = np.floor(time * rng.uniform(18, 45)) % rng.integers(2, 4)
        return _tone(_log_uniform(rng, 600, 2000) * rng.uniform(1.15, 1.33) ** steps, rng) * cadence
    beat = rng.uniform(0.09, 0.22)
    tune = rng.choice([0, 2, 4, 5, 7, 9, 12, 14, 16], rng.integers(6, 14))
    pitch = _log_uniform(rng, 450, 1100) * 2 ** (tune[(time // beat).astype(int) % len(tune)] / 12)
    return _tone(pitch, rng) * _gate(time, beat, 0.95) * np.exp(-(time % beat) * rng.uniform(0, 20))


def knock(rng: Rng) -> Array:
    """Knuckles on a door, in a short burst."""
    hertz = _log_uniform(rng, 70, 200) * np.exp(rng.uniform(0, 2.8, 30))
    gains, decays = (hertz / 200) ** -rng.uniform(0, 0.8), rng.uniform(0.01, 0.04) * (hertz / 200) ** -0.5
    click = _noise(0.25, 1500, 2, rng) * np.exp(-_time(0.25) / 0.006)
    count = rng.integers(3, 8)
    raps = [(_modes(0.25, hertz, gains * rng.normal(1, 0.25, 30), decays) + click) for _ in range(count)]
    return sequence(np.cumsum(rng.uniform(0.14, 0.28) * rng.uniform(0.93, 1.07, count)) - 0.12, raps)


def footsteps(rng: Rng) -> Array:
    """A walk: a heel's thud, then a sole's scuff."""
    time, corner, sole = _time(0.3), _log_uniform(rng, 600, 4000), rng.uniform(0.04, 0.11)

    def step() -> Array:
        heel = _noise(0.3, 150, 2, rng) * np.exp(-time / 0.025)
        scuff = np.exp(-time / 0.012) + rng.uniform(0.2, 0.6) * np.exp(-np.abs(time - sole) / 0.018)
        return (heel + 0.6 * _noise(0.3, corner, 1, rng) * scuff) * rng.uniform(0.6, 1)

    return sequence(np.cumsum(rng.uniform(0.42, 0.7) * rng.uniform(0.95, 1.05, 8)) - 0.39, [step() for _ in range(8)])


def piano(rng: Rng) -> Array:
    """A few bars of stiff, struck strings in a major key."""
    numbers, key = np.arange(1, 15), rng.integers(45, 60)

    def note(midi: int) -> Array:
        pitch = 440 * 2 ** ((midi - 69) / 12)
        hertz = pitch * numbers * np.sqrt(1 + 4e-4 * numbers**2)
        gains = np.abs(np.sin(numbers * np.pi / 8.5)) * np.exp(-hertz / 1400) / numbers**0.7
        strings = _modes(1.6, np.r_[hertz, hertz * 1.001], np.r_[gains, gains / 2], np.tile(0.7 / numbers**0.5, 2))
        hammer = 0.04 * _noise(1.6, 500, 2, rng) * np.exp(-_time(1.6) / 0.03)
        return (strings + hammer) * np.minimum(1, (1.6 - _time(1.6)) / 0.2) * rng.uniform(0.5, 1)

    beats = np.repeat(np.arange(8), rng.integers(1, 3, 8))
    notes = key + rng.choice([0, 4, 7, 9, 12, 14, 16, 19, 21, 24], len(beats))
    return sequence(beats * rng.uniform(0.3, 0.55), [note(midi) for midi in notes])


def engine(rng: Rng) -> Array:
    """Cylinders firing into an exhaust, at a speed that wanders."""
    time = _time(4)
    firing = np.cumsum(_log_uniform(rng, 18, 70) * (1 + 0.04 * _noise(4, 0.4, 3, rng))) / RATE
    cylinders = rng.uniform(0.6, 1, 4)[firing.astype(int) % 4]
    pulses = cylinders * np.exp(-(firing % 1) * rng.uniform(3, 7))
    clatter = _noise(4, _log_uniform(rng, 200, 1200), 1.2, rng) * (0.3 + pulses)
    return (rng.uniform(1, 3) * (pulses - pulses.mean()) + clatter) * _gate(time, 4, 1)


MAKERS: dict[str, Callable[[Rng], Array]] = {
    maker.__name__: maker for maker in (alarm, engine, footsteps, knock, phone, piano)
}


TRAINING_MAKERS = MAKERS | {maker.__name__: maker for maker in (mains_hum, noise, sine_wave, smoke_alarm)}
"""With the sounds whose name is not that of a class."""


def synthesise(name: str, rng: Rng) -> Array:
    """A float32 clip from one of the `TRAINING_MAKERS`, with a peak of 0.7."""
    clip = TRAINING_MAKERS[name](rng)
    return (0.7 * clip / np.abs(clip).max()).astype(np.float32)
