"""A session as a ROS 2 bag, in standard message types."""

import math
from pathlib import Path
from typing import Any

from casa.errors import needing_extra
from casa.records import Record, Scene
from casa.storage.sessions import StoredSession

POSES = "geometry_msgs/msg/PoseArray"
NOSE = "geometry_msgs/msg/PoseStamped"
TEXT = "std_msgs/msg/String"
SOURCE_METRES = 1.0
"""Two ears give no distance, so every source is drawn this far from the head."""
NANOSECONDS = 10**9


def write_bag(session: StoredSession, folder: Path) -> None:
    """`/casa/sources` and `/casa/head` as poses (REP 103), and every record as JSON on `/casa/records/<topic>`.

    Each record takes the time of the latest scene, or of the first: Unix time if the session was live, and
    otherwise seconds of audio.
    """
    with needing_extra("a ROS bag", "ros"):
        from rosbags.rosbag2 import Writer
        from rosbags.typesys import Stores, get_typestore

    clock_offset = next((scene.stamp - scene.start for scene in session.scenes() if scene.stamp is not None), 0.0)
    seconds = clock_offset + next((scene.start for scene in session.scenes()), 0.0)
    with Writer(folder, version=8) as writer:
        bag = _Bag(writer, get_typestore(Stores.ROS2_HUMBLE))
        for record in session.records():
            if isinstance(record, Scene):
                if record.stamp is not None:
                    clock_offset = record.stamp - record.start
                seconds = clock_offset + record.start
            bag.add(record, round(seconds * NANOSECONDS))


class _Bag:
    def __init__(self, writer: Any, types: Any) -> None:
        self._writer = writer
        self._types = types
        self._connections: dict[str, Any] = {}

    def add(self, record: Record, time: int) -> None:
        """`time` is in nanoseconds."""
        if isinstance(record, Scene):
            heard = [self._pose(source.azimuth, SOURCE_METRES) for source in record.sources if source.active]
            self._write("sources", time, POSES, self._header(time, "head"), heard)
            self._write("head", time, NOSE, self._header(time, "world"), self._pose(record.head_yaw, 0.0))
        self._write(f"records/{record.topic}", time, TEXT, record.model_dump_json())

    def _write(self, topic: str, time: int, kind: str, *fields: Any) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(f"/casa/{topic}", kind, typestore=self._types)
        data = self._types.serialize_cdr(self._message(kind, *fields), kind)
        self._writer.write(self._connections[topic], time, data)

    def _message(self, kind: str, *fields: Any) -> Any:
        return self._types.types[kind](*fields)

    def _header(self, time: int, frame: str) -> Any:
        stamp = self._message("builtin_interfaces/msg/Time", *divmod(time, NANOSECONDS))
        return self._message("std_msgs/msg/Header", stamp, frame)

    def _pose(self, azimuth: float, metres: float) -> Any:
        """At that distance in that direction, and facing away from the origin."""
        angle = math.radians(azimuth)
        position = self._message("geometry_msgs/msg/Point", metres * math.cos(angle), metres * math.sin(angle), 0.0)
        facing = self._message("geometry_msgs/msg/Quaternion", 0.0, 0.0, math.sin(angle / 2), math.cos(angle / 2))
        return self._message("geometry_msgs/msg/Pose", position, facing)
