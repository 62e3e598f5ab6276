"""The naming stage, on witnesses that are scripted and rules that are simple enough to follow by hand."""

import numpy as np
import pytest

from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.hypotheses import Block, DetectorOutputs, Kind, MixtureScores, Names, StreamScores, Track, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.identification.names import answers_to, tag_name
from casa.knowledge_sources.identification.naming import Namer
from casa.knowledge_sources.identification.rules import Rule, Rules, read_rules
from casa.knowledge_sources.identification.tagger import octaves_above_middle_pitch

CLASSES = ("alarm", "female_speech", "male_speech")
KINDS = (
    Kind(None, None),
    Kind(None, "cello"),
    Kind(None, "flute"),
    Kind("alarm", "siren"),
    Kind("alarm", "smoke_detector"),
    Kind("female_speech", "speech"),
    Kind("male_speech", "speech"),
)
AS_IS = {"mixture": [1.0, 0, 0], "classes": [1.0, 0, 0, 0], "streams": [1.0, 0, 0, 0, 0, 0]}
DETECTOR = DetectorOutputs(
    CLASSES, (0.5,) * 3, (0.5,) * 3, {name: np.array(each) for name, each in AS_IS.items()}, KINDS
)
NOTHING = {}


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    """A class's logit is the mean of the detector's. It needs 0, and 2 more in a sound's first block."""
    rule = Rule(
        kind_weights=[1],
        kind_biases=[0] * len(KINDS),
        class_weights=[1, 0, 0, 0, 0, 0, 0, 0],
        thresholds=[0] * 3,
        caution=2,
        tag_threshold=0.6,
    )
    path = tmp_path_factory.mktemp("rules") / "naming.json"
    content = Rules(classes=CLASSES, kinds=KINDS, by_witnesses={"detector": rule}, block_weights=[0, 1, 0])
    path.write_text(content.model_dump_json())
    return path


def said(logits):
    """Class and kind logits from those that are given by name; all others are -6."""
    return np.array([logits.get(name, -6.0) for name in CLASSES]), np.array([logits.get(k.tag, -6.0) for k in KINDS])


class Witness(KnowledgeSource):
    """Each block of the script is the one source's logits, None in a pause, or a pair with the mixture's."""

    gives = (Tracks, MixtureScores, StreamScores)

    def run(self, board):
        block = self.options[board.block.index]
        own, mixture = block if isinstance(block, tuple) else (block, block)
        yield Tracks((Track(1, 30, 0, int(own is None), 1, 0, 0),))
        logits, kinds = said(mixture or NOTHING)
        yield MixtureScores(logits, DETECTOR, kinds)
        logits, kinds = (each[None][: own is not None] for each in said(own or NOTHING))
        yield StreamScores(np.ones(len(logits), int), logits, DETECTOR, kinds)


def hear(rules, script, **options):
    namer = Namer(Setup(), Namer.Options(model=rules, **options))
    scheduler = Scheduler({"witness": Witness(Setup(), script), "naming": namer})
    return [scheduler.process(Block(index, np.ones((2, 8_000))))[Names] for index in range(len(script))]


def labels(rules, script, **options):
    return [names.identities[1].label for names in hear(rules, script, **options)]


def test_one_odd_block_does_not_name_a_sound_that_has_gone_on(rules):
    assert labels(rules, [NOTHING] * 4 + [{"alarm": 5}] + [NOTHING] * 2) == [None] * 7


def test_a_doubtful_sound_waits_and_a_clear_one_does_not(rules):
    assert labels(rules, [{"alarm": 0.8}] * 4) == [None, None, "alarm", "alarm"]
    assert labels(rules, [{"alarm": 2.5}]) == ["alarm"]


def test_a_brief_sound_is_judged_without_caution_when_it_has_ended(rules):
    assert labels(rules, [{"alarm": 0.8}, None, None]) == [None, "alarm", "alarm"]


def test_evidence_lasts_through_a_short_pause_but_not_a_long_one(rules):
    def after(pause):
        return labels(rules, [{"alarm": 4}] * 4 + [None] * pause + [{"alarm": -2}])[-1]

    assert (after(3), after(6)) == ("alarm", None)


