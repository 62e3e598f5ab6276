"""`casa render`, and `casa score` on what it writes."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from conftest import casa

from casa.errors import CasaError
from casa.launch.assembly.options import Options
from casa.launch.batch.jobs import Workers
from casa.launch.cli.render import make_plan, render
from casa.launch.cli.score import Request, score
from casa.models.data.corpus import Data
from casa.models.evaluation.agreement import Rules

RECIPE = """seed = 3
[mixtures]
counts = [1, 2, 1]
blocks = 8
turning = 0.5
free_field = 1
own_noise = 0
noiseless = 1
augment = false
"""
COUNT = 6
HERE = Workers(1)
PERFECT = {"localized_f20": 1, "localized_error_rate": 0, "localization_error": 0, "localization_recall": 1}
PERFECT |= {"segment_f": 1, "segment_error_rate": 0, "event_f": 1, "event_error_rate": 0}


@pytest.fixture(scope="module")
def plan(tmp_path_factory, sounds):
    recipe = tmp_path_factory.mktemp("recipe") / "scenes.toml"
    recipe.write_text(RECIPE)
    return make_plan(Data(sounds), "valid", str(recipe), None, None, images=True)


@pytest.fixture(scope="module")
def data(tmp_path_factory, plan):
    folder = tmp_path_factory.mktemp("rendered") / "data"
    (folder.parent / "scenes.toml").write_text(RECIPE)
    more = "--recipe", "scenes.toml", "--images", "--workers", 2
    casa("render", "--sounds", plan.data.sounds, "--count", COUNT, "--out", "data", *more, cwd=folder.parent)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".finished" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def scored(tmp_path, capsys, monkeypatch):
    """Scores in this process, without the page, and gives the rows by condition and class, and the messages."""
    monkeypatch.setattr("casa.launch.outputs.study_report.page", lambda results: "")

    def run(folder, truth=None, presets=(), predictions=(), class_map=None):
        score(Request(folder, truth, presets, predictions, class_map, Rules()), Options(), True, tmp_path / "out", HERE)
        printed = capsys.readouterr()
        return {(row["condition"], row["scenes"]): row for row in json.loads(printed.out)}, printed.err

    return run


def test_the_annotations_describe_the_sound(data):
    """In free field, a source's image sounds where its events are, and is louder on the side where it stands."""
    rows = list(csv.DictReader((data / "manifest.csv").read_text().splitlines()))
    assert {row["recording"] for row in rows} == {f"{number:06}.wav" for number in range(1, COUNT + 1)}
    assert {row["clip"] for row in rows} <= {"alarm2.wav", "engine2.wav", "knock2.wav"}
    assert (data / "classes.toml").read_text() == '"alarm" = 0\n"engine" = 1\n"knock" = 2\n'
    for row in rows:
        recording = data / row["recording"]
        own = [soundfile.read(data / each["image"])[0] for each in rows if each["recording"] == row["recording"]]
        np.testing.assert_allclose(sum(own), soundfile.read(recording)[0], atol=2**-14)
        assert recording.with_suffix(".yaw.csv").exists() == (row["turning"] == "1")

        image = soundfile.read(data / row["image"])[0]
        first_sound = np.argmax(np.abs(image).max(axis=1) > 0.01 * np.abs(image).max()) / 16_000
        labels = [line.split("\t") for line in recording.with_suffix(".txt").read_text().splitlines()]
        assert min(abs(float(onset) - first_sound) for onset, _, name in labels if name == row["class"]) < 0.01

        table = np.loadtxt(recording.with_suffix(".csv"), int, delimiter=",")
        frames, numbers, _, azimuths, *_ = table[table[:, 2] == int(row["source"])].T
        energy = (image.reshape(-1, 1600, 2) ** 2).sum(axis=1)
        assert energy[frames].sum() > 0.98 * energy.sum()
        assert set(numbers) == {["alarm", "engine", "knock"].index(row["class"])}
        sides = np.sin(np.radians(azimuths))
        assert (np.sign(energy[frames] @ [1, -1]) == np.sign(sides))[np.abs(sides) > 0.5].all()


def test_a_rerun_goes_on_and_gives_the_same_bytes_as_two_workers(data, plan, tmp_path):
    render(plan, 3, tmp_path, HERE)
    untouched = (tmp_path / "000001.wav").stat().st_mtime_ns
    (tmp_path / "000002.csv").unlink()
    (tmp_path / ".finished" / "render" / "000003").unlink()  # as if it was killed just after writing the files
    render(plan, COUNT, tmp_path, HERE)
    assert contents(tmp_path) == contents(data) and (tmp_path / "000001.wav").stat().st_mtime_ns == untouched

    for other, count, message in ((replace(plan, seed=4), COUNT, "other sounds or settings"), (plan, 2, "holds 6")):
        with pytest.raises(CasaError, match=message):
            render(other, count, tmp_path, HERE)
    (tmp_path / "000002.wav").unlink()
    for name, message in (("000002.txt", "1 of 6 recordings failed"), ("manifest.csv", "never overwritten")):
        (tmp_path / name).write_text("mine")
        with pytest.raises(CasaError, match=message):
            render(plan, COUNT, tmp_path, HERE)
        assert (tmp_path / name).read_text() == "mine"


