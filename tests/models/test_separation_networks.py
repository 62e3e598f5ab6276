"""The networks that extract a sound from a whole stretch."""

import numpy as np
import pytest
import torch

from casa.knowledge_sources.segregation import frames
from casa.models.networks import transforms
from casa.models.networks.gridnet import GridNet
from casa.models.networks.separator import SeparatorNetwork
from casa.models.networks.shapes import GridNetShape, SeparatorShape
from casa.models.training.recipe import load_recipe


@pytest.mark.parametrize(("samples", "window"), [(1, 256), (1000, 256), (8000, 1024), (8192, 4096)])
def test_training_and_use_take_the_same_spectra_and_get_the_sound_back(samples, window):
    sound = np.random.default_rng(0).standard_normal((2, samples), np.float32)
    planes = frames.as_planes(frames.analysed(sound, window))
    in_training = transforms.analysed(torch.from_numpy(sound)[None], window)
    np.testing.assert_allclose(in_training, planes, atol=1e-5)
    np.testing.assert_allclose(frames.synthesised(frames.from_planes(planes), samples), sound, atol=1e-5)
    np.testing.assert_allclose(transforms.synthesised(in_training, samples)[0], sound, atol=1e-5)


@pytest.mark.parametrize(
    ("concatenate", "joined", "total"), [("frequency", 129, 1_682_133), ("features", 48, 1_638_960)]
)
def test_ts_tfgridnet_has_the_parameters_that_the_papers_sizes_give(concatenate, joined, total):
    """D = 48, 128 units, kernel 4, 4 heads and an embedding of 512, for 13 classes and 129 bins of two ears."""
    encoder = (4 * 9 * 48 + 48) + 2 * 48
    embedding = 13 * 512 + (512 * 48 + 48) + 1 + (48 * 48 + 48)
    join = (2 * joined * joined + joined) + 1 + (joined * joined + joined)
    lstm = 2 * 4 * 128 * (4 * 48 + 128 + 2)
    recurrence = 2 * 48 + lstm + (256 * 48 * 4 + 48)
    query = 4 * ((48 * 4 + 4) + 1 + 2 * 129 * 4)
    value = 4 * ((48 * 12 + 12) + 1 + 2 * 129 * 12)
    attention = 2 * query + value + (48 * 48 + 48) + 1 + 2 * 129 * 48
    decoder = 48 * 9 * 4 + 4
    by_hand = encoder + embedding + join + 2 * (2 * recurrence + attention) + decoder
    network = GridNet(13, load_recipe("extractor_paper").network.model_copy(update={"concatenate": concatenate}))
    assert sum(each.numel() for each in network.parameters()) == by_hand == total


@pytest.mark.parametrize(("concatenate", "stride"), [("frequency", 1), ("features", 3), ("features", 4)])
def test_ts_tfgridnet_heeds_the_class_looks_ahead_and_maps_spectra(concatenate, stride):
    torch.manual_seed(0)
    network = GridNet(3, GridNetShape(concatenate=concatenate, width=8, units=4, stride=stride))
    spectra, label = torch.randn(1, 2, 2, 14, 129), torch.tensor([0])
    spectra[..., 0, :] = 0
    estimate = network(spectra, label)
    assert estimate.shape == spectra.shape
    assert estimate[..., 0, :].abs().mean() > 1e-3  # a mask could give nothing here
    assert not torch.allclose(network(spectra, label + 1), estimate, atol=1e-4)
    spectra[..., -1, :] *= -1
    assert not torch.allclose(network(spectra, label)[..., 0, :], estimate[..., 0, :], atol=1e-6)


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_the_separator_starts_as_the_wiener_filter_even_in_silence(level):
    spectra = level * torch.randn(1, 2, 4, 2, 5, 513)
    estimate = SeparatorNetwork(3, SeparatorShape())(spectra, torch.tensor([3]))
    torch.testing.assert_close(estimate, spectra[:, :, -1])
