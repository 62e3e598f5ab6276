import csv
import json

import pytest
from conftest import casa

from casa.engine.session import Step
from casa.errors import CasaError
from casa.heads import default_head
from casa.knowledge import Setup
from casa.launch.cli.export import export
from casa.launch.outputs.terminal import EventTable, print_events
from casa.records import Alert, Event, Notice, Scene, Source, TrueSource, Truth
from casa.storage.sessions import SessionWriter, describe


def scenes(*blocks):
    """Live, with the head at +10°: a doubtful knock at +120° from the nose, and a class named by a formula at -30°."""
    rest = {"active": True, "confidence": 1, "level_db": -30}
    sources = [
        Source(
            id=each,
            azimuth=azimuth,
            world_azimuth=azimuth + 10,
            mirror_probability=doubt,
            label=label,
            scores={label: 0.9},
            **rest,
        )
        for each, azimuth, doubt, label in ((1, 120, 0.4, "knock"), (2, -30, 0, "=1+1"))
    ]
    same = {"input": "", "head_yaw": 10, "count": 2, "sources": sources, "classes": {}, "detected": [], "missing": []}
    return [Scene(block=each, start=each / 2, end=each / 2 + 0.5, stamp=100 + each / 2, **same) for each in blocks]


def event(**fields):
    return Event(**{"label": "dog", "onset": 1, "offset": 2, "source": 1, "world_azimuth": 40, "score": 0.9} | fields)


def logged(folder, *records):
    writer = SessionWriter(folder, describe(Setup(), preset={"events": {}}, models={}), default_head(), False)
    writer.write(Step(records))
    writer.close()
    return folder


def exported(session, kind):
    export(session, kind, session / kind, None)
    return (session / kind).read_text().splitlines()


@pytest.fixture
def session(tmp_path):
    """It was killed while both sounds, which began at 1 s, were still heard at 2 s."""
    return logged(tmp_path / "run", Notice(time=0, kind="input", origin="audio", message="late"), *scenes(2, 3))


CSV = [
    "label,onset,offset,world_azimuth,source,score,mirror_probability,tag",
    "knock,1.0,2.0,130.0,1,0.9,0.4,",
    "'=1+1,1.0,2.0,-20.0,2,0.9,0.0,",
]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("csv", CSV),
        ("audacity", ["1.0\t2.0\tknock", "1.0\t2.0\t'=1+1"]),
        ("dcase2024", [f"{frame},12,1,120,0,0" for frame in range(10, 20)]),
        (
            "dcase2025",
            ["frame,class,source,azimuth,distance,onscreen", *(f"{frame},12,1,60,0,0" for frame in range(10, 20))],
        ),
    ],
)
def test_text_formats(session, kind, expected, capsys):
    assert exported(session, kind) == expected
    assert ("left out" in capsys.readouterr().err) == kind.startswith("dcase")
    with pytest.raises(CasaError, match="never overwritten"):
        exported(session, kind)


def test_logged_events_stand_and_only_what_is_open_is_added(tmp_path):
    own = event(label="dog", source=1, onset=1, offset=3), event(label="baby", source=2, onset=1, offset=2)
    labels = exported(logged(tmp_path, *scenes(2, 3, 4, 5), *own), "audacity")
    assert labels == ["1.0\t3.0\tdog", "1.0\t2.0\tbaby", "2.0\t3.0\t'=1+1"]


@pytest.mark.parametrize(
    ("label", "cell"),
    [("\x00@a\x1b[2J", "'@a [2J"), ("a\tb\r\n\u202ec", "a b c"), (" -1", "'-1"), ("a;=1", "a;'=1"), ("é-b", "é-b")],
)
def test_a_label_stays_text_in_one_cell(tmp_path, label, cell):
    session = logged(tmp_path, event(label=label))
    assert exported(session, "audacity") == [f"1.0\t2.0\t{cell}"]
    assert [row["label"] for row in csv.DictReader(exported(session, "csv"))] == [cell]


@pytest.mark.parametrize("kind", ["csv", "dcase2024", "rosbag"])
def test_a_failed_export_leaves_nothing(session, kind):
    with (session / "hypotheses.jsonl").open("a") as log:
        log.write("damaged\n")
    with pytest.raises(CasaError, match="damaged"):
        export(session, kind, session.with_name("out"), None)
    assert list(session.parent.iterdir()) == [session]


