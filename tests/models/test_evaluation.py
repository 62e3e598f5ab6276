import json
import shutil
from collections import Counter

import numpy as np
import pytest
from conftest import CLASSES, casa, refusal

from casa.errors import CasaError
from casa.launch.batch.jobs import Workers
from casa.launch.cli.evaluate import evaluate
from casa.models.data.corpus import Data
from casa.models.evaluation import scoring
from casa.models.evaluation.alerts import Clip, score_alerts
from casa.models.evaluation.glossary import TERMS
from casa.models.evaluation.measures import MEASURES, NAMES, OVER_SCENES
from casa.models.evaluation.metrics import average_precision, balanced_threshold
from casa.models.evaluation.orienting import score_orienting
from casa.models.evaluation.separation import interaural, sdr, si_sdr
from casa.models.evaluation.study import BUILT_IN, load_study
from casa.models.evaluation.summary import grouped, summarise
from casa.models.training.recipe import recipe_from
from casa.records import Alert, Event, Scene, Source, TrueSource


def block(true, said):
    """From (label, azimuth) of the true sources, and (id, label, azimuth) of those heard."""
    truth = [TrueSource(name="", label=label, azimuth=at, world_azimuth=at, activity_db=0) for label, at in true]
    sources = [Source.model_construct(id=each, label=label, azimuth=at, active=True) for each, label, at in said]
    return truth, Scene.model_construct(sources=sources)


def measured(tally, *names):
    return [(MEASURES.get(name) or OVER_SCENES[name][0])(tally) for name in names]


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


def test_alert_measures_by_hand():
    def said(label, azimuth, tag=None, kind=Event):
        return kind.model_construct(label=label, world_azimuth=azimuth, tag=tag)

    trials = [
        (Clip("dog", None, 150, 2), [said("dog", 35, kind=Alert)]),  # the rear is folded to the front
        (Clip("dog", None, 30, 2), [said("dog", 51), said("dog", None), said("baby", 30)]),
        (Clip("knock", None, 0, 2), [said("knock", 0)]),
        (Clip("general", "cat", 0, 6), [said("baby", None, kind=Alert), said("baby", 0), said("dog", 90, "cat")]),
        (Clip("general", "cat", 0, 3), [said(None, 5, "cat")]),
        (Clip("general", "rain", 0, 3), []),
        (Clip("child_speech", None, 0, 9), [said("scream", 0)]),
    ]
    tally = sum((score_alerts(clip, records, ["dog", "knock", "baby"]) for clip, records in trials), Counter())
    figures = measured(tally, "found", "misnamed", "false_urgent_an_hour", "right_tags")
    assert figures == pytest.approx([(1 / 2 + 1) / 2, 1 / 3, 3600 / 12, (1 / 2 + 0) / 2])


def test_the_alerts_study_plays_each_clip_once_at_each_sensitivity(sounds, tmp_path):
    conditions = "[{name = 'wary', sensitivity = 0}, {name = 'keen', sensitivity = 0.8}]"
    (tmp_path / "mine.toml").write_text(f"extends = 'alerts'\nconditions = {conditions}")
    done = casa("evaluate", "mine.toml", "--sounds", sounds, "--json", "--workers", 1, cwd=tmp_path)
    wary, keen = json.loads(done.stdout)
    assert keen["trials"] == len(CLASSES) and keen["found"] > 0.6 and wary["found"] <= keen["found"]
    assert keen["misnamed"] is None  # these sounds have no `general` clips


@pytest.mark.parametrize(("stop", "seconds", "faced"), [(100, 0.5, 1), (200, 2, 0)])
def test_the_time_to_face_a_talker_by_hand(stop, seconds, faced):
    yaw = np.clip((np.arange(192) / 64 - 1) * 180, 0, stop)  # from 1 s on, at 180°/s; 200 swings past
    tally = score_orienting(yaw, world_azimuth=100, onset=1)
    assert (OVER_SCENES["seconds_to_face"][0](tally), MEASURES["faced"](tally)) == (seconds, faced)


