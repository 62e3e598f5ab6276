"""A session as a ROS 2 bag, in standard message types."""

import math
from pathlib import Path
from typing import Any

from casa.errors import CasaError
from casa.records import Scene
from casa.storage.sessions import StoredSession

POSES, NOSE, TEXT = "geometry_msgs/msg/PoseArray", "geometry_msgs/msg/PoseStamped", "std_msgs/msg/String"


def write_bag(session: StoredSession, folder: Path) -> None:
    """`/casa/sources` and `/casa/head` as poses (REP 103), and every record as JSON on `/casa/records/<topic>`."""
    try:
        from rosbags.rosbag2 import Writer
        from rosbags.typesys import Stores, get_typestore
    except ModuleNotFoundError as error:
        raise CasaError("a ROS bag needs the `ros` extra: `pip install rosbags`") from error
    store = get_typestore(Stores.ROS2_HUMBLE)

    def message(kind: str, *fields: Any) -> Any:
        return store.types[kind](*fields)

    def pose(azimuth: float, distance: float) -> Any:
        angle = math.radians(azimuth)
        position = message("geometry_msgs/msg/Point", distance * math.cos(angle), distance * math.sin(angle), 0.0)
        facing = message("geometry_msgs/msg/Quaternion", 0.0, 0.0, math.sin(angle / 2), math.cos(angle / 2))
        return message("geometry_msgs/msg/Pose", position, facing)

    with Writer(folder, version=8) as bag:
        connections: dict[str, Any] = {}
        nanoseconds = 0

        def write(topic: str, kind: str, *fields: Any) -> None:
            if topic not in connections:
                connections[topic] = bag.add_connection(f"/casa/{topic}", kind, typestore=store)
            bag.write(connections[topic], nanoseconds, store.serialize_cdr(message(kind, *fields), kind))

        for record in session.records():
            if isinstance(record, Scene):
                nanoseconds = round(1e9 * (record.start if record.stamp is None else record.stamp))
                stamp = message("builtin_interfaces/msg/Time", *divmod(nanoseconds, 10**9))
                heard = [pose(source.azimuth, 1.0) for source in record.sources if source.active]
                write("sources", POSES, message("std_msgs/msg/Header", stamp, "head"), heard)
                write("head", NOSE, message("std_msgs/msg/Header", stamp, "world"), pose(record.head_yaw, 0.0))
            write(f"records/{record.topic}", TEXT, record.model_dump_json())
