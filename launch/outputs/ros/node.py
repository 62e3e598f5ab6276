"""The ROS 2 node: a program of its own, which `bridge` starts under the Python of the user's ROS installation.

That may be as old as 3.10, and has none of casa's libraries. So this file imports only ROS, and only once it runs.

    node.py DEFAULTS [--ros-args ...]

DEFAULTS is a JSON object of the parameters. Each line on standard input is a JSON list of things to publish, with
`topic`, `type`, `depth`, `durable` and `message`. Each line on standard output is a JSON object, which holds first
the `parameters` as the user has set them, then a `yaw` reading, and last perhaps an `error`. All stamps there are Unix
times; the node's own clock may be a simulator's.
"""

import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib import import_module
from typing import Any, TextIO

NANOSECONDS = 10**9
POLL_SECONDS = 0.1
"""How long the end of the input may go unnoticed."""
SHORTEST_STEP_SECONDS = 0.005
"""Readings that follow each other more closely are left out. A controller may give a thousand a second."""
TF_STEP_SECONDS = 0.02

Report = Callable[..., None]
"""Sends its keywords to the bridge."""


class Refusal(Exception):
    """Something that the user must mend."""


def time_fields(seconds: float) -> dict[str, int]:
    """The fields of a `Time` or a `Duration`. ROS has no negative times, and a simulator's clock starts at 0."""
    whole, nanoseconds = divmod(max(0, round(seconds * NANOSECONDS)), NANOSECONDS)
    return {"sec": whole, "nanosec": nanoseconds}


@cache
def message_class(kind: str) -> Any:
    """Of a type such as `std_msgs/msg/Header` or `std_msgs/Header`."""
    package, *_, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def build(kind: str, value: Any, clock_lead: float) -> Any:
    """A message or a field of rclpy, from its plain form. Stamps move by `clock_lead` seconds."""
    if kind.startswith("sequence<"):
        return [build(kind.removeprefix("sequence<").removesuffix(">"), each, clock_lead) for each in value]
    if kind == "octet":
        return bytes([value])
    if "/" not in kind:
        return value
    if kind == "builtin_interfaces/Time":
        value = time_fields(value + clock_lead)
    elif kind == "builtin_interfaces/Duration":
        value = time_fields(value)
    kinds = message_class(kind).get_fields_and_field_types()
    return message_class(kind)(**{name: build(kinds[name], each, clock_lead) for name, each in value.items()})


def clock_lead(node: Any) -> float:
    """The seconds by which the node's clock is ahead of Unix time."""
    clock = node.get_clock()
    return clock.now().nanoseconds / NANOSECONDS - time.time() if clock.ros_time_is_active else 0.0


class Publishers:
    """One for each topic, made when it is first named."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._by_topic: dict[str, Any] = {}

    def publish(self, items: Iterable[dict[str, Any]]) -> None:
        """An item without a message only announces its topic."""
        lead = clock_lead(self._node)  # once, so that stamps that are equal stay equal
        for item in items:
            if item["topic"] not in self._by_topic:
                self._by_topic[item["topic"]] = self._announce(item)
            if item["message"] is not None:
                self._by_topic[item["topic"]].publish(build(item["type"], item["message"], lead))

    def _announce(self, item: dict[str, Any]) -> Any:
        from rclpy.qos import DurabilityPolicy, QoSProfile

        durability = DurabilityPolicy.TRANSIENT_LOCAL if item["durable"] else DurabilityPolicy.VOLATILE
        quality = QoSProfile(depth=item["depth"], durability=durability)
        return self._node.create_publisher(message_class(item["type"]), item["topic"], quality)


class YawReports:
    """Takes the head's direction from ROS, and reports it in degrees."""

    def __init__(self, node: Any, report: Report) -> None:
        self._node = node
        self._report = report
        self._last_stamp = -math.inf

    def follow_joint(self, joint: str) -> None:
        """The neck's angle in `joint_states`. It says nothing of the base, so casa's world is the base's frame."""
        from rclpy.qos import qos_profile_sensor_data

        def take(state: Any) -> None:
            positions = dict(zip(state.name, state.position, strict=False))  # a state may hold only efforts
            if joint in positions:
                self._send(state.header.stamp, positions[joint], 0.0)

        kind = message_class("sensor_msgs/JointState")
        self._node.create_subscription(kind, "joint_states", take, qos_profile_sensor_data)

    def follow_tf(self, world_frame: str, base_frame: str, head_frame: str) -> None:
        """The head's and the base's direction in the world's frame, so that sources stay put while the robot turns."""
        import tf2_ros
        from rclpy.time import Time

        buffer = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(buffer, self._node)  # it unsubscribes when it is dropped

        def look_up() -> None:
            latest = Time()
            try:
                head = buffer.lookup_transform(world_frame, head_frame, latest)
                base = buffer.lookup_transform(world_frame, base_frame, Time.from_msg(head.header.stamp))
            except tf2_ros.TransformException:
                return
            self._send(head.header.stamp, yaw_of(head.transform.rotation), yaw_of(base.transform.rotation))

        self._node.create_timer(TF_STEP_SECONDS, look_up)

    def _send(self, stamp: Any, yaw: float, base: float) -> None:
        """Angles are radians. A stamp of zero, as drivers without a clock and static frames give, means now."""
        lead = clock_lead(self._node)
        seconds = stamp.sec + stamp.nanosec / NANOSECONDS or time.time() + lead
        if abs(seconds - self._last_stamp) >= SHORTEST_STEP_SECONDS and math.isfinite(yaw + base):
            self._last_stamp = seconds
            self._report(yaw={"yaw": math.degrees(yaw), "base": math.degrees(base), "stamp": seconds - lead})


