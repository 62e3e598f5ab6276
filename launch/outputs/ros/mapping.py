"""Records as standard ROS 2 messages, for the live node and the bag alike.

casa's angles already turn as REP 103 asks: x is ahead, y is left, and a yaw is counter-clockwise. Only their unit
changes. Every direction is given in the head's frame, at the time it was heard, so tf can take it to any other.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from casa.engine.health import STATUS_SECONDS, Faults
from casa.launch.outputs.wording import is_doubtful, name_of
from casa.records import Alert, NeckCommand, Onset, Record, Scene, Source, Status

SOURCES = "casa/sources"
MARKERS = "casa/markers"
HEAD = "casa/head"
ALERTS = "casa/alerts"
ONSETS = "casa/onsets"
NECK = "casa/neck"
DIAGNOSTICS = "/diagnostics"
TF = "/tf"
TYPES = {
    SOURCES: "geometry_msgs/msg/PoseArray",
    MARKERS: "visualization_msgs/msg/MarkerArray",
    HEAD: "geometry_msgs/msg/PoseStamped",
    ALERTS: "visualization_msgs/msg/Marker",
    ONSETS: "geometry_msgs/msg/PoseStamped",
    NECK: "trajectory_msgs/msg/JointTrajectory",
    DIAGNOSTICS: "diagnostic_msgs/msg/DiagnosticArray",
    TF: "tf2_msgs/msg/TFMessage",
}
"""A topic without a leading slash moves with the node's namespace."""
RECORD_TYPE = "std_msgs/msg/String"

OK, WARN, ERROR, STALE = range(4)
"""The levels of `DiagnosticStatus`."""
HEARING = "casa: hearing"
CHANNEL_CHECK = "channel_check"
"""The origin of the faults that leave the robot without directions."""

ARROW = 0
TEXT = 9
DELETE_ALL = 3
"""Two types and an action of `Marker`."""
SOURCE_METRES = 1.0
"""Two ears give no distance, so every source is drawn this far from the head."""
LABEL_METRES = 1.2
ALERT_METRES = 1.6
ARROW_SIZE = {"x": SOURCE_METRES, "y": 0.04, "z": 0.04}
TEXT_SIZE = {"z": 0.12}
MARKER_SECONDS = 2.0
"""Markers vanish by themselves, so that a session that has died shows nothing."""
ALERT_SECONDS = 5.0
COLOURS = ((0.2, 0.8, 0.9), (0.9, 0.4, 0.9), (0.9, 0.8, 0.2), (0.3, 0.8, 0.3), (1.0, 0.6, 0.2), (0.4, 0.5, 1.0))
ALERT_COLOUR = (1.0, 0.25, 0.25)
PAUSED_OPACITY = 0.3
SHORTEST_MOVE_SECONDS = 0.05
"""A controller refuses a trajectory that ends at once."""

Message = dict[str, Any]
"""A message's fields, nested as for `ros2 topic pub`. A time or a duration is a number of seconds."""


class Outgoing(NamedTuple):
    """A message, and where it goes."""

    topic: str
    message: Message


@dataclass(frozen=True)
class Names:
    """What a robot calls its parts."""

    head_frame: str = "head"
    """Between the ears, with x through the nose and z up."""
    world_frame: str = "odom"
    """That in which the head's yaw is measured."""
    joint: str = "neck_yaw"


def record_topic(topic: str) -> str:
    """Where records of a bus topic go as JSON. A plug-in's topic may hold characters that ROS refuses."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", topic)
    return f"casa/records/{name if name[:1].isalpha() else 'topic_' + name.lstrip('_')}"


def type_of(topic: str) -> str:
    """The message type of one of the mapping's topics."""
    return TYPES.get(topic, RECORD_TYPE)


def diagnostic(seconds: float, name: str, level: int, text: str, values: Mapping[str, object]) -> Outgoing:
    """One entry for `/diagnostics`."""
    pairs = [{"key": key, "value": str(each)} for key, each in values.items()]
    status = {"level": level, "name": name, "message": text, "hardware_id": "casa", "values": pairs}
    return Outgoing(DIAGNOSTICS, {"header": {"stamp": seconds}, "status": [status]})


