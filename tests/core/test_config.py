import pytest

from casa.config import extended, lineage, read_toml
from casa.errors import CasaError


@pytest.mark.parametrize(
    "text",
    ["a = " + "[" * 3_000 + "]" * 3_000, "a = " + "{a = " * 3_000 + "1" + "}" * 3_000, "[" + "a." * 3_000 + "a]"],
    ids=["arrays", "inline tables", "dotted keys"],
)
def test_deep_nesting_is_one_line(tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    with pytest.raises(CasaError, match="nested more than 32 deep"):
        read_toml(tmp_path / "deep.toml")


def test_a_file_is_laid_over_its_ancestors(tmp_path):
    (tmp_path / "built_in").mkdir()
    (tmp_path / "built_in" / "base.toml").write_text("a = 1\ntable = {b = 1, c = 1}")
    (tmp_path / "parent.toml").write_text("extends = 'base'\ntable.b = 2")
    child = ({"extends": "parent.toml", "a": 3}, tmp_path / "child.toml", tmp_path / "built_in", "study")
    assert [path.stem for path, _ in lineage(*child)] == ["base", "parent", "child"]
    assert extended(*child) == {"a": 3, "table": {"b": 2, "c": 1}}


@pytest.mark.parametrize(
    ("parent", "message"), [("'self.toml'", "circle"), ("3", "in quotes"), ("'x'", "no study 'x'")]
)
def test_an_impossible_parent_is_named(tmp_path, parent, message):
    path = tmp_path / "self.toml"
    path.write_text(f"extends = {parent}")
    with pytest.raises(CasaError, match=message):
        extended(read_toml(path), path, tmp_path, "study")