def test_a_training_recipe_gives_its_scenes(sounds):
    plan = make_plan(Data(sounds), "train", "localizer_rooms", 7, 1.5, images=False)
    assert (plan.seed, plan.mixtures.blocks, plan.non_commercial) == (7, 3, False)
    with pytest.raises(CasaError, match="multiple of"):
        make_plan(Data(sounds), "train", None, None, 1.2, images=False)


def test_casa_hears_a_rendered_set_and_its_truth_is_perfect(data, tmp_path):
    done = casa("score", data, "--preset", "default", "--predictions", data, "--json", "--workers", 1, cwd=tmp_path)
    rows = json.loads(done.stdout)
    heard, *by_class = (row for row in rows if row["condition"] == "default")
    truth = [row for row in rows if row["condition"] == str(data)]
    assert heard["trials"] == COUNT and heard["segment_f"] > 0.5 and heard["localized_f20"] > 0.2
    assert {row["scenes"] for row in by_class} == {"class alarm", "class engine", "class knock"}
    assert len(truth) == 4 and all(row.items() >= PERFECT.items() for row in truth)
    assert truth[0]["differences"]["default"]["segment_f"] == pytest.approx(1 - heard["segment_f"], abs=2e-3)
    assert "F of segments" in (tmp_path / "data-scores" / "report.html").read_text()


def test_annotations_alone_in_folders_of_their_own(tmp_path, scored):
    """As DCASE lays them out: the truth in folders by split, and the answers in one. Each has one of two frames."""
    for name, text in {
        "truth/dev/a.csv": "0,12,0,10,0\n1,12,0,10,0\n0,2,0,50,0\n",
        "truth/eval/b.csv": "no events",
        "theirs/a.csv": "1,12,0,14,0\n1,3,0,0,0\n",
        "theirs/b.csv": "",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    theirs = tmp_path / "theirs"
    rows, told = scored(tmp_path / "truth", predictions=[theirs])
    knock = rows[str(theirs), "class knock"]
    assert (knock["localized_f20"], knock["localization_error"], knock["localization_recall"]) == (0.667, 4, 0.5)
    assert rows[str(theirs), "all"]["localized_f20"] == 0.333 and "since 2022" in told and "--class-map): 3" in told
    rows, _ = scored(tmp_path / "truth", predictions=[theirs], class_map="dcase2020")
    assert [scenes for _, scenes in rows] == ["all", "class crash", "class dog", "class phone"]


def test_labels_score_a_wider_name_and_a_bad_recording_fails_alone(recording, tmp_path, scored, capsys):
    folder = tmp_path / "takes"
    folder.mkdir()
    shutil.copy(recording, folder / "a.wav")
    (folder / "a.wav.txt").write_text("0\t6\tSpeech\n")
    rows, told = scored(folder)
    assert rows["default", "class speech"]["segment_f"] > 0.8 and "localized_f20" not in rows["default", "all"]
    assert "not scored" in told and "alarm" in told and "directions are not scored" in told

    shutil.copy(recording, folder / "b.wav")
    (folder / "b.txt").write_text("1000\t2000\tspeech\n")
    (folder / "c.wav").write_text("no sound")
    (folder / "c.txt").write_text("0\t1\tspeech\n")
    with pytest.raises(CasaError, match="2 of 3 recordings failed"):
        scored(folder)
    printed = capsys.readouterr()
    assert json.loads(printed.out)[0] == rows["default", "all"] and "the recording lasts 6 s" in printed.err


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "0 1 dog"}, r"no annotation for b \(b.csv or b.txt\)"),
        ({"a.txt": "0 1 dog", "b.txt": ""}, "b.txt: names no events"),
        ({"a.txt": "0 1 dog", "b.txt": "0 1 dog", "b.wav.txt": "0 2 dog"}, "keep one"),
        ({"a.txt": "0 1 dog", "x/b.txt": "0 1 dog", "y/b.txt": "0 1 dog"}, "may both belong"),
        ({"a.txt": "0 1 dog", "b.txt": "0 1 dog", "x/b.wav": ""}, "would share"),
        ({"a.csv": "0,13,0,0,0", "b.txt": "0 1 dog"}, "no class 13"),
        ({"a.txt": "0 1 dog", "b.txt": "0 1 dog", "classes.toml": "cat = 0"}, "none of the annotations' classes"),
        ({"a.txt": "0 1 dog", "b.txt": "0 1 dog", "classes.toml": "cat = 0\ndog = 0"}, "stands for both"),
        ({"a.txt": "no events", "b.txt": "no events"}, "no annotation has a class"),
    ],
)
def test_doubtful_annotations_stop_it_before_any_work(tmp_path, scored, files, message):
    for name, text in ({"a.wav": "", "b.wav": ""} | files).items():
        (tmp_path / "takes" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "takes" / name).write_text(text)
    with pytest.raises(CasaError, match=message):
        scored(tmp_path / "takes")
    assert not (tmp_path / "out").exists()
