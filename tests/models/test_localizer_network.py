"""What the localizer's training relies on."""

from dataclasses import replace

import numpy as np
import torch

from casa.heads import Head, bare_pair, default_head
from casa.knowledge_sources.localization.geometry import grid_templates
from casa.launch.assembly.preset import load_preset
from casa.models.data.corpus import Data
from casa.models.data.mixtures import MixtureSettings, draw_mixture
from casa.models.networks.head_kinds import kind_of_head
from casa.models.training.aids import Aids
from casa.models.training.recipe import load_recipe
from casa.models.training.tasks.localizer import LocalizerTask, as_batch, with_ears_swapped


def test_swapping_a_batchs_ears_gives_the_example_of_the_mirrored_scene(sounds):
    corpus, rng = Data(sounds).corpus("train"), np.random.default_rng(0)
    task = LocalizerTask(load_recipe("localizer"), corpus, Aids(load_preset("where")))
    lopsided = Head("lopsided", np.roll(default_head().impulses, 7, axis=0))
    scene = draw_mixture(corpus, MixtureSettings(blocks=2, counts=[0, 0, 1], turning=1), rng)
    scene = replace(scene, assumed_head=lopsided)
    mirrored_head = Head("mirrored", lopsided.impulses[-np.arange(360), ::-1])
    mirrored = replace(scene, ears=scene.ears[::-1], azimuths=-scene.azimuths, yaw=-scene.yaw)
    expected = as_batch([task.example(replace(mirrored, assumed_head=mirrored_head), rng)])
    torch.testing.assert_close(with_ears_swapped(as_batch([task.example(scene, rng)])), expected, atol=5e-3, rtol=0)


def test_the_kind_of_head_tells_a_shadow_from_a_pair_and_spans_the_pairs_sizes():
    heads = [default_head(), bare_pair(0.03), bare_pair(0.3)]
    kinds = kind_of_head(torch.tensor(np.array([grid_templates(head)["traits"] for head in heads])))
    np.testing.assert_allclose(kinds, [[0, 0, 0], [1, -1, 1], [1, 1, 1]], atol=0.1)
