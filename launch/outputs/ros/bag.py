"""A session as a ROS 2 bag, with the topics of the live node."""

from pathlib import Path
from typing import Any

import numpy as np

from casa.errors import needing_extra
from casa.launch.outputs.ros.mapping import Message, Names, RosMapping, type_of
from casa.launch.outputs.ros.node import NANOSECONDS, time_fields
from casa.records import Scene
from casa.storage.sessions import StoredSession

NAMES = Names(world_frame="world")


def write_bag(session: StoredSession, folder: Path) -> None:
    """Each record is filed at the start of the latest scene, or of the first.

    That is a Unix time if the session was live, and otherwise seconds of audio.
    """
    with needing_extra("a ROS bag", "ros"):
        from rosbags.rosbag2 import Writer
        from rosbags.typesys import Stores, get_typestore

    types = get_typestore(Stores.ROS2_HUMBLE)
    mapping = RosMapping(NAMES, with_tf=True)
    origin = next((scene.stamp - scene.start for scene in session.scenes() if scene.stamp is not None), 0.0)
    seconds = origin + next((scene.start for scene in session.scenes()), 0.0)
    connections = {}
    with Writer(folder, version=8) as writer:
        for record in session.records():
            if isinstance(record, Scene):
                if record.stamp is not None:
                    origin = record.stamp - record.start
                seconds = origin + record.start
            for topic, message in mapping.messages(record, origin):
                kind = type_of(topic)
                if topic not in connections:
                    connections[topic] = writer.add_connection(f"/{topic.lstrip('/')}", kind, typestore=types)
                data = types.serialize_cdr(_build(types, kind, message), kind)
                writer.write(connections[topic], round(seconds * NANOSECONDS), data)


def _build(types: Any, kind: str, plain: Message | float) -> Any:
    """A message of rosbags, which wants every field, and numbers in arrays."""
    given: Message = plain if isinstance(plain, dict) else time_fields(plain)
    _, fields = types.fielddefs[kind]
    values = {}
    for name, (shape, detail) in fields:
        match shape.name, detail:
            case "NAME", inner_kind:
                values[name] = _build(types, inner_kind, given.get(name, {}))
            case "BASE", (base, _):
                values[name] = given.get(name, "" if base == "string" else 0)
            case _, ((_, str(inner_kind)), _):
                values[name] = [_build(types, inner_kind, each) for each in given.get(name, [])]
            case _, ((_, (base, _)), _):
                items = given.get(name, [])
                values[name] = items if base == "string" else np.array(items, base)
    return types.types[kind](**values)
