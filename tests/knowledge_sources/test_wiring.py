from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from casa.conventions import BLOCK, RATE
from casa.engine.scheduler import Scheduler
from casa.engine.session import Arrival
from casa.errors import CasaError
from casa.heads import bare_pair, default_head
from casa.hypotheses import Block, TwoEars
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.channel_check import ChannelCheck
from casa.knowledge_sources.front_end.spectral import SpectraSource
from casa.launch.assembly.options import Options
from casa.launch.cli import calibrate
from casa.records import Notice

SECONDS = np.arange(4 * RATE) / RATE
HISS = 1e-4 * np.random.default_rng(0).standard_normal((2, len(SECONDS)))
SYLLABLES = lfilter([0.02], [1, -0.9], np.random.default_rng(1).standard_normal(len(SECONDS))) * (SECONDS % 0.3 < 0.2)
CRACKLES = 0.3 * (np.random.default_rng(2).random(len(SECONDS)) < 8 / RATE)
HEAD, PAIR = default_head(), bare_pair(0.08)


def heard(head, azimuth, sound=SYLLABLES):
    return fftconvolve(sound[None], head.impulses[azimuth], axes=1)[:, : len(sound)] + HISS


def blocks(ears):
    return [Block(index, part) for index, part in enumerate(np.split(np.float32(ears), ears.shape[1] // BLOCK, 1))]


def check(input_blocks, **setup):
    """Whether each block may have directions, and the notices."""
    sources = {"check": ChannelCheck(Setup(**setup)), "spectra": SpectraSource(Setup())}
    pages = list(map(Scheduler(sources, [TwoEars]).process, input_blocks))
    return [page.has([TwoEars]) for page in pages], [page[Notice].message for page in pages if page.get(Notice)]


FAULTS = {
    "polarity is inverted": (heard(HEAD, 40) * [[1], [-1]], HEAD),
    "right microphone seems dead": (np.stack([heard(HEAD, 40)[0], 10 * HISS[1]]), HEAD),
    "left microphone seems dead": (np.stack([CRACKLES + 10 * HISS[0], heard(HEAD, 40)[1]]), HEAD),
    "need --mic-spacing": (heard(PAIR, 50), HEAD),
    "a head seems to stand": (heard(HEAD, 50), PAIR),
    "identical": (np.stack([SYLLABLES, SYLLABLES]) + 0.05, HEAD),
    "panned mono": (np.stack([SYLLABLES, 0.3 * SYLLABLES]), HEAD),
    "inverted copy": (np.stack([SYLLABLES, -0.5 * SYLLABLES]), HEAD),
    "left channel is silent": (np.stack([0 * SYLLABLES, SYLLABLES]), HEAD),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named_once_and_ends_when_it_is_mended(cause):
    ears, head = FAULTS[cause]
    directions, (message,) = check(blocks(np.hstack([ears, heard(head, 310)])), head=head)
    assert cause in message
    assert not any(directions[1:8]) and all(directions[10:])
    assert check(blocks(ears), head=head, trust_channels=True) == ([True] * 8, [])


@pytest.mark.parametrize("cause", ["polarity is inverted", "right microphone seems dead", "need --mic-spacing"])
def test_a_fault_is_remembered_through_silence_and_gaps(cause):
    after_a_gap = [replace(block, index=block.index + 50) for block in blocks(HISS)]
    directions, messages = check(blocks(FAULTS[cause][0]) + after_a_gap)
    assert not any(directions) and len(messages) == 1


def test_bare_microphones_show_at_once_in_a_sound_without_treble():
    vowels = sosfilt(butter(16, 3700, fs=RATE, output="sos"), SYLLABLES)
    assert "may not fit" in check(blocks(heard(PAIR, 40, vowels))[:1])[1][0]
    assert not any(check(blocks(heard(PAIR, 40, vowels)))[0][1:])
    assert all(check(blocks(heard(HEAD, 15, vowels)))[0])


def test_crosstalk_does_not_pass_for_a_live_microphone():
    left = heard(HEAD, 40)[0]
    directions, (message,) = check(blocks(np.stack([left, left / 100 + HISS[1]])))
    assert not any(directions) and "right microphone seems dead" in message


@pytest.mark.parametrize("head", [HEAD, PAIR, bare_pair(0.3)], ids=lambda head: head.name)
def test_healthy_microphones_keep_their_directions(head):
    beeps = [0.1 * np.sin(2 * np.pi * hertz * SECONDS) * (SECONDS % 1 < 0.6) for hertz in (100, 520, 3100)]
    for sound in (0 * SYLLABLES, SYLLABLES, *beeps):
        for azimuth in (5, 20, 90, 200):
            for gain in (0.5, 2):
                assert check(blocks(heard(head, azimuth, sound) * [[1], [gain]]), head=head) == ([True] * 8, [])


def test_a_hum_at_a_node_of_the_room_is_not_inverted_polarity():
    hum = 0.1 * np.sin(2 * np.pi * 150 * SECONDS)
    assert check(blocks(np.stack([hum, -hum]) + 10 * HISS)) == ([True] * 8, [])


def test_a_bump_on_one_microphone_costs_no_directions():
    ears = heard(HEAD, 40)
    ears[0, 5 * BLOCK + 1000 : 6 * BLOCK - 1000] += 5000 * HISS[0, : BLOCK - 2000]
    assert check(blocks(ears)) == ([True] * 8, [])


def test_digital_zeros_are_silence_in_a_file_and_a_muted_microphone_when_live():
    zeros = blocks(0 * HISS)
    assert check(zeros) == ([True] * 8, [])
    directions, (message,) = check([replace(block, stamp=1.0) for block in zeros], trust_channels=True)
    assert not any(directions) and "muted" in message


@pytest.mark.parametrize(
    ("ears", "cause"),
    [
        (heard(HEAD, 290), "swapped"),
        (heard(HEAD, 70) * [[1], [-1]], "polarity is inverted"),
        (heard(HEAD, 290) * [[-1], [1]], "polarity is inverted"),
        (FAULTS["right microphone seems dead"][0], "right microphone seems dead"),
        (0 * HISS, "muted"),
    ],
)
def test_calibration_names_the_fault(ears, cause, tmp_path, monkeypatch):
    @contextmanager
    def opened(stop):
        yield None, np.hstack([HISS * ears.any(), ears])

    monkeypatch.setattr(calibrate, "live_arrivals", lambda samples: map(Arrival, blocks(samples)))
    with pytest.raises(CasaError, match=cause):
        calibrate.calibrate(SimpleNamespace(open=opened, channels=None), Options(), tmp_path / "profile.toml", 4)
    assert not (tmp_path / "profile.toml").exists()


def test_a_head_that_has_shown_its_shadow_outlasts_sounds_without_one():
    shadowless = [heard(PAIR, azimuth) for azimuth in (30, 80, 280, 330)]
    assert check(blocks(np.hstack([heard(HEAD, 40), heard(HEAD, 300), *shadowless]))) == ([True] * 48, [])


def test_one_place_without_a_shadow_is_outweighed_by_the_first_sound_with_one():
    directions, _ = check(blocks(np.hstack([*[heard(PAIR, 50)] * 5, heard(HEAD, 40)])))
    assert directions == [False] * 40 + [True] * 8


def test_slight_evidence_of_bare_microphones_is_told_once_and_costs_no_directions():
    directions, (message,) = check(blocks(heard(bare_pair(0.03), 35)))
    assert all(directions) and "may not fit the head" in message


def test_the_motor_of_a_turning_pair_is_not_taken_for_a_shadow():
    turning = [replace(block, yaw=np.linspace(0, 20, 33) + 20 * block.index) for block in blocks(heard(HEAD, 50))]
    assert check(turning, head=PAIR) == ([True] * 8, [])
