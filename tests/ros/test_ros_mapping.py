"""What records become in ROS, read back from a bag by rosbags, and how the bridge stamps them."""

import math
import re
import time
from collections import defaultdict

import pytest
from conftest import ROOT
from rosbags.highlevel import AnyReader

from casa.heads import default_head
from casa.knowledge import Setup
from casa.launch.outputs.ros import mapping
from casa.launch.outputs.ros.bag import write_bag
from casa.launch.outputs.ros.bridge import PARAMETERS, Bridge
from casa.records import Alert, NeckCommand, Notice, Onset, OtherRecord, Scene, Source
from casa.storage.sessions import HYPOTHESES, SessionWriter, StoredSession, describe, json_lines


def scene(block, stamp=None, missing=()):
    """The head is at +90°. A dog barks 30° to its right, and a doubtful talker on its left has paused."""
    same = {"confidence": 1, "level_db": -30, "scores": {}}
    dog = Source(id=1, azimuth=-30, world_azimuth=60, active=True, mirror_probability=0, label="dog", **same)
    talker = Source(id=2, azimuth=90, world_azimuth=180, active=False, mirror_probability=0.5, label=None, **same)
    times = {"block": block, "start": block / 2, "end": block / 2 + 0.5, "stamp": stamp}
    return Scene(
        input="", head_yaw=90, count=1, sources=[dog, talker], classes={}, detected=[], missing=missing, **times
    )


def onset(time):
    return Onset(time=time, decided=time + 0.05, azimuth=180, world_azimuth=-90, mirror_probability=0.5, level_db=-30)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """Messages by topic."""
    bark = Alert(time=0.5, onset=0.1, label="dog", tag=None, score=1, source=1, world_azimuth=60, mirror_probability=0)
    records = [
        onset(0.125),
        scene(0),
        bark,
        bark.model_copy(update={"source": None, "world_azimuth": None}),
        NeckCommand(time=0.5, neck=-45, turn=-20, speed=40),
        Notice(time=0.5, kind="input", origin="channel_check", message="the left channel is silent"),
        scene(1, missing=["channel_check"]),
        scene(2),
        scene(3),
        OtherRecord(topic="3d loudness!"),
    ]
    folder = tmp_path_factory.mktemp("session")
    SessionWriter(folder, describe(Setup(), preset={}, models={}), default_head(), False).close()
    (folder / HYPOTHESES).write_bytes(json_lines(records))
    write_bag(StoredSession(folder), folder / "bag")
    messages = defaultdict(list)
    with AnyReader([folder / "bag"]) as reader:
        for connection, _, data in reader.messages():
            messages[connection.topic].append(reader.deserialize(data, connection.msgtype))
    return dict(messages)


def place(pose):
    return pytest.approx((pose.position.x, pose.position.y, pose.position.z), abs=1e-3)


def test_tf_joins_the_head_to_the_world_when_the_sources_were_heard(bag):
    (head,) = bag["/tf"][0].transforms
    sources = bag["/casa/sources"][0]
    assert (head.header.frame_id, head.child_frame_id, sources.header.frame_id) == ("world", "head", "head")
    assert head.header.stamp == sources.header.stamp and sources.header.stamp.nanosec == 250_000_000
    turn = head.transform.rotation
    assert (turn.x, turn.y, turn.z, turn.w) == pytest.approx((0, 0, 0.5**0.5, 0.5**0.5))
    assert [place(pose) for pose in sources.poses] == [(0.866, -0.5, 0)]


def test_markers_name_every_source_and_clear_the_old_ones(bag):
    clear, *markers = bag["/casa/markers"][0].markers
    labels = [each for each in markers if each.type == each.TEXT_VIEW_FACING]
    assert clear.action == clear.DELETEALL and len({(each.ns, each.id) for each in markers}) == 4
    assert [each.text for each in labels] == ["1 dog", "2 unknown ?"]
    assert place(labels[1].pose) == (0, 1.2, 0) and labels[1].color.a < labels[0].color.a == 1


def test_alerts_and_onsets_lie_in_the_heads_frame(bag):
    located, unlocated = bag["/casa/alerts"]
    assert (located.text, located.id, place(located.pose)) == ("dog", 1, (1.6 * 0.866, -0.8, 0))
    assert (unlocated.id, place(unlocated.pose)) == (-1, (0, 0, 0))
    (behind,) = bag["/casa/onsets"]
    assert behind.header.stamp.nanosec == 125_000_000 and place(behind.pose) == (-1, 0, 0)


def test_a_neck_command_is_a_trajectory_at_its_speed(bag):
    (trajectory,) = bag["/casa/neck"]
    (goal,) = trajectory.points
    assert trajectory.joint_names == ["neck_yaw"] and goal.positions.tolist() == [-math.pi / 4]
    assert (goal.time_from_start.sec, goal.time_from_start.nanosec) == (0, 500_000_000)


def test_a_channel_fault_is_an_error_while_it_lasts(bag):
    broken, mended = (array.status[0] for array in bag["/diagnostics"])
    assert (broken.level, broken.message) == (broken.ERROR, "the left channel is silent")
    assert mended.level == mended.OK


def test_a_plug_ins_topic_gets_a_name_that_ros_takes(bag):
    assert "/casa/records/topic_3d_loudness_" in bag


def test_the_bridge_stamps_by_the_latest_scene_unless_the_session_has_restarted():
    bridge = Bridge(PARAMETERS, "")
    began = time.time() - 100.7

    def stamp(record):
        return bridge.messages(record)[0].message["header"]["stamp"]

    assert stamp(scene(200, began + 100)) == pytest.approx(began + 100.25, abs=1e-5)
    assert stamp(onset(100.6)) == pytest.approx(began + 100.6, abs=1e-5)
    assert began + 100.6 < stamp(onset(0.2)) < time.time()


def test_rviz_shows_topics_that_exist_as_their_types():
    configuration = (ROOT / "deploy" / "casa.rviz").read_text()
    shown = re.findall(r"plugins/(\w+)\n(?:      .*\n)*? +Value: /(\S+)", configuration)
    assert len(shown) == 3
    for display, topic in shown:
        assert mapping.TYPES[topic].removesuffix("Stamped").endswith(f"/{display}")
