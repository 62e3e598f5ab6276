"""Tiny runs of every recipe, on a corpus that the test makes."""

import numpy as np
import pytest
import soundfile
import torch
from conftest import casa

from casa.errors import CasaError
from casa.launch.api import Listener
from casa.models.corpus import Corpus
from casa.models.networks.extractor import ExtractorNetwork
from casa.models.recipe import ExtractorShape, load_recipe
from casa.models.training import train
from casa.sim.synthesis import synthesise

CLASSES = ["alarm", "engine", "knock"]


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("sounds"), ["Path;Class;Split;Licence"]
    for index, split in enumerate(["train", "train", "valid", "test"]):
        for label in CLASSES:
            soundfile.write(folder / f"{label}{index}.wav", synthesise(label, np.random.default_rng(index)), 16_000)
            rows.append(f"{label}{index}.wav;{label.title()};{split};{'CC BY-NC' if index == 1 else 'CC0'}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


def tiny(name, steps):
    recipe = load_recipe(name)
    small = {
        "steps": steps,
        "batch": 3,
        "fresh": 1,
        "pool": 6,
        "validation_scenes": 6,
        "classes": [],
        "teacher_weight": 0,
    }
    return recipe.model_copy(update=small | {"mixtures": recipe.mixtures.model_copy(update={"blocks": 3})})


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("localizer", ["localizer"]),
        ("masks", ["segregation"]),
        ("detector", ["mixture_detector", "stream_detector"]),
        ("extractor", ["extractor"]),
    ],
)
def test_a_recipe_gives_a_model_that_runs_live(sounds, two_sounds, tmp_path, name, lines):
    """The export itself fails unless torch and ONNX agree."""
    reports = []
    model = train(tiny(name, 3), sounds, None, tmp_path, reports.append)
    assert [each.step for each in reports] == [1, 2, 3] and np.isfinite([each.loss for each in reports]).all()
    preset = "extends = 'default'\n[sources]\n" + "\n".join(
        f"{line} = {{ model = '{model.name}', enabled = true }}" for line in lines
    )
    (tmp_path / "mine.toml").write_text(preset)
    scenes = Listener(preset=tmp_path / "mine.toml").push(two_sounds)
    assert len(scenes) == 12 and (name != "detector" or list(scenes[0].classes) == CLASSES)


def test_training_is_seeded_learns_and_goes_on_from_its_checkpoint(sounds, tmp_path):
    first, again, resumed = [], [], []
    train(tiny("localizer", 4), sounds, None, tmp_path / "first", first.append)
    train(tiny("localizer", 4), sounds, None, tmp_path / "again", again.append)
    train(tiny("localizer", 90), sounds, None, tmp_path / "first", resumed.append)
    assert first == again and resumed[0].step == 5
    assert resumed[-1].scores["cross_entropy"] < 0.9 * first[-1].scores["cross_entropy"]


def test_the_command(sounds, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        "task = 'masks'\nsteps = 9\npool = 4\nvalidation_scenes = 4\n[mixtures]\nblocks = 2"
    )
    done = casa("train", tmp_path / "recipe.toml", "--sounds", sounds, "--out", tmp_path / "run", "--steps", 2)
    assert "step 2: {'sdri_db'" in done.stdout and (tmp_path / "run" / "masks.onnx").exists()


def test_a_corpus_keeps_to_its_split_and_licence(sounds, tmp_path):
    assert {entry.path.stem[-1] for entry in Corpus(sounds, None, "train", non_commercial=False).entries} == {"0"}
    (tmp_path / "manifest.csv").write_text(
        f"path,class,split,group\n{sounds}/alarm0.wav,a,train,g\n{sounds}/alarm1.wav,a,test,g"
    )
    with pytest.raises(CasaError, match="line 3: the group 'g' is in two splits"):
        Corpus(tmp_path, None, "train")


@pytest.mark.parametrize("concatenate", ["frequency", "features"])
@pytest.mark.parametrize("attention_heads", [0, 4])
def test_the_extractor_is_causal_and_streams(concatenate, attention_heads):
    torch.manual_seed(0)
    network = ExtractorNetwork(3, ExtractorShape(concatenate=concatenate, attention_heads=attention_heads))
    torch.nn.init.normal_(network.decode.weight, std=0.3)
    spectra, hints, scores, label = (
        torch.randn(1, 4, 96, 257),
        torch.rand(1, 4, 96, 64),
        torch.rand(1, 3, 3),
        torch.tensor([1]),
    )
    state, parts = network.initial_state(1), []
    whole, other = (network(spectra, hints, scores, each, state)[0] for each in (label, label + 1))
    for block in zip(spectra.split(32, 2), hints.split(32, 2), scores.split(1, 1), strict=True):
        gains, state = network(*block, label, state)
        parts.append(gains)
    torch.testing.assert_close(torch.cat(parts, dim=2), whole, atol=1e-4, rtol=0)
    assert (whole - other).abs().max() > 1e-3