def test_ranking_measures_by_hand():
    scores, truth = np.array([0.9, 0.8, 0.7, 0.6, 0.1]), np.array([1, 0, 1, 0, 0])
    assert average_precision(scores, truth) == pytest.approx((1 + 2 / 3) / 2)
    assert balanced_threshold(scores, truth) == 0.7
    weights = np.array([1, 9, 0.1, 1, 1])
    assert average_precision(scores, truth, weights) == pytest.approx((1 + 0.1 * 1.1 / 10.1) / 1.1)
    assert balanced_threshold(scores, truth, weights) == 0.9
    assert balanced_threshold(scores, np.ones(5)) == 0.1 and np.isnan(average_precision(scores, np.zeros(5)))


def test_separation_measures():
    signal, noise = np.random.default_rng(0).standard_normal((2, 2, 32_000))
    assert sdr(signal / 2, signal) == pytest.approx(6.02, abs=0.01)
    assert si_sdr(3 * (signal + noise / 10), signal) == pytest.approx(20, abs=0.1)
    assert interaural(np.stack([np.roll(signal[0], 4), 2 * signal[0]])) == pytest.approx((250, -6.02), abs=0.01)


def test_a_study_on_real_data_shows_that_turning_helps(shared, tmp_path):
    conditions = "[{name = 'still'}, {name = 'mld', strategy = 'mld'}]"
    (tmp_path / "study.toml").write_text(f"scenes = 'live'\nmeasures = ['azimuth_error']\nconditions = {conditions}")
    data = ("--sounds", shared / "data" / "sounds", "--spatial", shared / "data" / "spatial")
    still, turning = json.loads(casa("evaluate", tmp_path / "study.toml", *data, "--json", cwd=tmp_path).stdout)
    assert turning["azimuth_error"] < still["azimuth_error"] / 2


def test_intervals_match_the_binomial_and_differences_are_paired():
    right = {"old": 120, "new": 136}  # of 400 trials; the new one is right wherever the old one is
    tallies = {name: [Counter(blocks=1, count_right=index < right[name]) for index in range(400)] for name in right}
    groups = grouped([{"scene": "a"}] * 400, tallies, by=[])
    old, new = summarise(["count_right", "bapr"], groups, {"old": [], "new": ["old"]})

    def binomial(share):
        reach = 1.96 * (share * (1 - share) / 400) ** 0.5
        return share, share - reach, share + reach

    assert old.figures["count_right"] == pytest.approx(binomial(0.3), abs=0.008)
    assert new.differences["old"]["count_right"] == pytest.approx(binomial(0.04), abs=0.004)
    assert old.figures["bapr"] is None and new.differences["old"]["bapr"] is None and not old.differences


def test_every_measure_has_a_plain_name():
    assert set(TERMS) == set(NAMES)


TURNER = """
from casa.knowledge import KnowledgeSource
from casa.records import NeckCommand

class Turner(KnowledgeSource):
    gives = (NeckCommand,)

    def run(self, board):
        yield NeckCommand(time=board.block.end, neck=60, turn=60, speed=40)
"""
STRATEGIES = """scenes = "static"
seconds = 4
classes = ["engine"]
measures = ["azimuth_error"]
layouts.behind.azimuths = [140]
conditions = [
    { name = "unsaid", preset = "where" },
    { name = "preset's", preset = "random.toml" },
    { name = "condition's", preset = "where", strategy = "random", against = "preset's" },
    { name = "own", preset = "own.toml" },
    { name = "own, named", preset = "own.toml", strategy = "turner", against = "own" },
    { name = "own, held", preset = "own.toml", strategy = "still" },
]
"""


