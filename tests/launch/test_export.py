import json

import pytest
from conftest import casa, refusal

from casa.engine.session import Step
from casa.heads import default_head
from casa.knowledge import Setup
from casa.records import Scene, Source
from casa.storage.sessions import SessionWriter, describe


@pytest.fixture
def session(tmp_path):
    """From 1 s to 2 s: a knock at +120° from the nose, and a class whose name is a formula at -30°."""
    writer = SessionWriter(tmp_path / "run", describe(Setup(), preset={}, models={}), default_head(), False)
    rest = {"active": True, "confidence": 1, "mirror_probability": 0, "level_db": -30}
    sources = [
        Source(id=each, azimuth=azimuth, world_azimuth=azimuth + 10, label=label, scores={label: 0.9}, **rest)
        for each, azimuth, label in ((1, 120, "knock"), (2, -30, "=1+1"))
    ]
    for block in (2, 3):
        times = {"block": block, "start": block / 2, "end": block / 2 + 0.5, "stamp": 100 + block / 2}
        writer.write(
            Step([Scene(input="", head_yaw=10, count=2, sources=sources, classes={}, detected=[], missing=[], **times)])
        )
    writer.close()
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (
            "csv",
            ["label,onset,offset,world_azimuth,source,score", "knock,1.0,2.0,130.0,1,0.9", "'=1+1,1.0,2.0,-20.0,2,0.9"],
        ),
        ("audacity", ["1.0\t2.0\tknock", "1.0\t2.0\t=1+1"]),
        ("dcase2024", [f"{frame},12,1,120,0" for frame in range(10, 20)]),
        (
            "DCASE2025",
            ["frame,class,source,azimuth,distance,onscreen", *(f"{frame},12,1,60,0,0" for frame in range(10, 20))],
        ),
    ],
)
def test_text_formats(session, kind, expected):
    done = casa("export", session, "--format", kind, "--out", session / "out.txt")
    assert (session / "out.txt").read_text().splitlines() == expected
    assert ("left out" in done.stderr) == kind.lower().startswith("dcase")
    assert "never overwritten" in refusal("export", session, "--format", kind, "--out", session / "out.txt")


def test_a_class_map(session):
    (session / "map.toml").write_text('"=1+1" = 7')
    casa("export", session, "--format", "dcase2024", "--class-map", session / "map.toml", "--out", session / "out.csv")
    assert (session / "out.csv").read_text().startswith("10,7,2,-30,0\n11,")


def test_a_ros_bag(session):
    from rosbags.highlevel import AnyReader

    casa("export", session, "--format", "rosbag", "--out", session / "bag")
    with AnyReader([session / "bag"]) as bag:
        last = {each.topic: (time, bag.deserialize(data, each.msgtype)) for each, time, data in bag.messages()}
    time, heard = last["/casa/sources"]
    knock = heard.poses[0]
    assert (time, heard.header.stamp.sec, heard.header.frame_id) == (101_500_000_000, 101, "head")
    assert (knock.position.x, knock.position.y, knock.orientation.z, knock.orientation.w) == pytest.approx(
        (-0.5, 0.866, 0.866, 0.5), abs=1e-3
    )
    assert json.loads(last["/casa/records/scene"][1].data)["block"] == 3
