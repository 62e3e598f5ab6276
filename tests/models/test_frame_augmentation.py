"""What is done to frames in training, against what the front end makes of the same change to the sound."""

import numpy as np
import pytest
import torch
from scipy.signal import butter, sosfilt

from casa.engine.scheduler import Scheduler
from casa.hypotheses import Block, Modulation, Ratemap
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.auditory import HairCellSource, ModulationSource, RatemapSource
from casa.knowledge_sources.thesis.features import Window
from casa.models.data.frame_augmentation import equalised, overlaid


def frames_of(second):
    """[1, frames, 160] of the second half of a second of sound."""
    stages = {each.__name__: each(Setup()) for each in (HairCellSource, RatemapSource, ModulationSource)}
    scheduler, window = Scheduler(stages, [Ratemap, Modulation]), Window()
    for index, samples in enumerate(second.astype(np.float32).reshape(2, -1)):
        page = scheduler.process(Block(index, np.stack([samples, samples])))
        window.advance(page[Ratemap], page[Modulation])
    return torch.as_tensor(window.frame_vectors())[None]


def noise(low, high):
    white = np.random.default_rng(low).standard_normal(16_000)
    return sosfilt(butter(2, (low, high), "bandpass", output="sos", fs=16_000), white)


@pytest.mark.parametrize(("ratio_db", "shares", "tolerance"), [(0.0, (0.5, 0.5), 0.03), (-6.0, (0.2, 0.8), 0.04)])
def test_overlaid_frames_are_near_those_of_the_summed_sounds(ratio_db, shares, tolerance):
    low, high = noise(100, 600), noise(2_000, 6_000)
    true = frames_of(np.sqrt(shares) @ [low, high]).mean(dim=1)
    made = overlaid(frames_of(low), frames_of(high), torch.tensor([ratio_db])).mean(dim=1)
    torch.testing.assert_close(made, true, rtol=tolerance, atol=0)


def test_the_equaliser_changes_ratemap_and_ams_as_a_real_gain_does():
    torch.manual_seed(0)
    frames = frames_of(noise(100, 6_000))
    ratios = (equalised(frames) / frames)[0, -1]
    gain = float(ratios[0]) ** 5  # of the amplitude in the lowest band, whose power the ratemap raises to 0.1
    lowest_bands = [0, *range(32, 160, 16)]
    true = (frames_of(gain * noise(100, 6_000)) / frames)[0, -1]
    assert gain != pytest.approx(1, abs=0.1)
    torch.testing.assert_close(ratios[lowest_bands], true[lowest_bands], rtol=1e-3, atol=0)
