import numpy as np
import pytest
from conftest import pieces

from casa.audio.stft import MEAN_SQUARE_PER_POWER, InverseStft, Stft
from casa.conventions import BLOCK, HOP
from casa.knowledge_sources.front_end.bands import CENTRES_HZ, band_covariance
from casa.knowledge_sources.front_end.binaural import BinauralExtractor
from casa.knowledge_sources.front_end.cues import CueExtractor
from casa.knowledge_sources.front_end.gammatone import GammatoneBank, RatemapExtractor, hair_cells

NOISE = np.random.default_rng(0).standard_normal((3 * BLOCK, 2)).astype(np.float32)


def auditory(chunks):
    bank, ratemap, binaural = GammatoneBank(), RatemapExtractor(), BinauralExtractor()
    parts = []
    for chunk in chunks:
        filtered = bank.process(chunk.T)
        cues = binaural.process(hair_cells(filtered))
        parts.append(
            (filtered, ratemap.process(hair_cells(filtered)), cues.correlation, cues.itd, cues.ild, cues.coherence)
        )
    names = ("gammatone", "ratemap", "ccf", "itd", "ild", "coherence")
    return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def test_matches_the_two_ears_front_end(shared):
    golden = np.load(shared / "reference" / "afe_golden.npz")
    ours = auditory(np.split(golden["signal"], 2))
    ours |= {"gammatone_left": ours.pop("gammatone")[:800, 0], "cf32": GammatoneBank().centres}
    for name, values in ours.items():
        np.testing.assert_allclose(values, golden[name], rtol=0, atol=1e-3 * np.abs(golden[name]).max(), err_msg=name)


@pytest.mark.parametrize("seed", range(3))
def test_auditory_stages_ignore_the_chunking(seed):
    whole, cut = auditory([NOISE]), auditory(pieces(NOISE, seed))
    for name in whole:
        np.testing.assert_array_equal(whole[name], cut[name], err_msg=name)


def test_a_source_on_the_left_has_negative_itd_and_ild():
    heard = auditory([np.stack([NOISE[5:, 0], 0.5 * NOISE[:-5, 0]], axis=1)])
    assert np.median(heard["itd"]) == pytest.approx(-5 / 16_000, abs=1e-5)
    assert np.median(heard["ild"]) == pytest.approx(-6.02, abs=0.1)


def test_silence_has_no_direction():
    heard = auditory([np.zeros((BLOCK, 2))])
    assert not heard["itd"].any() and not heard["ild"].any()


@pytest.mark.parametrize("seed", range(3))
def test_spectra_ignore_the_chunking(seed):
    stft = Stft()
    cut = np.concatenate([stft.process(chunk.T) for chunk in pieces(NOISE, seed)], axis=1)
    np.testing.assert_allclose(cut, Stft().process(NOISE.T), atol=1e-4)


def test_a_tone_keeps_its_band_level_and_phase_despite_an_offset():
    time = np.arange(BLOCK) / 16_000
    ears = np.float32([np.sin(2 * np.pi * 1000 * time + 0.7), np.sin(2 * np.pi * 1000 * time)]) + 3
    left, _, real, imaginary = band_covariance(Stft().process(ears))[2:].mean(axis=0)
    assert CENTRES_HZ[left.argmax()] == pytest.approx(1000, abs=40)
    assert left.sum() * MEAN_SQUARE_PER_POWER == pytest.approx(0.5, rel=0.01)
    assert np.arctan2(imaginary.sum(), real.sum()) == pytest.approx(0.7, abs=0.01)


def test_resynthesis_gives_the_sound_back_one_hop_later():
    sound, inverse = np.diff(NOISE.T, prepend=np.float32(0)), InverseStft()
    again = np.concatenate([inverse.process(part) for part in np.split(Stft().process(sound), [1, 40], axis=1)], axis=1)
    assert np.std(again[:, 2 * HOP :] - sound[:, HOP:-HOP]) < 1e-3


def test_cues_ignore_chunking_and_level():
    covariance, extractor = band_covariance(Stft().process(NOISE.T)), CueExtractor()
    by_block = [extractor.process(np.float32(1e-6) * block) for block in np.split(covariance, 3)]
    for whole, parts in zip(CueExtractor().process(covariance), zip(*by_block, strict=True), strict=True):
        np.testing.assert_allclose(np.concatenate(parts), whole, atol=2e-3)