def test_a_talker_keeps_one_label_although_her_voice_is_doubtful(rules):
    her, doubtful = {"female_speech": 3, "male_speech": -1}, {"female_speech": 1, "male_speech": 2.5}
    heard = labels(rules, [her] * 4 + [None] * 6 + [doubtful] * 8)
    assert set(heard) == {"female_speech"}


def test_another_talker_in_her_place_gets_his_own_label(rules):
    assert labels(rules, [{"female_speech": 4}] * 4 + [None] * 6 + [{"male_speech": 4}] * 12)[-1] == "male_speech"


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        ({"cello": 4}, (None, "cello")),
        ({"cello": 4, "flute": 4}, (None, "music")),
        ({"cello": 1, None: 1.1}, (None, None)),
        ({"alarm": 3, "smoke_detector": 2, "flute": 4}, ("alarm", "smoke_detector")),
        ({"alarm": 3, "smoke_detector": 2, "siren": 2}, ("alarm", "alarm")),
        ({"alarm": -3, "siren": 4}, (None, None)),
    ],
)
def test_the_tag_is_the_narrowest_sure_one_that_agrees_with_the_label(rules, logits, expected):
    identity = hear(rules, [logits])[0].identities[1]
    assert (identity.label, identity.tag) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, None),
        ({"sensitivity": 0.8}, "male_speech"),
        ({"sensitivities": {"speech": 0.8}}, "male_speech"),
        ({"sensitivities": {"alarm": 0.8}}, None),
        ({"sensitivity": 0.8, "sensitivities": {"speech": 0.5}}, None),
    ],
)
def test_sensitivity_moves_the_thresholds(rules, options, expected):
    assert labels(rules, [{"male_speech": -1}] * 8, **options)[-1] == expected


def test_a_class_in_the_mixture_but_on_no_source_is_detected_without_one(rules):
    names = hear(rules, [({"cello": 4}, {"alarm": 4, "smoke_detector": 3})] * 2)[-1]
    assert (names.detected, names.unplaced, names.identities[1].label) == (["alarm"], {"alarm": "smoke_detector"}, None)


@pytest.mark.parametrize("seed", range(5))
def test_detected_is_the_labels_of_the_active_sources_and_the_unplaced(rules, seed):
    rng = np.random.default_rng(seed)

    def noisy():
        return dict(zip(CLASSES, rng.normal(0, 5, 3), strict=True))

    script = [(noisy() if rng.random() < 0.7 else None, noisy()) for _ in range(60)]
    for (own, _), names in zip(script, hear(rules, script), strict=True):
        active = {names.identities[1].label} - {None} if own else set()
        assert set(names.detected) == active | set(names.unplaced)


@pytest.mark.parametrize("damage", [lambda text: text[:-9], lambda text: text.replace("[1.0],", "[1.0,2.0],")])
def test_damaged_rules_are_refused(rules, tmp_path, damage):
    (tmp_path / "naming.json").write_text(damage(rules.read_text()))
    with pytest.raises(CasaError, match="not a file of naming rules"):
        read_rules(tmp_path / "naming.json")


def test_names():
    written = ["Smoke detector, smoke alarm", "Tick-tock", "Frying (food)", "Cat"]
    assert list(map(tag_name, written)) == ["smoke_detector", "tick_tock", "frying", "cat"]
    assert answers_to(["speech"], "male_speech", None) and answers_to(["dog", "speech"], None, "child_speech")
    assert not answers_to(["male_speech"], None, "speech") and not answers_to(["speech"], "baby", "baby_cry")


@pytest.mark.parametrize("hertz", [95, 130, 210, 300])
def test_the_pitch_of_a_voice_whose_second_harmonic_is_the_strongest(hertz):
    time = np.arange(16_000) / 16_000
    voice = sum(
        (2 if number == 2 else 1 / number) * np.sin(2 * np.pi * number * hertz * time) for number in range(1, 12)
    )
    assert 160 * 2 ** octaves_above_middle_pitch(voice) == pytest.approx(hertz, rel=0.03)
