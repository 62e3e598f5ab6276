"""Kinds of training scenes that only a user's recipe asks for."""

import numpy as np
import pytest

from casa.models.data.corpus import Data
from casa.models.data.mixtures import MixtureSettings, draw_mixture

ALONE = {"blocks": 4, "counts": [0, 1], "free_field": 1, "turning": 0, "moving": 0, "own_noise": 0, "noiseless": 1}


@pytest.mark.parametrize("seed", range(3))
def test_a_raised_source_is_labelled_with_the_direction_that_has_its_delay(sounds, seed):
    settings = MixtureSettings(**ALONE, bare_pairs=1, raised=1)
    scene = draw_mixture(Data(sounds).corpus("train"), settings, np.random.default_rng(seed))
    left, right = np.fft.rfft(scene.ears)
    bins = np.linspace(0, scene.head.spectra.shape[-1] - 1, len(left)).round().astype(int)
    cross = np.zeros(scene.head.spectra.shape[-1], complex)
    np.add.at(cross, bins, left * right.conj())
    fits = ((scene.head.spectra[:, 0] * scene.head.spectra[:, 1].conj()).conj() @ cross).real
    heard, labelled = np.sin(np.radians([fits.argmax(), scene.block_azimuths[0, 0]]))
    assert scene.elevations[0] != 0 and heard == pytest.approx(labelled, abs=0.03)
