"""An output has its name only when it is whole, and never takes the place of a user's file."""

import numpy as np
import pytest
import soundfile

from casa.conventions import BLOCK
from casa.engine.blackboard import Page
from casa.engine.session import Step
from casa.errors import CasaError
from casa.hypotheses import Block, StreamAudio
from casa.records import Scene, Source
from casa.storage.outputs import whole_file
from casa.storage.streams import StreamWriter


def test_the_name_appears_only_at_the_end(tmp_path):
    with whole_file(tmp_path / "out.txt") as partial:
        partial.write_text("all")
        assert not (tmp_path / "out.txt").exists()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.txt", "all")]


def test_an_interruption_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), whole_file(tmp_path / "out.txt") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_file_that_appears_meanwhile_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "out.txt"
    with pytest.raises(CasaError, match="never overwritten"), whole_file(path) as partial:
        partial.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"
    with whole_file(path, replace=True) as partial:
        partial.write_text("ours")
    assert path.read_text() == "ours"


def test_a_stream_is_named_when_it_has_ended_by_its_label_or_else_its_tag(tmp_path):
    sources = [
        Source.model_construct(id=1, active=True, label="alarm", tag="smoke_detector"),
        Source.model_construct(id=2, active=True, label=None, tag="cat"),
    ]
    page = Page(Block(3, np.zeros((2, BLOCK), np.float32)))
    page.post(Scene.model_construct(block=3, start=1.5, sources=sources))
    page.post(StreamAudio(np.array([1, 2]), np.ones((2, 2, BLOCK), np.float32)))
    writer = StreamWriter(tmp_path)
    writer.write(Step([], page.block, page))
    assert not list(tmp_path.glob("*.wav"))
    writer.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["001_alarm_1.5s.wav", "002_cat_1.5s.wav"]
    assert soundfile.read(tmp_path / "002_cat_1.5s.wav")[0].min() == 1
