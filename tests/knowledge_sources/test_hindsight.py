"""How a recording is cut into windows, and how its sources are picked with hindsight."""

import numpy as np
import pytest

from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES
from casa.hypotheses import Block, Masks
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.segregation.file_extractor import FileExtractor
from casa.knowledge_sources.segregation.stretch import Heard
from casa.knowledge_sources.segregation.wanted import weights_of_name, weights_towards
from casa.models import SHIPPED
from casa.records import Scene, Source


def source(number, dog=0.0, azimuth=0.0, tag=None):
    places = {"azimuth": azimuth, "world_azimuth": azimuth, "mirror_probability": 0}
    return Source(id=number, active=True, confidence=1, level_db=0, label=None, scores={"dog": dog}, tag=tag, **places)


def heard(index, *sources, samples=None, length=BLOCK, detected=()):
    times = {"block": index, "start": index * BLOCK_SECONDS, "end": (index + 1) * BLOCK_SECONDS, "stamp": None}
    found = {"count": len(sources), "sources": sources, "classes": {"dog": 0}, "detected": detected}
    ids = np.array([each.id for each in sources], int)
    masks = Masks(ids, np.zeros((len(ids), 2, FRAMES, BANDS), np.float32), np.zeros(len(ids)))
    return Heard(Block(index, samples, length=length), Scene(input="", head_yaw=0, missing=[], **times, **found), masks)


class Halving(FileExtractor):
    most_blocks = 0

    def extract(self, wanted, heard, window):
        self.most_blocks = max(self.most_blocks, len(heard))
        return np.concatenate([each.block.samples for each in heard[window]], axis=1)[None] / 2


@pytest.mark.parametrize(
    "indices", [*(range(count) for count in (1, 16, 17, 31, 32, 33, 150)), [*range(40), *range(43, 45), *range(50, 70)]]
)
def test_passages_hold_each_sample_once_in_its_place_with_bounded_memory(indices):
    sound = np.random.default_rng(0).standard_normal((2, (indices[-1] + 1) * BLOCK), np.float32)
    stage = Halving(Setup(), FileExtractor.Options(model=SHIPPED / "separator.onnx"))
    expected, placed = np.zeros_like(sound), np.zeros_like(sound)
    passages = []
    for index in indices:
        length = 77 if index == indices[-1] else BLOCK
        passages += stage.hear(heard(index, samples=sound[:, index * BLOCK :][:, :BLOCK], length=length))
        expected[:, index * BLOCK :][:, :length] = sound[:, index * BLOCK :][:, :length]
    for passage in [*passages, *stage.finish()]:
        np.testing.assert_allclose(2 * passage.sounds[0], passage.ears, atol=1e-6)
        placed[:, passage.start :][:, : passage.ears.shape[1]] += passage.ears
    np.testing.assert_array_equal(placed, expected)
    assert stage.most_blocks <= 48


def test_a_name_that_comes_late_holds_for_the_whole_sound_and_not_for_the_next():
    blocks = [heard(index, source(1, dog=0.9 if index >= 3 else 0.01)) for index in range(6)]
    blocks += [heard(index) for index in range(6, 12)] + [heard(index, source(1)) for index in range(12, 16)]
    weights = weights_of_name("dog", True, [1], blocks)[0]
    assert (weights[:6] > 0.99).all() and (weights[12:] < 0.01).all()


def test_a_doubtful_sound_is_taken_only_if_it_is_expected_and_none_is_surer():
    alone, with_rival = [heard(0, source(1, dog=0.08))], [heard(0, source(1, dog=0.08), source(2, dog=0.9))]
    assert weights_of_name("dog", True, [1], alone)[0, 0] > 0.9
    assert weights_of_name("dog", False, [1], alone)[0, 0] < 0.1
    doubtful, sure, _ = weights_of_name("dog", True, [1, 2], with_rival)[:, 0]
    assert doubtful < 0.01 and sure > 0.99


def test_a_tag_counts_for_its_wider_names_and_a_class_on_no_source_takes_the_rest():
    blocks = [heard(0, source(1, tag="meow"), source(2), detected=["dog"])]
    assert weights_of_name("cat", True, [1, 2], blocks)[:, 0] == pytest.approx([1, 0, 0], abs=1e-3)
    assert weights_of_name("dog", True, [1, 2], blocks)[:, 0] == pytest.approx([0, 0, 1], abs=1e-3)
    assert weights_of_name("bark", True, [1, 2], blocks)[:, 0] == pytest.approx([0, 0, 1], abs=1e-3)


def test_a_direction_bears_a_stray_block_and_lets_a_walker_go():
    azimuths = [55, 32, 30, 29, 30, 30, 30, 30, 60, 70, 80, 90, 100]
    blocks = [heard(index, source(1, azimuth=azimuth)) for index, azimuth in enumerate(azimuths)]
    assert weights_towards(30, [1], blocks)[0].tolist() == [1] * 8 + [0] * 5
