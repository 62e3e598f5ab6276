"""Rare events in ambiences: their recordings, and a study from training to error rate."""

import json

import numpy as np
import pytest
import soundfile

from casa.errors import CasaError
from casa.knowledge_sources.thesis.perceptron import BandLevels
from casa.launch.batch.jobs import Workers
from casa.launch.cli.evaluate import evaluate
from casa.models.data.ambiences import as_background, one_event, with_event
from casa.models.data.corpus import Data
from casa.models.evaluation.study import load_study
from casa.sim.synthesis import synthesise

STUDY = """extends = "budgets"
repeats = 2
by = []

[[conditions]]
name = "perceptron"
[conditions.recipe]
extends = "perceptron"
classes = ["alarm"]
steps = 120
batch = 4
fresh = 0.1
optimiser = "adamw"
validation_scenes = 24
network.budget = 3000
mixtures.blocks = 6

[[conditions]]
name = "by blocks"
preset = "mixture_baseline"
"""


@pytest.mark.parametrize("snr_db", [-6, 0, 6])
def test_an_event_has_its_level_over_the_ambience_that_it_meets(snr_db):
    rng = np.random.default_rng(0)
    ambience = rng.standard_normal(48_000) * np.linspace(0.1, 1, 48_000)
    scene = with_event(ambience, rng.standard_normal(8_000), "bang", 1.0, snr_db)
    added, during = scene.samples - ambience, slice(16_000, 24_000)
    assert np.flatnonzero(added)[[0, -1]].tolist() == [16_000, 23_999] and scene.offset == 1.5
    assert 20 * np.log10(added[during].std() / ambience[during].std()) == pytest.approx(snr_db, abs=0.05)


def test_a_short_ambience_goes_on_without_a_seam():
    longer = as_background(np.arange(100.0), 1_000, np.random.default_rng(0))
    assert len(longer) == 1_000 and (np.abs(np.diff(longer)) == 1).all()


def test_an_event_is_cut_from_the_quiet_around_it():
    clip = np.r_[np.zeros(16_000), np.ones(3_200), np.zeros(16_000)].astype(np.float32)
    event = one_event(clip, np.random.default_rng(0))
    assert len(event) == 3_200 and event.all()


def test_band_levels_do_not_depend_on_gain_or_colouring():
    rng = np.random.default_rng(0)
    blocks = rng.uniform(1, 10, (4, 32, 64))
    gains = 1e3 * rng.uniform(0.3, 3, 32).repeat(2)
    plain, coloured = BandLevels(), BandLevels()
    for power in blocks:
        np.testing.assert_allclose(coloured.process(power * gains), plain.process(power), atol=1e-3)


def test_a_study_finds_onsets_by_frames_and_by_blocks(tmp_path, capsys):
    rows = ["path,class,split"]
    for index, split in enumerate(["train", "train", "valid"]):
        rng = np.random.default_rng(index)
        for label, samples in (("alarm", synthesise("alarm", rng)), ("general", rng.uniform(-0.1, 0.1, 48_000))):
            soundfile.write(tmp_path / f"{label}{index}.wav", samples, 16_000)
            rows.append(f"{label}{index}.wav,{label},{split}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    (tmp_path / "mine.toml").write_text(STUDY)
    evaluate(str(tmp_path / "mine.toml"), Data(tmp_path), "valid", "default", None, True, tmp_path / "out", Workers(1))
    by_frames, by_blocks = json.loads(capsys.readouterr().out)
    assert by_frames["trials"] == 12 and by_frames["event_error_rate"] <= 0.34 and by_frames["inactivity"] > 0
    assert by_blocks["event_f"] is not None


def test_rare_events_have_no_directions_to_measure(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "budgets"\nmeasures = ["event_f", "f10"]')
    with pytest.raises(CasaError, match="gives only the measures event_error_rate, event_f, inactivity"):
        load_study(tmp_path / "mine.toml")
