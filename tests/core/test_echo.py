"""The echo canceller, against mixtures whose parts are known."""

from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import soxr
from scipy.signal import fftconvolve

import casa.sim
from casa.audio.echo import canceller
from casa.audio.echo.played import PlayedAudio
from casa.audio.own_voice import LAPSES_SECONDS, LINGERS_SECONDS, OwnVoice
from casa.conventions import BLOCK, HOP, RATE, decibels
from casa.heads import default_head
from casa.sim.library import read_clip
from casa.sim.rooms import FreeField

LENGTH = 12 * RATE
SOUNDS = Path(casa.sim.__file__).parent / "sounds"
SAID = np.resize(read_clip(SOUNDS / "male_speech.ogg"), LENGTH)
SAID /= np.abs(SAID).max()
OTHER = np.resize(read_clip(SOUNDS / "female_speech.ogg"), LENGTH)
NOISE = np.random.default_rng(0).normal(0, 3e-4, (2, LENGTH)).astype(np.float32)
STILL = np.zeros(LENGTH // HOP + 1)
LATE = slice(8 * RATE, None)


def level(samples):
    return decibels(np.mean(samples**2))


def at_the_ears(dry, azimuth, level_db, yaw=STILL):
    image = FreeField(default_head()).render(dry.astype(np.float32), STILL + azimuth, yaw)
    return image * 10 ** ((level_db - level(image)) / 20)


def echo(delay=1600, yaw=STILL, said=SAID):
    return at_the_ears(np.pad(np.tanh(said), (delay, 0))[:LENGTH], 10, -25, yaw)


def cleaned(ears, reference, yaw=STILL, size=BLOCK, voice=None):
    voice = voice or OwnVoice(has_reference=True)
    rows = np.vstack([ears, reference], dtype=np.float32)
    pieces = [
        voice.clean(start, rows[:, start : start + size], yaw[start // HOP : (start + size) // HOP + 1])
        for start in range(0, rows.shape[1], size)
    ]
    samples = np.concatenate([each.samples for each in pieces], axis=1)
    own_voice = np.concatenate([each.own_voice for each in pieces])
    return samples, own_voice, [notice.message for each in pieces for notice in each.notices]


def differences(ears):
    """The left ear's lead in µs, and its level over the right ear's in dB."""
    left, right = scipy.fft.rfft(ears)
    correlation = scipy.fft.fftshift(scipy.fft.irfft(right * left.conj(), 8 * ears.shape[1]))
    return (correlation.argmax() - len(correlation) // 2) / (8 * RATE) * 1e6, level(ears[0]) - level(ears[1])


@pytest.mark.parametrize(("delay", "gain"), [(0, 1), (1600, -0.01), (4000, 30_000)])
def test_the_echo_goes_whatever_its_delay_and_the_references_scale(delay, gain):
    out, _, notices = cleaned(echo(delay) + NOISE, gain * SAID)
    assert level(out[:, 3 * RATE :]) < -25 - 35
    assert not notices


def test_a_talker_below_the_echo_keeps_level_and_direction():
    talker = at_the_ears(OTHER, 60, -35) * (np.arange(LENGTH) >= 5 * RATE)
    out, own_voice, _ = cleaned(echo() + talker + NOISE, SAID)
    assert level(out[:, LATE]) == pytest.approx(level(talker[:, LATE]), abs=1)
    (time, shadow), (true_time, true_shadow) = differences(out[:, LATE]), differences(talker[:, LATE])
    assert time == pytest.approx(true_time, abs=16)
    assert shadow == pytest.approx(true_shadow, abs=0.5)
    assert np.mean(talker[:, own_voice.repeat(HOP)] ** 2) < 0.1 * np.mean(talker[:, LATE] ** 2)


def in_a_hall(ears, t60=3.0):
    """With a tail 12 dB below, which lasts ten times as long as the filter."""
    seconds = np.arange(round(t60 * RATE)) / RATE
    response = np.random.default_rng(1).standard_normal((2, len(seconds))) * 10 ** (-3 * seconds / t60)
    tail = fftconvolve(ears, response, axes=1)[:, :LENGTH]
    return ears + tail * 10 ** ((level(ears) - 12 - level(tail)) / 20)


def test_most_of_a_halls_long_tail_is_known_as_the_robots_own():
    _, own_voice, _ = cleaned(in_a_hall(echo()) + NOISE, SAID)
    assert own_voice.repeat(HOP)[LATE].mean() > 0.6


def test_a_lasting_tone_is_not_learned_as_echo():
    tone = at_the_ears(np.sin(2 * np.pi * 3100 * np.arange(LENGTH) / RATE), 60, -35) * (np.arange(LENGTH) >= 4 * RATE)
    out, own_voice, _ = cleaned(echo() + tone + NOISE, SAID)
    assert level(out[:, LATE]) == pytest.approx(level(tone[:, LATE]), abs=1)
    assert not own_voice.repeat(HOP)[LATE].any()


@pytest.mark.parametrize("speed", [40, 180])
def test_a_turning_head_does_not_hear_the_echo(speed):
    yaw = np.clip((np.arange(len(STILL)) * HOP / RATE - 8) * speed, 0, 90)
    out, _, _ = cleaned(echo(yaw=yaw) + NOISE, SAID, yaw)
    assert level(out[:, LATE]) < -25 - 25


def test_a_delay_that_jumps_is_found_again():
    said = SAID * (np.abs(np.arange(LENGTH) / RATE - 6) > 1)
    ears = np.where(np.arange(LENGTH) < 6 * RATE, echo(800, said=said), echo(2000, said=said))
    out, _, _ = cleaned(ears + NOISE, said)
    assert level(out[:, LATE]) < -25 - 25


def test_the_cutting_does_not_matter():
    ears = (echo() + at_the_ears(OTHER, 60, -35) + NOISE)[:, : 3 * RATE]
    whole, whole_flags, _ = cleaned(ears, SAID[: 3 * RATE], size=3 * RATE)
    for size in (500, 1500):
        out, flags, _ = cleaned(ears, SAID[: 3 * RATE], size=size)
        np.testing.assert_allclose(out, whole, atol=1e-6)
        assert (flags == whole_flags).all()


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (lambda ears: np.zeros(LENGTH), canceller.SILENT),
        (lambda ears: OTHER, canceller.UNHEARD),
        (lambda ears: np.sin(np.arange(LENGTH) * 0.1), canceller.UNHEARD),
        (lambda ears: ears.mean(axis=0), canceller.MICROPHONE),
    ],
)
def test_a_useless_reference_changes_nothing_and_is_named(reference, message):
    ears = (echo() + NOISE).astype(np.float32)
    out, own_voice, notices = cleaned(ears, reference(ears))
    assert (out == ears).all()
    assert not own_voice.any()
    assert notices == [message]


def test_a_robot_that_has_fallen_silent_hears_as_before():
    said = SAID * (np.arange(LENGTH) < 5 * RATE)
    ears = echo(said=said) + at_the_ears(OTHER, 60, -35) + NOISE
    out, own_voice, _ = cleaned(ears, said)
    np.testing.assert_allclose(out[:, LATE], ears[:, LATE], atol=1e-5)
    assert not own_voice.repeat(HOP)[LATE].any()


def test_a_muted_microphone_stays_silent_and_the_echo_goes_afterwards():
    muted = slice(4 * RATE, 7 * RATE)
    ears = echo() + NOISE
    ears[:, muted] = 0
    out, _, _ = cleaned(ears, SAID)
    assert not out[:, muted].any()
    assert level(out[:, LATE]) < -25 - 25


@pytest.mark.parametrize("rate", [8_000, 16_000, 22_050, 48_000])
def test_playback_in_pieces_is_the_whole_resampled(rate):
    sound = soxr.resample(SAID[:RATE], RATE, rate)
    played = PlayedAudio()
    for start in range(0, rate, 777):
        played.add(sound[start : start + 777], rate, time=0.5)
    played.stop(1.25)
    expected = np.pad(soxr.resample(sound, rate, RATE)[:12_000], (8_000, 12_000))
    np.testing.assert_allclose(
        np.concatenate([played.read(at, 500) for at in range(0, 32_000, 500)]), expected, atol=1e-3
    )


def test_speaking_lingers_and_lapses():
    voice = OwnVoice()
    voice.speaking(True, 1)
    voice.speaking(False, 2)
    voice.speaking(True, 10)
    hops = 60 * RATE // HOP
    flags = voice.clean(0, np.zeros((2, hops * HOP), np.float32), np.zeros(hops + 1)).own_voice
    edges = np.flatnonzero(np.diff(flags, prepend=False)) * HOP / RATE
    assert edges == pytest.approx([1, 2 + LINGERS_SECONDS, 10, 10 + LAPSES_SECONDS], abs=HOP / RATE)
