"""Tiny runs of every recipe, on a corpus that the test makes."""

import itertools
import shutil

import numpy as np
import pytest
import soundfile
import torch
from conftest import CLASSES, casa

from casa.errors import CasaError
from casa.launch.api import Listener
from casa.launch.assembly.preset import load_preset
from casa.models.data.corpus import Data
from casa.models.networks.extractor import ExtractorNetwork
from casa.models.networks.shapes import ExtractorShape
from casa.models.training.aids import Aids
from casa.models.training.examples import VALIDATION, ExampleMaker, Examples
from casa.models.training.loop import train
from casa.models.training.recipe import BUILT_IN, load_recipe
from casa.models.training.recipe import RECIPES as RECIPE_TYPES
from casa.models.training.tasks.catalogue import make_task


def tiny(name, steps):
    recipe = load_recipe(name)
    small = {"steps": steps, "batch": 3, "fresh": 1, "pool": 6, "validation_scenes": 6, "continues": None}
    small |= {key: none for key, none in (("classes", []), ("teacher_weight", 0)) if hasattr(recipe, key)}
    return recipe.model_copy(update=small | {"mixtures": recipe.mixtures.model_copy(update={"blocks": 3})})


def run(recipe, sounds, out, report=print, **more):
    return train(recipe, Data(sounds), Aids(load_preset(recipe.preset), **more), out, report)


RECIPES = ["localizer", "masks", "detector_plain", "extractor", "band_localizer", "feature_count", "lasso"]
RECIPES += ["stream_lasso", "stream_lasso_published", "tcn", "ldnn", "perceptron", "second_look"]
FOR_FILES = ["separator", "extractor_paper_small"]


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_gives_a_model_a_card_and_a_preset_that_runs_it(sounds, two_sounds, tmp_path, name):
    """The export itself fails unless torch and ONNX agree."""
    reports = []
    model = run(tiny(name, 3), sounds, tmp_path, reports.append)
    assert [each.step for each in reports] == [1, 2, 3] and np.isfinite([each.loss for each in reports]).all()
    assert str(model) in [line.get("model") for line in load_preset(tmp_path / "preset.toml").lines.values()]
    scenes = Listener(preset=tmp_path / "preset.toml", extract=["dog"] * (name == "extractor")).push(two_sounds)
    detects = any(word in model.stem for word in ("detector", "lasso", "perceptron"))
    assert len(scenes) == 12 and (list(scenes[0].classes) == CLASSES) == detects
    card = model.with_suffix(".md").read_text()
    assert "| knock |" in card and ("non-commercial use only" in card) == load_recipe(name).non_commercial


@pytest.mark.parametrize("name", FOR_FILES)
def test_a_recipe_gives_a_preset_that_extracts_from_files(sounds, recording, tmp_path, name):
    model = run(tiny(name, 2), sounds, tmp_path)
    assert load_preset(tmp_path / "preset.toml").lines["file_extractor"]["model"] == str(model)
    casa("extract", recording, "--label", "alarm", "--preset", tmp_path / "preset.toml", "--out", tmp_path / "out.wav")
    extracted, _ = soundfile.read(tmp_path / "out.wav")
    assert len(extracted) == soundfile.info(recording).frames and 0 < extracted.std() < 1


@pytest.mark.parametrize("name", RECIPES + FOR_FILES)
def test_a_step_keeps_every_tensor_on_the_training_device(sounds, name):
    """Like a GPU, torch's `meta` device refuses to mix its tensors with the CPU's."""
    recipe = tiny(name, 1)
    maker = ExampleMaker(recipe, Data(sounds), Aids(load_preset(recipe.preset)))
    with torch.device("meta"):
        task = maker.task
    some = list(itertools.islice(Examples(maker).of(VALIDATION), recipe.batch))
    with torch.device("meta"):
        task.prepare(some)
        assert task.loss(some).is_meta


def test_without_fresh_scenes_a_run_learns_from_one_whole_pool(sounds, tmp_path):
    made = {}
    recipe = tiny("perceptron", 2).model_copy(update={"batch": 1, "fresh": 0, "pool": 30})
    train(recipe, Data(sounds), Aids(load_preset(recipe.preset)), tmp_path, print, made)
    assert sum(seed[:-1] != VALIDATION for seed in made) == 30


def test_a_strided_network_hears_live_what_it_heard_in_training(sounds):
    recipe = tiny("tcn", 1).model_copy(update={"labels": "frame", "stride": 5})
    maker = ExampleMaker(recipe, Data(sounds), Aids(load_preset(recipe.preset)))
    example = maker.make((*VALIDATION, 0))
    assert len(example["frames"]) == len(example["kinds"]) == 30
    detector = maker.task.detector.eval()
    frames = torch.randn(1, 150, 160)
    state, live = torch.zeros(detector.body.state_shape), []
    for block in frames.split(50, dim=1):
        logits, state = detector(block, state)
        live.append(logits)
    means = torch.nn.functional.avg_pool1d(frames.mT, 5).mT
    torch.testing.assert_close(torch.cat(live), detector.by_block(detector.body(means)))


