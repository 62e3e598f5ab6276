"""The soft masks of Trowitzsch et al. (2019): in each band, ITD and ILD are Gaussian around a direction's."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import scipy.fft

from casa.conventions import FRAMES, RATE, Array
from casa.engine.blackboard import View
from casa.heads import Head, degree_index
from casa.hypotheses import BinauralCues, Masks, Spectra, Tracks
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.binaural import BinauralExtractor
from casa.knowledge_sources.front_end.gammatone import GammatoneBank, hair_cells
from casa.knowledge_sources.front_end.layout import require_standard
from casa.knowledge_sources.segregation.grids import on_spectral_grid
from casa.knowledge_sources.segregation.streams import as_hypothesis, frame_azimuths, sounding

_HARMONICS = np.arange(1, 16, 2)


def _basis(azimuths: Array) -> Array:
    """[..., 9]: 1 and the odd sines, so that front and back are the same."""
    sines = np.sin(np.radians(azimuths)[..., None] * _HARMONICS)
    return np.concatenate([np.ones_like(sines[..., :1]), sines], axis=-1)


def _pairs(cues: BinauralCues) -> Array:
    """[frames, bands, 2]: ITD in ms and ILD in dB."""
    require_standard(cues.grid)
    return np.stack([cues.itd * 1e3, cues.ild], axis=-1)


@lru_cache(maxsize=4)
def fit(head: Head, bands: int) -> tuple[Array, Array]:
    """Coefficients [9, bands, 2] and precisions [bands, 2, 2], from white noise clean and in diffuse noise."""
    rng, samples = np.random.default_rng(0), RATE // 8
    azimuths = np.arange(-90.0, 91, 5)
    responses = scipy.fft.rfft(head.impulses, samples)

    def heard_from(directions: Array) -> Array:
        noise = scipy.fft.rfft(rng.standard_normal((len(directions), 1, samples)))
        ears = scipy.fft.irfft((noise * responses[degree_index(directions)]).sum(axis=0))
        return ears / ears.std()

    observed, designs = [], []
    for azimuth in azimuths:
        for noise_gain in (0, 0.1, 0.32, 1):
            ears = heard_from(azimuth[None]) + noise_gain * heard_from(np.arange(0.0, 360, 10))
            observed.append(_pairs(BinauralExtractor().process(hair_cells(GammatoneBank(bands).process(ears)))))
            designs.append(_basis(np.full(len(observed[-1]), azimuth)))
    pairs, design = np.concatenate(observed), np.concatenate(designs)
    coefficients = np.tensordot(np.linalg.pinv(design), pairs, 1)
    residuals = pairs - np.tensordot(design, coefficients, 1)
    return coefficients, np.linalg.inv(np.einsum("nbi,nbj->bij", residuals, residuals) / len(residuals))


class GaussianMasks(KnowledgeSource):
    """Equal priors, no stream for the rest and no smoothing: a lone source gets everything."""

    needs = (Tracks, BinauralCues, Spectra)
    gives = (Masks,)
    optional = True

    def run(self, board: View) -> Iterator[Masks]:
        tracks, pairs = sounding(board[Tracks]), _pairs(board[BinauralCues])
        frames, bands, _ = pairs.shape
        coefficients, precisions = fit(self.setup.head, bands)
        azimuths = frame_azimuths(tracks, board.block)[:, np.arange(frames) * FRAMES // frames]
        errors = pairs - np.tensordot(_basis(azimuths), coefficients, 1)
        fits = -0.5 * np.einsum("stbi,bij,stbj->stb", errors, precisions, errors)
        shares = np.exp(fits - fits.max(axis=0, initial=-np.inf))
        shares /= shares.sum(axis=0)
        masks = on_spectral_grid(shares)
        yield as_hypothesis(tracks, np.stack([masks, masks], axis=1, dtype=np.float32), board[Spectra])