class RosMapping:
    """Takes a session's records in order."""

    def __init__(self, names: Names, with_tf: bool) -> None:
        """`with_tf` adds the head's frame to `/tf`, which a real robot does itself."""
        self._names = names
        self._with_tf = with_tf
        self._head: tuple[float, float] | None = None
        """The stamp and the yaw of the latest scene."""
        self._faults = Faults()
        self._has_status = False

    def messages(self, record: Record, origin: float) -> Iterator[Outgoing]:
        """What a record becomes. `origin` is the stamp, in seconds, at which the session's audio began."""
        self._faults.hear([record])
        if isinstance(record, Scene):
            yield from self._of_scene(record, origin)
        elif isinstance(record, Alert):
            yield Outgoing(ALERTS, self._alert(record, origin))
        elif isinstance(record, Onset) and record.azimuth is not None:
            header = self._in_head(origin + record.time)
            yield Outgoing(ONSETS, {"header": header, "pose": _pose(record.azimuth, SOURCE_METRES)})
        elif isinstance(record, NeckCommand):
            yield Outgoing(NECK, self._trajectory(record))
        elif isinstance(record, Status):
            self._has_status = True
            values = record.model_dump(include={"left_db", "right_db", "late"})
            is_deaf = record.left_db is None and "audio" in record.faults
            yield _hearing(origin + record.time, record.faults, values, is_deaf)
        yield Outgoing(record_topic(record.topic), {"data": record.model_dump_json()})

    def _of_scene(self, scene: Scene, origin: float) -> Iterator[Outgoing]:
        middle = origin + (scene.start + scene.end) / 2  # for which the scene's yaw and azimuths hold
        self._head = middle, scene.head_yaw
        in_head = self._in_head(middle)
        in_world = {"stamp": middle, "frame_id": self._names.world_frame}
        if self._with_tf:
            turn = {"rotation": _facing(scene.head_yaw)}
            head = {"header": in_world, "child_frame_id": self._names.head_frame, "transform": turn}
            yield Outgoing(TF, {"transforms": [head]})
        yield Outgoing(HEAD, {"header": in_world, "pose": _pose(scene.head_yaw, 0.0)})
        poses = [_pose(source.azimuth, SOURCE_METRES) for source in scene.sources if source.active]
        yield Outgoing(SOURCES, {"header": in_head, "poses": poses})
        markers = [marker for source in scene.sources for marker in _source_markers(source, in_head)]
        yield Outgoing(MARKERS, {"markers": [{"header": in_head, "action": DELETE_ALL}, *markers]})
        if not self._has_status and scene.end % STATUS_SECONDS == 0:  # a recording has faults too
            yield _hearing(middle, self._faults.take(), {}, is_deaf=False)

    def _alert(self, alert: Alert, origin: float) -> Message:
        """It follows its block's scene, which knows the head's yaw. Without a direction, it lies at the head itself."""
        seconds = origin + alert.time
        pose = _pose(0.0, 0.0)
        if self._head and alert.world_azimuth is not None:
            seconds, head_yaw = self._head
            pose = _pose(alert.world_azimuth - head_yaw, ALERT_METRES)
        return _text(_marked_name(alert), pose) | {
            "header": self._in_head(seconds),
            "ns": alert.label or alert.tag or "unknown",
            "id": -1 if alert.source is None else alert.source,
            "color": _colour(ALERT_COLOUR, 1.0),
            "lifetime": ALERT_SECONDS,
        }

    def _trajectory(self, command: NeckCommand) -> Message:
        """Its header's stamp stays zero, which tells a controller to start now."""
        seconds = abs(command.turn) / command.speed if command.speed > 0 else 0.0
        goal = {"positions": [math.radians(command.neck)], "time_from_start": max(seconds, SHORTEST_MOVE_SECONDS)}
        return {"joint_names": [self._names.joint], "points": [goal]}

    def _in_head(self, seconds: float) -> Message:
        return {"stamp": seconds, "frame_id": self._names.head_frame}


def _hearing(seconds: float, faults: Mapping[str, str], values: Mapping[str, object], is_deaf: bool) -> Outgoing:
    """An error if the robot has no sound or no directions, and a warning for any other fault."""
    level = WARN if faults else OK
    if is_deaf or CHANNEL_CHECK in faults:
        level = ERROR
    return diagnostic(seconds, HEARING, level, "; ".join(faults.values()) or "ok", {**values, **faults})


def _source_markers(source: Source, header: Message) -> list[Message]:
    colour = _colour(COLOURS[source.id % len(COLOURS)], 1.0 if source.active else PAUSED_OPACITY)
    both = {"header": header, "id": source.id, "color": colour, "lifetime": MARKER_SECONDS}
    arrow = {"type": ARROW, "pose": _pose(source.azimuth, 0.0), "scale": ARROW_SIZE}
    label = _text(f"{source.id} {_marked_name(source)}", _pose(source.azimuth, LABEL_METRES))
    return [{"ns": "arrows", **arrow, **both}, {"ns": "labels", **label, **both}]


def _marked_name(sound: Source | Alert) -> str:
    return f"{name_of(sound)} ?" if is_doubtful(sound) else name_of(sound)


def _text(text: str, pose: Message) -> Message:
    return {"type": TEXT, "text": text, "pose": pose, "scale": TEXT_SIZE}


def _colour(colour: tuple[float, float, float], opacity: float) -> Message:
    return dict(zip("rgba", (*colour, opacity), strict=True))


def _pose(azimuth: float, metres: float) -> Message:
    """At that distance in that direction, and facing away from the origin."""
    angle = math.radians(azimuth)
    return {"position": {"x": metres * math.cos(angle), "y": metres * math.sin(angle)}, "orientation": _facing(azimuth)}


def _facing(azimuth: float) -> Message:
    half_angle = math.radians(azimuth) / 2
    return {"z": math.sin(half_angle), "w": math.cos(half_angle)}
