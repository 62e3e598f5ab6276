import numpy as np
import pytest
from conftest import pieces
from scipy import stats

from casa.hypotheses import Modulation, Ratemap, SpectralFeatures
from casa.knowledge_sources.front_end.gammatone import GammatoneBank, RatemapExtractor, hair_cells
from casa.knowledge_sources.front_end.level import LevelControl
from casa.knowledge_sources.front_end.modulation import ModulationExtractor
from casa.knowledge_sources.front_end.ratemap_features import Predecessors, onset_strength, spectral_features
from casa.knowledge_sources.thesis.features import Window
from casa.knowledge_sources.thesis.moments import l_ratios

NOISE = np.random.default_rng(0).standard_normal((20_000, 2)).astype(np.float32)


def representations(chunks, levelled=False):
    level, bank, ratemap, ams = LevelControl(), GammatoneBank(), RatemapExtractor(), ModulationExtractor()
    predecessors, parts = Predecessors(), []
    for chunk in chunks:
        samples = level.process(chunk.T) if levelled else chunk.T
        power = ratemap.process(hair_cells(bank.process(samples)))
        frames = power, predecessors.of(power)
        parts.append((samples.T, power, onset_strength(*frames), spectral_features(*frames), ams.process(samples)))
    names = ("signal", "ratemap", "onset", "spectral", "ams")
    return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def window_on(heard):
    window = Window()
    window.advance(Ratemap(heard["ratemap"]), Modulation(heard["ams"]), SpectralFeatures(heard["spectral"]))
    return window


@pytest.fixture(scope="module")
def golden(shared):
    return np.load(shared / "reference" / "afe_golden.npz")


def test_representations_match_two_ears(golden):
    plain, levelled = (representations(np.split(golden["signal"], 2), each) for each in (False, True))
    ours = plain | {"signal_agc": levelled["signal"], "ratemap_agc": levelled["ratemap"]}
    for name, values in ours.items():
        peak = np.abs(golden[name]).max(axis=(0, 2), keepdims=True) if name == "spectral" else np.abs(values).max()
        np.testing.assert_allclose(values / peak, golden[name] / peak, rtol=0, atol=1e-3, err_msg=name)


def test_the_block_vector_matches_two_ears(golden):
    ours = window_on(representations(np.split(golden["signal"], 2))).block_vector()
    np.testing.assert_allclose(ours, golden["block_vector"], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_representations_ignore_the_chunking(seed):
    whole, cut = representations([NOISE], True), representations(pieces(NOISE, seed), True)
    for name in whole:
        np.testing.assert_allclose(whole[name], cut[name], rtol=1e-6, err_msg=name)


def test_l_moments_match_scipy():
    values = np.c_[np.random.default_rng(0).gamma(2, size=(50, 3)), np.full(50, 0.1)]
    ours = l_ratios(values, 4).reshape(4, 4)
    np.testing.assert_allclose(ours[:3], stats.lmoment(values[:, :3]).T)
    np.testing.assert_allclose(ours[3], [0.1, 0, 0, 0], atol=1e-12)


def test_a_mask_acts_linearly_on_the_compressed_ams():
    window = window_on(representations([NOISE]))
    whole, half = window.stream_vectors(np.ones((2, 32, 64)) * [[[1]], [[0.5]]])
    ams = slice(46 * 7, 1090)
    np.testing.assert_allclose(whole[ams], window.block_vector()[ams], atol=1e-6)
    np.testing.assert_allclose(half[ams], whole[ams] / 2, atol=1e-6)
    assert half[-2:] == pytest.approx([0.5 * 50 * 32, 2])


def test_silence_gives_finite_features():
    window = window_on(representations([np.zeros((16_000, 2), np.float32)], True))
    for vector in (window.block_vector(), window.frame_vectors(), window.stream_vectors(np.zeros((1, 32, 64)))):
        assert np.isfinite(vector).all()