def test_the_table_marks_a_doubtful_direction(capsys):
    print_events("title", [event(mirror_probability=0.5), event(onset=1.5, mirror_probability=0.02)])
    _, _, doubtful, sure, note = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines())
    assert doubtful == "dog 1.0 s 2.0 s +40° ? 1 0.90 0.50" and sure == "dog 1.5 s 2.0 s +40° 1 0.90 0.02"
    assert "front and back" in note


def test_a_tag_has_its_own_column_and_stands_in_for_a_missing_label(tmp_path, capsys):
    events = [event(label="alarm", tag="smoke_detector"), event(label=None, tag="cat")]
    session = logged(tmp_path, *events)
    rows = [(row["label"], row["tag"]) for row in csv.DictReader(exported(session, "csv"))]
    assert rows == [("alarm", "smoke_detector"), ("unknown", "cat")]
    assert [line.split("\t")[2] for line in exported(session, "audacity")] == ["alarm", "cat"]
    print_events("title", events)
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()[1:]] == ["tag", "smoke_detector", "cat"]


def test_an_alert_is_told_at_once_and_not_on_standard_output(capsys):
    place = {"source": 1, "world_azimuth": 40, "mirror_probability": 0.5}
    EventTable("hall").write(Step([Alert(time=2, onset=1, label="alarm", tag="smoke_detector", score=0.9, **place)]))
    assert capsys.readouterr() == ("", "casa: hall, at 2.0 s: alert: alarm (smoke_detector) at +40° ?, score 0.90\n")


def test_a_simulations_truth_is_exported_on_request(session, tmp_path, capsys):
    with pytest.raises(CasaError, match="not a simulation"):
        export(session, "dcase2024", tmp_path / "none.csv", None, truth=True)

    def truth(block, level):
        knock = TrueSource(name="door", label="knock", azimuth=20 + block, world_azimuth=30, activity_db=level)
        hum = TrueSource(name="hum", label=None, azimuth=0, world_azimuth=170 + 4 * block, activity_db=0)
        return Truth(block=block, start=block / 2, end=block / 2 + 0.5, sources=[knock, hum])

    levels = [-100, 0, -21, -3, -100, -100, -100, -20]
    simulated = logged(tmp_path / "simulated", *scenes(2, 3), *map(truth, range(8), levels, strict=True))
    assert exported(simulated, "audacity")[0] == "1.0\t2.0\tknock" and "--truth exports" in capsys.readouterr().err
    for kind in ("csv", "dcase2024"):
        export(simulated, kind, tmp_path / kind, None, truth=True)
    assert (tmp_path / "csv").read_text().splitlines()[1:] == [
        "unknown,0.0,4.0,-176.0,2,1.0,0.0,",
        "knock,0.5,2.0,30.0,1,1.0,0.0,",
        "knock,3.5,4.0,30.0,1,1.0,0.0,",
    ]
    frames = [*range(5, 10), *range(15, 20), *range(35, 40)]
    assert (tmp_path / "dcase2024").read_text().split() == [f"{each},12,1,{20 + each // 5},0,0" for each in frames]


def test_a_class_map(session):
    (session / "map.toml").write_text('"=1+1" = 7')
    casa("export", session, "--format", "DCASE2024", "--class-map", session / "map.toml", "--out", session / "out.csv")
    assert (session / "out.csv").read_text().startswith("10,7,2,-30,0,0\n11,")


def test_a_ros_bag(session):
    from rosbags.highlevel import AnyReader

    export(session, "rosbag", session / "bag", None)
    with AnyReader([session / "bag"]) as bag:
        last = {each.topic: (time, bag.deserialize(data, each.msgtype)) for each, time, data in bag.messages()}
    assert last["/casa/records/notice"][0] == 101_000_000_000  # it came before the first scene
    time, heard = last["/casa/sources"]
    knock = heard.poses[0]
    assert (time, heard.header.stamp.sec, heard.header.frame_id) == (101_500_000_000, 101, "head")
    assert (knock.position.x, knock.position.y, knock.orientation.z, knock.orientation.w) == pytest.approx(
        (-0.5, 0.866, 0.866, 0.5), abs=1e-3
    )
    assert json.loads(last["/casa/records/scene"][1].data)["block"] == 3