def test_a_presets_head_strategy_holds_unless_the_condition_names_one(sounds, tmp_path, capsys):
    (tmp_path / "turner.py").write_text(TURNER)
    (tmp_path / "own.toml").write_text("extends = 'where'\nsources.head_control.use = 'turner.py:Turner'")
    (tmp_path / "random.toml").write_text("extends = 'where'\nsources.head_control.strategy = 'random'")

    def run(study):
        (tmp_path / "study.toml").write_text(study)
        evaluate(tmp_path / "study.toml", Data(sounds), "valid", "where", None, True, tmp_path / "out", Workers(1))
        return json.loads(capsys.readouterr().out)

    differences = [each["azimuth_error"] for row in run(STRATEGIES) for each in row["differences"].values()]
    assert [difference != 0 for difference in differences] == [True, False, True, False, False]
    with pytest.raises(CasaError, match=r"condition's.*'mld', 'random'"):
        run(STRATEGIES.replace('strategy = "random"', 'strategy = "randon"'))
    with pytest.raises(CasaError, match="no other condition 'mine'"):
        run(STRATEGIES.replace('against = "own"', 'against = "mine"'))


def test_the_built_in_studies_load_and_name_recipes_that_exist():
    studies = {path.stem: load_study(path.stem) for path in BUILT_IN.glob("*.toml")}
    recipes = [
        (name, recipe_from(condition.recipe, path))
        for name, (study, path) in studies.items()
        for condition in study.conditions
        if condition.recipe
    ]
    assert {name for name, _ in recipes} == {
        "budgets",
        "conditions",
        "context",
        "extraction_paper",
        "lasso_context",
        "modes",
    }
    assert min(recipe.steps for _, recipe in recipes) > 0


STUDY = """scenes = "static"
seconds = 5
repeats = 3
by = ["scene"]
measures = ["bac", "true_count", "count_bias"]
layouts = { "<script>$x" = { azimuths = [40, -40], snr_db = 10 } }

[[conditions]]
name = "trained"
recipe = { extends = "lasso", steps = 300, batch = 6, fresh = 0.1, validation_scenes = 30, classes = [] }

[[conditions]]
name = "one too many"
oracle = "directions"
count_error = 1
"""


def test_a_study_trains_reports_and_is_not_done_twice(sounds, tmp_path):
    (tmp_path / "mine.toml").write_text(STUDY)
    command, out = ("evaluate", "mine.toml", "--sounds", sounds, "--json"), tmp_path / "mine-valid"
    first = casa(*command, cwd=tmp_path).stdout
    trained, _, oracle, _ = json.loads(first)
    assert trained["bac"] > 0.7 and oracle["count_bias"] >= 1
    page = (out / "report.html").read_text()
    assert page.count("data:image/svg") == 9 and "<script" not in page and "http" not in page

    def finished():
        return {path: path.stat().st_mtime_ns for path in [*out.glob(".finished/*/*"), *out.glob("models/*/*")]}

    before = finished()
    assert casa(*command, "--workers", 1, cwd=tmp_path).stdout == first and finished() == before
    casa(*command, "--repeats", 4, cwd=tmp_path)
    assert before.items() < finished().items() and len(finished()) == len(before) + 2


def test_a_bad_clip_fails_its_trials_alone(sounds, tmp_path):
    shutil.copytree(sounds, tmp_path / "sounds")
    (tmp_path / "sounds" / "knock2.wav").write_text("not audio")
    study = "extends = 'grid'\nscenes = 'static'\nby = []\nlayouts.one.azimuths = [30]"
    (tmp_path / "mine.toml").write_text(study)
    done = casa("evaluate", "mine.toml", "--sounds", "sounds", "--json", ok=False, cwd=tmp_path)
    assert "knock2.wav: not a recording" in done.stderr and "1 of 3 trials failed" in done.stderr
    assert json.loads(done.stdout)[0]["trials"] == 2
    assert "never overwritten" in refusal("evaluate", "mine.toml", "--sounds", sounds, "--out", "sounds", cwd=tmp_path)
