"""Events and alerts, from scenes that are written by hand."""

import numpy as np
import pytest

from casa.conventions import angle_between
from casa.engine.scheduler import Scheduler
from casa.hypotheses import Block, Identity, Names, Track, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.identification.alerts import Alerter
from casa.knowledge_sources.identification.events import EventFinder
from casa.knowledge_sources.identification.scene import SceneComposer
from casa.records import Alert, Event

TAGS = {"m": ("meow", 0.9), "u": ("meow", 0.4), "g": ("cough", 0.9)}


class Script(KnowledgeSource):
    """One letter a block: a to c are labels, m, u and g are tags, ? is no name and a space is a pause.

    A capital is a label that comes in a pause. A digit is the class `a` on no source.
    """

    gives = (Tracks, Names)

    def run(self, board):
        letter = self.options[board.block.index]
        silent = int(letter == " " or letter.isupper() or letter.isdigit())
        yield Tracks((Track(1, 179 if board.block.index % 2 else -179, 0, silent, 0.6, 0.25, 0),))
        label = letter.lower() if letter.lower() in "abc" else None
        identity = Identity(label, *TAGS.get(letter, (None, 0)), dict.fromkeys("abc", 0.9))
        unplaced = {"a": "siren"} if letter.isdigit() else {}
        yield Names({1: identity}, identity.scores, [*unplaced], unplaced)


def records(script, kind, **alerts):
    setup = Setup()
    stages = [
        Script(setup, script),
        SceneComposer(setup),
        EventFinder(setup),
        Alerter(setup, Alerter.Options(**alerts)),
    ]
    scheduler = Scheduler({str(index): stage for index, stage in enumerate(stages)})
    pages = [scheduler.process(Block(index, np.zeros((2, 8_000)))) for index in range(len(script))]
    posted = [each for page in pages for each in page.posted] + scheduler.finish()
    return [each for each in posted if isinstance(each, kind)]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("?aab aa?a", [("a", 0, 4.5)]),
        ("aa   aa", [("a", 0, 1), ("a", 2.5, 3.5)]),
        ("aaaabbbb", [("a", 0, 2), ("b", 2, 4)]),
        ("????a???", [("a", 0, 4)]),
        (" ?    a ", [("a", 3, 3.5)]),
        ("?A  ", [("a", 0, 0.5)]),
    ],
)
def test_events_do_not_flicker(script, expected):
    events = records(script, Event)
    assert [(event.label, event.onset, event.offset) for event in events] == expected
    assert all(angle_between(event.world_azimuth, 180) <= 1 and event.mirror_probability == 0.25 for event in events)


def test_an_event_takes_the_later_tag():
    assert [(event.label, event.tag) for event in records("ggg?mm", Event)] == [(None, "meow")]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("??" + "a" * 100, [("a", 0, 1.5)]),
        ("?A", [("a", 0, 1)]),
        ("aa" + " " * 10 + "aa", [("a", 0, 0.5)]),
        ("aa" + " " * 14 + "aa", [("a", 0, 0.5), ("a", 8, 8.5)]),
        ("aaaabbbb", [("a", 0, 0.5), ("b", 2, 3.5)]),
        ("111aaa", [("a", 0, 0.5)]),
        ("aa111111", [("a", 0, 0.5)]),
        ("mmmm", []),
    ],
)
def test_an_alert_comes_once_for_a_sound_as_soon_as_it_has_its_label(script, expected):
    assert [(alert.label, alert.onset, alert.time) for alert in records(script, Alert)] == expected


def test_a_class_on_no_source_has_no_direction():
    for (record,) in (records("111", Alert), records("111", Event)):
        assert (record.label, record.tag, record.source, record.world_azimuth) == ("a", "siren", None, None)


def test_a_tag_that_was_asked_for_alerts_when_it_is_sure():
    (alert,) = records("guummm", Alert, names=["cat"])
    assert (alert.label, alert.tag, alert.time, alert.score, alert.source) == (None, "meow", 2, 0.9, 1)


@pytest.mark.parametrize("seed", range(20))
def test_every_labelled_event_has_had_its_alert(seed):
    rng = np.random.default_rng(seed)
    script = "".join(str(letter) * int(rng.integers(1, 6)) for letter in rng.choice(list("abcm?  1B"), 25))
    alerts = records(script, Alert)
    events = [event for event in records(script, Event) if event.label]
    assert events
    for event in events:
        assert any(alert.label == event.label and alert.time <= event.offset + 0.5 for alert in alerts)