def yaw_of(rotation: Any) -> float:
    """Where a quaternion turns the x axis, seen from above: atan2(2(wz + xy), 1 - 2(y² + z²)), in radians."""
    left = 2 * (rotation.w * rotation.z + rotation.x * rotation.y)
    ahead = 1 - 2 * (rotation.y**2 + rotation.z**2)
    return math.atan2(left, ahead)


def read_parameters(node: Any, defaults: dict[str, str]) -> dict[str, str]:
    """They are fixed at the start."""
    from rclpy.exceptions import InvalidParameterTypeException

    values = {}
    for name, default in defaults.items():
        fixed = message_class("rcl_interfaces/ParameterDescriptor")(read_only=True)
        try:
            values[name] = node.declare_parameter(name, default, fixed).value
        except InvalidParameterTypeException as error:
            raise Refusal(f"the parameter {name} must be a name, such as {default}") from error
    return values


def run(defaults: dict[str, str], report: Report) -> None:
    """Publish what standard input brings, until it ends."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node("casa")
    except RuntimeError as error:
        raise Refusal(f"ROS cannot start: {type(error).__name__}: {error}") from error
    names = read_parameters(node, defaults)
    yaw = YawReports(node, report)
    if names["yaw_from"] == "joint":
        yaw.follow_joint(names["joint"])
    elif names["yaw_from"] == "tf":
        yaw.follow_tf(names["world_frame"], names["base_frame"], names["head_frame"])
    report(parameters=names)

    publishers = Publishers(node)
    over = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        spinning = thread.submit(_spin, node, over)
        try:
            for line in sys.stdin:
                if spinning.done() or not line.endswith("\n"):
                    break
                publishers.publish(json.loads(line))
        finally:
            over.set()
        spinning.result()
    node.destroy_node()
    rclpy.shutdown()


def _spin(node: Any, over: threading.Event) -> None:
    from rclpy.executors import SingleThreadedExecutor

    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not over.is_set():
        executor.spin_once(POLL_SECONDS)


def _write_line(file: TextIO, **fields: Any) -> None:
    print(json.dumps(fields), file=file, flush=True)


def main() -> None:
    """Run the node, and report a failure as one line."""
    for number in (signal.SIGINT, signal.SIGTERM):  # they reach the bridge too, which then ends the input
        signal.signal(number, signal.SIG_IGN)
    to_bridge = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # DDS libraries print their warnings there
    report = partial(_write_line, to_bridge)
    try:
        run(json.loads(sys.argv[1]), report)
    except ImportError as error:
        advice = "run `source /opt/ros/DISTRO/setup.bash` first, or name ROS 2's Python with --python"
        report(error=f"{sys.executable} cannot import {error.name or 'rclpy'}: {advice}")
    except Refusal as error:
        report(error=str(error))
    except BrokenPipeError:  # the bridge was killed
        os._exit(1)


if __name__ == "__main__":
    main()