def test_training_is_the_same_with_workers_learns_and_goes_on_from_its_checkpoint(sounds, tmp_path):
    first, again, resumed = [], [], []
    run(tiny("localizer", 4), sounds, tmp_path / "first", first.append)
    run(tiny("localizer", 4), sounds, tmp_path / "again", again.append, workers=2)
    run(tiny("localizer", 140), sounds, tmp_path / "first", resumed.append)
    assert first == again and resumed[0].step == 5
    assert resumed[-1].scores["cross_entropy"] < 0.9 * first[-1].scores["cross_entropy"]


@pytest.fixture(scope="module")
def begun(sounds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("begun")
    shutil.copytree(sounds, folder / "sounds")
    run(tiny("masks", 1), folder / "sounds", folder / "run")
    return folder


def relabel(sounds):
    (sounds / "manifest.csv").write_text((sounds / "manifest.csv").read_text().replace("Knock", "Tap"))


def relicense(sounds):
    (sounds / "manifest.csv").write_text((sounds / "manifest.csv").read_text().replace("CC0", "CC BY"))


def rerecord(sounds):
    soundfile.write(sounds / "alarm0.wav", soundfile.read(sounds / "alarm0.wav")[0][::-1], 16_000)


@pytest.mark.parametrize("change", [relabel, relicense, rerecord, {"seed": 1}, {"non_commercial": True}])
def test_a_run_does_not_go_on_with_another_recipe_or_corpus(begun, tmp_path, change):
    folder = shutil.copytree(begun, tmp_path / "copy")
    before = {path.name: path.read_bytes() for path in (folder / "run").glob("[!.]*")}
    keys = change if isinstance(change, dict) else change(folder / "sounds") or {}
    with pytest.raises(CasaError, match=f"has changed since this run began: .*{min(keys, default='sounds')}"):
        run(tiny("masks", 1).model_copy(update=keys), folder / "sounds", folder / "run")
    assert {path.name: path.read_bytes() for path in (folder / "run").glob("[!.]*")} == before


def test_a_run_goes_on_after_it_was_moved(begun, tmp_path):
    folder, reports = shutil.copytree(begun, tmp_path / "copy"), []
    run(tiny("masks", 2), folder / "sounds", folder / "run", reports.append)
    assert [each.step for each in reports] == [2]


def test_a_later_part_starts_from_the_weights_of_the_one_before(begun, sounds, tmp_path):
    later = tiny("masks", 1).model_copy(update={"continues": "the first part", "seed": 7, "learning_rate": 1e-9})
    with pytest.raises(CasaError, match="give --start-from with the first part"):
        run(later, sounds, tmp_path)
    run(later, sounds, tmp_path, start_from=begun / "run" / "checkpoint.pt")
    first, second = (torch.load(each / "checkpoint.pt")["network"] for each in (begun / "run", tmp_path))
    torch.testing.assert_close(second, first)
    with pytest.raises(CasaError, match="of another network"):
        run(tiny("localizer", 1), sounds, tmp_path / "other", start_from=tmp_path / "checkpoint.pt")


def test_a_recipe_learns_from_the_models_of_its_preset_and_passes_them_on(begun, sounds, tmp_path):
    (tmp_path / "next.toml").write_text(f"extends = 'detector_plain'\npreset = '{begun}/run/preset.toml'")
    recipe = tiny("detector_plain", 1).model_copy(update={"preset": load_recipe(tmp_path / "next.toml").preset})
    task = make_task(recipe, Data(sounds).corpus("train"), Aids(load_preset(recipe.preset)))
    assert task.pipeline.stages["segregation"].options.model == begun / "run" / "masks.onnx"
    run(recipe, sounds, tmp_path / "run")
    lines = load_preset(tmp_path / "run" / "preset.toml").lines
    assert lines["segregation"]["model"] == str(begun / "run" / "masks.onnx")
    assert lines["stream_detector"]["model"] == str(tmp_path / "run" / "detector.onnx")


def test_every_built_in_recipe_loads_and_a_key_of_another_task_is_refused(tmp_path):
    assert {load_recipe(path.stem).task for path in BUILT_IN.glob("*.toml")} == set(RECIPE_TYPES)
    (tmp_path / "mine.toml").write_text("extends = 'localizer'\nteacher_weight = 1")
    with pytest.raises(CasaError, match="unknown key 'teacher_weight'"):
        load_recipe(tmp_path / "mine.toml")


def test_the_command(sounds, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        "task = 'masks'\nsteps = 9\npool = 4\nvalidation_scenes = 4\n[mixtures]\nblocks = 2"
    )
    done = casa("train", tmp_path / "recipe.toml", "--sounds", sounds, "--out", tmp_path / "run", "--steps", 2)
    assert "step 2: {'sdri_db'" in done.stdout and (tmp_path / "run" / "masks.onnx").exists()


def test_a_corpus_keeps_to_its_split_and_licence(sounds, tmp_path):
    assert {entry.path.stem[-1] for entry in Data(sounds).corpus("train", non_commercial=False).entries} == {"0"}
    (tmp_path / "manifest.csv").write_text(
        f"path,class,split,group\n{sounds}/alarm0.wav,a,train,g\n{sounds}/alarm1.wav,a,test,g"
    )
    with pytest.raises(CasaError, match="line 3: the group 'g' is in two splits"):
        Data(tmp_path).corpus("train")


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
