import json
import socket
import subprocess
import sys
import time

import msgpack
import numpy as np
import pytest
import zmq
from conftest import CASA, ROOT, refusal, wait_for

from casa.bus import Audio, Client, Publisher, RobotFeed
from casa.conventions import angle_between
from casa.engine.session import Step
from casa.launch.api import replay
from casa.records import Notice, Scene

PIPE = subprocess.PIPE


def test_a_subscriber_in_another_process_gets_every_scene(spawn, port, two_sounds):
    subscriber = spawn(
        sys.executable, ROOT / "examples" / "subscriber.py", f"tcp://127.0.0.1:{port}", stdout=PIPE, text=True
    )
    words = ("listen", "-", "--rate", 16_000, "--format", "float_le", "--json", "--publish-audio", "--bus-port", port)
    listener = spawn(CASA, *words, stdin=PIPE, stdout=PIPE)
    with Client("audio", "scene", port=port) as client:
        listener.stdin.write(two_sounds[:8_000].tobytes())
        listener.stdin.flush()
        listener.stdout.readline()
        time.sleep(2)  # a subscription takes a moment to reach the publisher, and nothing confirms it
        listener.communicate(two_sounds[8_000:].tobytes(), timeout=60)
        records = list(iter(lambda: client.receive(timeout=1), None))
    lines = iter(subscriber.stdout.readline, "")
    blocks = [int(next(lines).split()[0]) for _ in range(11)]
    assert blocks in (list(range(11)), list(range(1, 12)))
    assert [each.block for each in records if isinstance(each, Scene)][-11:] == list(range(1, 12))
    assert {(each.source, each.samples.shape) for each in records if isinstance(each, Audio)} == {
        (1, (8_000, 2)),
        (2, (8_000, 2)),
    }


def test_the_example_robot_closes_the_loop(spawn, port, tmp_path):
    """The robot starts when casa is ready, as a microphone would."""
    words = ("listen", "-", "--rate", 16_000, "--format", "FLOAT_LE", "--json", "--publish", "--bus-port", port)
    listener = spawn(CASA, *words, "--record", "--out", tmp_path / "run", stdin=PIPE, stdout=PIPE)
    wait_for((tmp_path / "run" / "session.json").exists)
    spawn(sys.executable, ROOT / "examples" / "robot.py", "--port", port, "--seconds", 8, stdout=listener.stdin)
    listener.stdin.close()
    scenes = [Scene.model_validate_json(line) for line in listener.stdout]
    assert scenes[-1].head_yaw < -30
    (source,) = [each for each in scenes[-1].sources if each.active]
    assert angle_between(source.world_azimuth, -125) < 10 and source.mirror_probability < 0.1
    again = list(replay(tmp_path / "run"))
    assert [(each.stamp, each.head_yaw, each.count) for each in again] == [
        (each.stamp, each.head_yaw, each.count) for each in scenes
    ]


def test_without_feedback_the_head_has_not_turned(spawn, port, two_sounds, tmp_path):
    words = ("listen", "-", "--rate", 16_000, "--json", "--publish", "--bus-port", port, "--out", tmp_path / "run")
    output, _ = spawn(CASA, *words, stdin=PIPE, stdout=PIPE).communicate(
        np.int16(two_sounds * 32_767).tobytes(), timeout=60
    )
    assert [json.loads(line)["head_yaw"] for line in output.splitlines()] == [0] * 12
    assert '"topic":"neck"' in (tmp_path / "run" / "hypotheses.jsonl").read_text()
    assert not (tmp_path / "run" / "ears.au").exists()


def test_yaw_is_aligned_by_its_stamp_and_bad_messages_are_ignored(port):
    feed, now = RobotFeed("127.0.0.1", port), time.time()
    with zmq.Context.instance().socket(zmq.XPUB) as robot:
        robot.connect(f"tcp://127.0.0.1:{port + 1}")
        wait_for(lambda: feed.receive(now) or robot.poll(0))
        for message in (
            {"stamp": now - 1, "yaw": 170},
            {"stamp": now, "yaw": -170},
            {"stamp": now - 60, "yaw": 5},
            {"stamp": now + 999, "yaw": 5},
            {"stamp": now, "yaw": float("nan")},
        ):
            robot.send_multipart([b"yaw", msgpack.packb(message)])
        robot.send(b"\xc1")
        notices = []
        wait_for(lambda: feed.receive(now) or notices.extend(feed.notices(0)) or len(notices) == 4)
    feed.close()
    assert feed.at(now + np.array([-1, -0.5, 3]))[0] == pytest.approx([170, 180, 190])
    assert all(word in " ".join(each.message for each in notices) for word in ("stale", "future", "finite", "msgpack"))


def test_a_subscriber_that_never_reads_loses_messages_and_holds_nobody_up(port):
    publisher, notice = (
        Publisher("127.0.0.1", port, False),
        Notice(time=0, kind="input", origin="", message="x" * 10_000),
    )
    with Client(port=port) as client:
        wait_for(lambda: publisher.write(Step([notice])) or client.receive(timeout=0))
        publisher.write(Step([notice] * 20_000))
        assert 0 < len(list(iter(lambda: client.receive(timeout=0.5), None))) < 20_000
    publisher.close()


@pytest.mark.parametrize("words", [("--publish", "--bus-port"), ("--web", "--web-port")])
def test_a_busy_port_is_one_line(port, tmp_path, words):
    with socket.create_server(("127.0.0.1", port)):
        assert "already in use" in refusal("sim", "--out", tmp_path / "run", *words, port)
    assert not (tmp_path / "run").exists()


def test_a_client_gets_only_the_topics_that_it_named(port):
    with zmq.Context.instance().socket(zmq.XPUB) as bus, Client("notice", port=port) as client:
        bus.bind(f"tcp://127.0.0.1:{port}")
        wait_for(lambda: client.receive(timeout=0) or bus.poll(0))
        for topic in ("notice_board", "notice", "notices"):
            notice = Notice(time=0, kind="input", origin="", message=topic)
            bus.send_multipart([topic.encode(), msgpack.packb(notice.model_dump())])
        assert client.receive(timeout=10).message == "notice"
        assert client.receive(timeout=0.2) is None


def test_every_yaw_arrives_from_the_very_first(port):
    feed, now = RobotFeed("127.0.0.1", port), time.time()

    def yaw_at(stamp):
        feed.receive(now)
        return feed.at(np.array([stamp]))[0][0]

    with Client(port=port) as client:
        client.send_yaw(30, stamp=now)
    wait_for(lambda: yaw_at(now) == 30, seconds=10)
    with Client(port=port) as client:
        for step in range(1, 4):  # before the feed has subscribed, and after
            client.send_yaw(30 + step, stamp=now + step / 10)
            wait_for(lambda step=step: yaw_at(now + step / 10) == 30 + step, seconds=10)
    feed.close()


def test_a_turn_during_a_stall_of_the_audio_counts(port):
    feed, now = RobotFeed("127.0.0.1", port), time.time()
    feed.receive(now - 6)
    with Client(port=port) as client:
        client.send_yaw(50, stamp=now - 4)
        time.sleep(1)  # asking the feed whether it has arrived would end the stall
        feed.receive(now)
    feed.close()
    assert feed.at(np.array([now]))[0] == [50] and feed.notices(0) == []
