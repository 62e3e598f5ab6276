import json

import numpy as np
import pytest
from conftest import casa

from casa.models.evaluation import scoring
from casa.models.evaluation.measures import MEASURES
from casa.models.evaluation.separation import interaural, sdr, si_sdr
from casa.models.metrics import average_precision, balanced_threshold
from casa.records import Scene, Source, TrueSource


def block(true, said):
    """From (label, azimuth) of the true sources, and (id, label, azimuth) of those heard."""
    truth = [TrueSource(name="", label=label, azimuth=at, world_azimuth=at, activity_db=0) for label, at in true]
    sources = [Source.model_construct(id=each, label=label, azimuth=at, active=True) for each, label, at in said]
    return truth, Scene.model_construct(sources=sources)


def measured(tally, *names):
    return [MEASURES[name]([tally]) for name in names]


def test_direction_measures_by_hand():
    true = [("dog", 175), ("baby", 30)]
    tally = scoring.score_directions([block(true, [(1, None, -179), (2, None, 150)]), block(true, [(3, None, -80)])])
    assert measured(tally, "count_bias", "azimuth_error", "f10", "ghosts") == pytest.approx(
        [-0.5, (6 + 120 + 105) / 3, 2 / 7, 0.5]
    )


def test_id_switches_are_per_source_and_minute():
    heard = [block([("dog", 0)], [(each, None, 2)]) for each in [1] * 20 + [2] * 20 + [1] * 20]
    assert measured(scoring.score_identities(heard), "id_switches") == [4]


def test_stream_measures_by_hand():
    true = [("dog", 0), ("baby", 60)]
    answers = [("dog", "baby"), ("dog", "dog"), (None, "dog"), ("fire", None)]
    heard = [block(true, [(1, first, 0), (2, second, 60)]) for first, second in answers]
    tally = scoring.score_streams(
        heard, ["dog", "baby", "fire"], lambda source, name: source.label == name, all_sound=True
    )
    names = ("sensitivity", "specificity_pp", "specificity_npp", "bapr", "nep", "placement_error", "time_bac")
    assert measured(tally, *names) == pytest.approx([1 / 2, 1 / 2, 7 / 8, 1 / 3, 2 / 3, 30, 3 / 4])
    assert measured(scoring.score_localized(heard, ["dog", "baby"]), "localized_f20") == pytest.approx(
        [(1 / 2 + 2 / 5) / 2]
    )


def test_ranking_measures_by_hand():
    scores, truth = np.array([0.9, 0.8, 0.7, 0.6, 0.1]), np.array([1, 0, 1, 0, 0])
    assert average_precision(scores, truth) == pytest.approx((1 + 2 / 3) / 2)
    assert balanced_threshold(scores, truth) == 0.7


def test_separation_measures():
    signal, noise = np.random.default_rng(0).standard_normal((2, 2, 32_000))
    assert sdr(signal / 2, signal) == pytest.approx(6.02, abs=0.01)
    assert si_sdr(3 * (signal + noise / 10), signal) == pytest.approx(20, abs=0.1)
    assert interaural(np.stack([np.roll(signal[0], 4), 2 * signal[0]])) == pytest.approx((250, -6.02), abs=0.01)


def test_a_study_on_real_data_shows_that_turning_helps(shared, tmp_path):
    conditions = "[{name = 'still'}, {name = 'mld', strategy = 'mld', oracle = 'count'}]"
    (tmp_path / "study.toml").write_text(f"scenes = 'live'\nmeasures = ['azimuth_error']\nconditions = {conditions}")
    data = ("--sounds", shared / "data" / "sounds", "--spatial", shared / "data" / "spatial")
    still, turning = json.loads(casa("evaluate", tmp_path / "study.toml", *data, "--json").stdout)
    assert turning["azimuth_error"] < still["azimuth_error"] / 2
