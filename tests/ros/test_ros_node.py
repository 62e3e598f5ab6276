"""`casa ros` with a real rclpy, on another Python than casa's. DDS sees only the loopback of a network namespace."""

import json
import math
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
from conftest import CASA, ROOT, refusal, require, simulation, wait_for

from casa.launch.outputs.ros import bridge, node
from casa.records import NeckCommand

PIPE = subprocess.PIPE
TOOLS = ROOT / ".tools"
PYTHON = TOOLS / "bin" / "python"
PROGRAMS = ROOT / "tests" / "ros" / "programs"
GOALS = "/neck_controller/joint_trajectory"
OK, WARN, ERROR, STALE = range(4)
PATIENCE_SECONDS = 120


@pytest.fixture
def robot(spawn, tmp_path):
    """Starts programs on a machine of their own, on which ROS has been sourced."""
    require((TOOLS / "installed").exists(), "rclpy: run `make test-tools`")
    isolate = "ip link set lo up && mount -t tmpfs tmpfs /dev/shm && echo ready && exec cat"
    machine = spawn("unshare", "--map-root-user", "--net", "--mount", "sh", "-c", isolate, stdin=PIPE, stdout=PIPE)
    require(machine.stdout.readline(), "network namespaces, and iproute2")
    (tmp_path / "ros2").write_text(f"#!{PYTHON}\n")
    (tmp_path / "ros2").chmod(0o755)
    sourced = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "AMENT_PREFIX_PATH": str(TOOLS),
        "LD_LIBRARY_PATH": ":".join(map(str, [TOOLS / "lib", *TOOLS.glob("lib/python3.10/site-packages/ros_*.libs")])),
        "PYTHONPATH": str(PROGRAMS),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOG_DIR": str(tmp_path),
    }
    enter = ("nsenter", f"--target={machine.pid}", "--user", "--net", "--mount", "--preserve-credentials")

    def start(*words, with_ros=True, **more):
        return spawn(*enter, *words, env=sourced if with_ros else None, **more)

    return start


class Peer:
    """`programs/peer.py`, and by topic all that it has heard."""

    def __init__(self, robot):
        self.heard = defaultdict(list)
        self._process = robot(PYTHON, PROGRAMS / "peer.py", stdin=PIPE, stdout=PIPE, text=True)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        for line in self._process.stdout:
            if line.startswith("[") and line.endswith("]\n"):
                topic, message = json.loads(line)
                self.heard[topic].append(message)

    def publish(self, **fields):
        print(json.dumps(fields), file=self._process.stdin, flush=True)

    def first(self, topic, condition=bool):
        return wait_for(lambda: next(filter(condition, self.heard[topic]), None), PATIENCE_SECONDS)

    def health(self, name):
        """The level and the text of that diagnostic's latest entry."""
        entries = [each for array in self.heard["/diagnostics"] for each in array["status"] if each["name"] == name]
        return (entries[-1]["level"], entries[-1]["message"]) if entries else (None, None)


def launched(**given):
    """The command that the launch file runs with these arguments."""
    launch = ElementTree.parse(ROOT / "deploy" / "casa.launch.xml")
    values = {each.get("name"): each.get("default") for each in launch.iter("arg")} | {"casa": CASA} | given
    return shlex.split(re.sub(r"\$\(var (\w+)\)", lambda name: values[name[1]], launch.find("executable").get("cmd")))


def seconds(stamp):
    return stamp["sec"] + stamp["nanosec"] / 1e9


def degrees(pose):
    """Where the pose faces, for a turn about z alone."""
    return math.degrees(2 * math.atan2(pose["orientation"]["z"], pose["orientation"]["w"]))


def test_a_subscriber_gets_sources_and_an_alert_from_a_simulation(robot, tmp_path):
    bursts = [[start, start + 4] for start in range(1, 300, 8)]
    scene = f"duration = 300\n[[sources]]\nsound = 'alarm'\nazimuth = 90\npause = 0\nschedule = {bursts}"
    (tmp_path / "scene.toml").write_text(scene)
    peer = Peer(robot)
    bridging = robot(*launched(head_frame="skull"), stderr=PIPE)
    wait_for(lambda: peer.health("casa: hearing") == (STALE, "no session publishes at 127.0.0.1:5750"))
    assert peer.health("casa: yaw") == (WARN, "joint_states gives no position of the joint 'neck_yaw'")
    began = time.time()
    words = ("sim", tmp_path / "scene.toml", "--strategy", "still", "--publish-audio")
    session = robot(CASA, *words, with_ros=False, stdout=subprocess.DEVNULL)

    sources = peer.first("/casa/sources", lambda array: array["poses"])
    assert sources["header"]["frame_id"] == "skull" and began < seconds(sources["header"]["stamp"]) < time.time()
    assert sources["poses"][0]["position"]["y"] > 0.85  # REP 103: left is +y
    assert degrees(sources["poses"][0]) == pytest.approx(90, abs=30)
    assert peer.first("/casa/alerts", lambda marker: marker["ns"] == "alarm")["text"].startswith("alarm")
    peer.first("/casa/records/alert", lambda text: json.loads(text["data"])["label"] == "alarm")
    peer.first("/casa/markers", lambda array: any(" alarm" in marker["text"] for marker in array["markers"]))
    peer.first("/casa/onsets", lambda onset: onset["pose"]["position"]["y"] > 0.5)
    wait_for(lambda: peer.health("casa: hearing")[0] in (OK, WARN))

    session.kill()
    wait_for(lambda: peer.health("casa: hearing")[0] == STALE)
    assert Peer(robot).first("/casa/alerts")  # one who comes late still gets it
    (ros_node,) = psutil.Process(bridging.pid).children()
    assert ros_node.cmdline()[0] == str(PYTHON)
    bridging.send_signal(signal.SIGINT)
    assert b"Traceback" not in bridging.communicate(timeout=60)[1]
    assert bridging.returncode == 0 and not ros_node.is_running()


