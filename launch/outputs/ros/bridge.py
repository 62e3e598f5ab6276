"""Joins a session's bus to the ROS 2 node.

rclpy is built for the one Python of its ROS installation, which is seldom casa's. So the node is a process of its own,
and all that needs casa is done here. `node.py` describes the lines that the two exchange.
"""

import json
import math
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict
from typing import Any

from casa.bus import STALE_SECONDS, Audio, Client
from casa.engine.health import STATUS_SECONDS
from casa.errors import CasaError
from casa.launch.outputs.ros import mapping as ros
from casa.launch.outputs.ros import node
from casa.records import RECORD_TYPES, Onset, Record, Scene, Status

YAW_SOURCES = ("joint", "tf", "session", "none")
PARAMETERS = {"yaw_from": "joint", "base_frame": "base_link", **asdict(ros.Names())}
"""With their defaults."""
NO_YAW = {
    "joint": "joint_states gives no position of the joint '{joint}'",
    "tf": "tf gives no recent place of '{head_frame}' and '{base_frame}' in '{world_frame}'",
}
SILENT_BUS_SECONDS = 3.0
"""Three `status` records have then been missed."""
LONGEST_DELAY_SECONDS = 2.0
"""A session skips audio before its records get so late. One that seems later belongs to a new session."""
CLOSING_SECONDS = 5.0

DEPTH = 10
DEPTHS = {ros.NECK: 1}
"""Only the newest goal counts. Every topic is reliable, which serves best-effort subscribers too."""
DURABLE = (ros.ALERTS, ros.record_topic("alert"))
"""A subscriber that comes late can ask for these topics' last messages."""


def run_bridge(
    python: Sequence[str], ros_arguments: Sequence[str], host: str, port: int, stop: threading.Event
) -> None:
    """Bridge the bus at that address until `stop` is set, however often its session restarts."""
    # Each thread waits for one side, and uses only one of the bus's two sockets.
    with Client(host=host, port=port) as bus, ThreadPoolExecutor(1) as thread:
        with closing(NodeProcess(python, ros_arguments)) as process:
            reports = process.reports()
            bridge = Bridge(next(reports)["parameters"], f"{host}:{port}")
            reporting = thread.submit(bridge.pass_yaw, reports, bus)
            # Subscribers take a while to find a publisher, so one that was made for its first message would lose it.
            process.publish([(topic, None) for topic in bridge.topics])
            while not stop.is_set() and not reporting.done():
                process.publish(bridge.messages(bus.receive(node.POLL_SECONDS)))
        reporting.result()


class NodeProcess:
    """`node.py`, run by the command `python`."""

    def __init__(self, python: Sequence[str], ros_arguments: Sequence[str]) -> None:
        command = [*python, node.__file__, json.dumps(PARAMETERS), *ros_arguments]
        self._process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._is_closed = False

    def publish(self, messages: Sequence[tuple[str, ros.Message | None]]) -> None:
        """Hand over topics with their messages. None only announces the topic."""
        items = [
            {
                "topic": topic,
                "type": ros.type_of(topic),
                "depth": DEPTHS.get(topic, DEPTH),
                "durable": topic in DURABLE,
                "message": message,
            }
            for topic, message in messages
        ]
        if items:
            with suppress(BrokenPipeError):  # `reports` says why it has ended
                self._process.stdin.write(f"{json.dumps(items)}\n".encode())
                self._process.stdin.flush()

    def reports(self) -> Iterator[dict[str, Any]]:
        """What the node says, until it is closed. Any other end is an error."""
        for line in self._process.stdout:
            try:
                report = dict(json.loads(line))
            except (ValueError, TypeError) as error:
                raise CasaError(f"{self._process.args[0]}: does not act as a Python; see --python") from error
            if "error" in report:
                raise CasaError(report["error"])
            yield report
        if not self._is_closed:
            raise CasaError(f"the ROS node has ended, with the status {self._process.wait()}")

    def close(self) -> None:
        """The node ends with its input."""
        self._is_closed = True
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        try:
            self._process.wait(CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()


class Bridge:
    """Stamps the mapping's messages with Unix times, and knows what has fallen silent."""

    def __init__(self, parameters: dict[str, str], address: str) -> None:
        yaw_from = parameters["yaw_from"]
        if yaw_from not in YAW_SOURCES:
            raise CasaError(f"the parameter yaw_from must be one of {', '.join(YAW_SOURCES)}, not '{yaw_from}'")
        knows_the_world = yaw_from in ("tf", "session")
        world_frame = parameters["world_frame" if knows_the_world else "base_frame"]
        with_tf = yaw_from == "session"
        self.topics = [topic for topic in ros.TYPES if with_tf or topic != ros.TF]
        self.topics += map(ros.record_topic, RECORD_TYPES)
        self._mapping = ros.RosMapping(ros.Names(parameters["head_frame"], world_frame, parameters["joint"]), with_tf)
        self._no_yaw = NO_YAW.get(yaw_from, "").format(**parameters)
        self._no_session = f"no session publishes at {address}"
        self._origin = -math.inf
        """The Unix time at which the session's audio began, as its latest scene has it."""
        self._record_at = self._yaw_at = self._checked_at = time.monotonic()

    def pass_yaw(self, reports: Iterator[dict[str, Any]], bus: Client) -> None:
        """Send the node's readings on the bus, until they end."""
        for report in reports:
            self._yaw_at = time.monotonic()
            bus.send_yaw(**report["yaw"])

    def messages(self, record: Record | None) -> list[ros.Outgoing]:
        """Those of a record, if one has come, and each second the bridge's own diagnostics."""
        messages: list[ros.Outgoing] = []
        if record and not isinstance(record, Audio):
            self._record_at = time.monotonic()
            messages += self._mapping.messages(record, self._origin_for(record))
        if time.monotonic() - self._checked_at >= STATUS_SECONDS:
            self._checked_at = time.monotonic()
            messages += self._diagnostics()
        return messages

    def _origin_for(self, record: Record) -> float:
        """Scenes tie the audio to the clock: a live one by its stamp, and any other by having just ended."""
        now = time.time()
        if isinstance(record, Scene):
            self._origin = now - record.end if record.stamp is None else record.stamp - record.start
            return self._origin
        given_at = record.decided if isinstance(record, Onset) else getattr(record, "time", 0.0)
        if not isinstance(given_at, int | float):  # a plug-in's record may mean anything by it
            return now
        # The last scene says nothing of a session that has just restarted, or of a status while the audio stands still.
        fits = 0 <= now - (self._origin + given_at) <= LONGEST_DELAY_SECONDS
        return self._origin if fits and not isinstance(record, Status) else now - given_at

    def _diagnostics(self) -> Iterator[ros.Outgoing]:
        now = time.time()
        if time.monotonic() - self._record_at > SILENT_BUS_SECONDS:
            yield ros.diagnostic(now, ros.HEARING, ros.STALE, self._no_session, {})
        if self._no_yaw:
            is_stale = time.monotonic() - self._yaw_at > STALE_SECONDS
            level, text = (ros.WARN, self._no_yaw) if is_stale else (ros.OK, "ok")
            yield ros.diagnostic(now, "casa: yaw", level, text, {})
