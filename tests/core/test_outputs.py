"""An output has its name only when it is whole, and never takes the place of a user's file."""

import pytest

from casa.errors import CasaError
from casa.storage.outputs import whole_file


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