def test_a_simulated_joint_closes_the_necks_loop(robot, tmp_path):
    peer = Peer(robot)
    robot(*launched(joint="pan", neck_topic=GOALS))
    words = ("listen", "-", "--rate", 16_000, "--format", "FLOAT_LE", "--strategy", "face", "--publish", "--json")
    session = robot(CASA, *words, with_ros=False, stdin=PIPE, stdout=subprocess.DEVNULL)
    wait_for(lambda: peer.health("casa: hearing") == (ERROR, "no audio is coming"), PATIENCE_SECONDS)
    hardware = simulation(PATIENCE_SECONDS, {"sound": "female_speech", "azimuth": 60})
    hardware.render(0)  # the first block takes longest, and must not hold up the clock
    indices = iter(range(2 * PATIENCE_SECONDS))
    started = time.time()
    pan = 0.0

    def live_a_block(channels):
        """The joint follows its latest goal, and knows nothing of casa but what came through ROS."""
        nonlocal pan
        for goal in peer.heard.pop(GOALS, [])[-1:]:
            assert goal["joint_names"] == ["pan"] and seconds(goal["points"][0]["time_from_start"]) > 0
            neck = math.degrees(goal["points"][0]["positions"][0])
            hardware.robot.obey(NeckCommand(time=0, neck=neck, turn=neck - pan, speed=40))
        block, _ = hardware.render(next(indices))
        for hop, samples in enumerate(np.split(block.samples[channels].T, 32), 1):
            now = started + block.start + hop / 64
            time.sleep(max(0, now - time.time()))
            pan = float(block.yaw[hop])
            peer.publish(stamp=now, pan=math.radians(pan))
            session.stdin.write(samples.astype("<f4").tobytes())
            session.stdin.flush()

    def faces_her():
        heads = peer.heard["/casa/head"]
        sources = peer.heard["/casa/sources"]
        if not heads or not sources or len(sources[-1]["poses"]) != 1:
            return False
        return max(abs(pan - 60), abs(degrees(heads[-1]["pose"]) - 60), abs(degrees(sources[-1]["poses"][0]))) < 8

    while not faces_her() or peer.health("casa: yaw") != (OK, "ok"):
        live_a_block([0, 1])
    assert peer.heard["/casa/head"][-1]["header"]["frame_id"] == "base_link"
    while "the two channels are identical" not in peer.health("casa: hearing")[1]:
        live_a_block([0, 0])
    assert peer.health("casa: hearing")[0] == ERROR


def start_node(robot, *parameters):
    """The node without its bridge, and its reports after the first."""
    arguments = [word for each in parameters for word in ("-p", each)]
    command = (PYTHON, node.__file__, json.dumps(bridge.PARAMETERS), "--ros-args", *arguments)
    process = robot(*command, stdin=PIPE, stdout=PIPE, text=True)
    assert "parameters" in json.loads(process.stdout.readline())
    return process


def test_tf_gives_the_yaw_of_the_head_and_of_the_base(robot):
    reading = json.loads(start_node(robot, "yaw_from:=tf").stdout.readline())["yaw"]
    assert reading == pytest.approx({"yaw": 120, "base": 90, "stamp": 1_000})


def test_stamps_move_to_and_from_a_simulators_clock(robot):
    peer = Peer(robot)
    process = start_node(robot, "use_sim_time:=true", "joint:=pan")
    began = time.time()

    def stamp_on_the_simulators_clock():
        peer.publish(clock=500)
        pose = {"header": {"stamp": time.time() - 100}}
        item = {"topic": "casa/head", "type": "geometry_msgs/msg/PoseStamped", "depth": 1, "durable": False}
        print(json.dumps([item | {"message": pose}]), file=process.stdin, flush=True)
        return any(380 < seconds(each["header"]["stamp"]) <= 400 for each in peer.heard["/casa/head"])

    wait_for(stamp_on_the_simulators_clock)
    readings = []
    threading.Thread(target=lambda: readings.append(process.stdout.readline()), daemon=True).start()
    wait_for(lambda: peer.publish(stamp=499, pan=1.0) or readings)
    reading = json.loads(readings[0])["yaw"]
    assert began - 1 < reading["stamp"] < time.time() - 1 and reading["yaw"] == pytest.approx(57.296, abs=1e-3)


@pytest.mark.parametrize(
    ("parameter", "message"),
    [("yaw_from:=imu", "yaw_from must be one of joint, tf"), ("joint:=7", "joint must be a name")],
)
def test_a_wrong_parameter_is_one_line(robot, parameter, message):
    refused = robot(CASA, "ros", "--ros-args", "-p", parameter, stderr=PIPE, text=True)
    (line,) = refused.communicate(timeout=60)[1].splitlines()
    assert refused.returncode == 1 and message in line


def test_without_rclpy_one_line_says_what_to_source(port):
    line = refusal("ros", "--bus-port", port, env={"PATH": "/nowhere"})
    assert "cannot import rclpy: run `source /opt/ros/DISTRO/setup.bash`" in line


def test_a_mistyped_option_does_not_reach_ros():
    assert "'--prot' is no option" in refusal("ros", "--prot", 1)
