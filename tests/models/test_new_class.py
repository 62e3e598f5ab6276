import csv
import json

import numpy as np
import onnx
import pytest
import soundfile
from conftest import ALARM, TALKER, casa, refusal, render

from casa.launch.api import Listener
from casa.launch.assembly.preset import load_preset
from casa.models import SHIPPED
from casa.models.training import new_class


def chirps(folder, count, seed=0):
    """A bird that the detector has no class for: falling whistles, each clip at its own pitch and pace."""
    rng, time = np.random.default_rng(seed), np.arange(32_000) / 16_000
    folder.mkdir()
    for index in range(count):
        phase = time * rng.uniform(5, 9) % 1
        whistle = np.sin(2 * np.pi * np.cumsum(rng.uniform(3000, 4500) * (1.3 - phase)) / 16_000)
        soundfile.write(folder / f"{index}.wav", 0.5 * whistle * np.sin(np.pi * np.minimum(2 * phase, 1)), 16_000)
    return sorted(folder.iterdir())


def test_classes_are_added_one_after_another_and_leave_the_others_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(new_class, "SCENES", 150)
    (unheard,) = chirps(tmp_path / "other", 1, seed=1)
    for name, base in (("bird", SHIPPED), ("twin", tmp_path / "bird")):
        clips = chirps(tmp_path / f"{name} clips", 5)
        new_class.add_class(
            name, clips, base / "detector.onnx", load_preset("default"), tmp_path / name, lambda items, _: items
        )
    ears = render(5, {"sound": str(unheard), "azimuth": -40}, TALKER, room={"t60": 0.3})
    before, after = Listener().push(ears), Listener(preset=tmp_path / "twin" / "preset.toml").push(ears)
    for old, new in zip(before, after, strict=True):
        assert old.classes.items() < new.classes.items()
        assert all(
            one.scores.items() <= other.scores.items() for one, other in zip(old.sources, new.sources, strict=True)
        )
    birds = [each for scene in after for each in scene.sources if each.label in ("bird", "twin")]
    assert len(birds) >= 8 and all(abs(each.azimuth + 40) < 10 for each in birds)
    without = Listener(preset=tmp_path / "bird" / "preset.toml").push(render(5, TALKER, ALARM))
    assert not any("bird" in scene.detected for scene in without)


def test_the_name_has_no_say_in_the_model(tmp_path, monkeypatch):
    """`cat` is a kind that the detector has heard, and `zebra` comes after the voices in the alphabet."""
    monkeypatch.setattr(new_class, "SCENES", 20)
    monkeypatch.setattr(new_class, "EVIDENCE", (30.0,))
    clips, heads = chirps(tmp_path / "clips", 3), []
    for name in ("cat", "zebra"):
        new_class.add_class(
            name, clips, SHIPPED / "detector.onnx", load_preset("default"), tmp_path / name, lambda items, _: items
        )
        heads.append([each.raw_data for each in onnx.load(tmp_path / name / "detector.onnx").graph.initializer])
    assert heads[0] == heads[1]


@pytest.mark.parametrize(
    ("name", "count", "cause"), [("Dog", 3, "'dog' is taken"), ("a/b", 3, "not a name"), ("bird", 2, "needs 3 to")]
)
def test_what_cannot_be_a_class_is_refused(tmp_path, name, count, cause):
    chirps(tmp_path / "clips", count)
    assert cause in refusal("add-class", name, tmp_path / "clips", "--out", tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_ten_gunshots_teach_the_class(shared, tmp_path):
    sounds = shared / "data" / "sounds"
    with (sounds / "manifest.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if (row["class"], row["split"]) == ("gunshot", "train")]
    clips = [sounds / path for path in {row["group"]: row["path"] for row in rows}.values()][:10]
    casa("add-class", "gunshot", *clips, "--out", tmp_path / "new")
    study = ("evaluate", "new_class", "--sounds", sounds, "--preset", "new/preset.toml", "--repeats", 15, "--json")
    assert json.loads(casa(*study, cwd=tmp_path).stdout)[0]["bac"] > 0.75
