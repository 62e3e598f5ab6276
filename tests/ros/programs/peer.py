"""Another node of the robot, on plain rclpy.

It prints what it hears, as one JSON list of topic and message a line. Each line of its input is a JSON object that it
publishes: `{"stamp": ..., "pan": ...}` as the state of two joints, and `{"clock": ...}` as a simulator's time.
"""

import array
import json
import sys
import threading
from functools import partial

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import Marker, MarkerArray

LASTING = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
TOPICS = [
    ("/casa/sources", PoseArray, qos_profile_sensor_data),
    ("/casa/markers", MarkerArray, 10),
    ("/casa/head", PoseStamped, 10),
    ("/casa/onsets", PoseStamped, 10),
    ("/casa/alerts", Marker, LASTING),
    ("/casa/records/alert", String, LASTING),
    ("/diagnostics", DiagnosticArray, 10),
    ("/neck_controller/joint_trajectory", JointTrajectory, 10),
]


def plain(value):
    if isinstance(value, bytes):
        return value[0]
    if isinstance(value, array.array):
        return list(value)
    return {name: getattr(value, name) for name in value.get_fields_and_field_types()}


def show(topic, message):
    print(json.dumps([topic, message], default=plain), flush=True)


def ros_time(seconds):
    return Time(sec=int(seconds), nanosec=int(seconds % 1 * 1e9))


rclpy.init()
node = rclpy.create_node("peer")
for topic, kind, quality in TOPICS:
    node.create_subscription(kind, topic, partial(show, topic), quality)
joints = node.create_publisher(JointState, "/joint_states", 100)
clock = node.create_publisher(Clock, "/clock", 10)
threading.Thread(target=rclpy.spin, args=[node], daemon=True).start()
for fields in map(json.loads, sys.stdin):
    if "clock" in fields:
        clock.publish(Clock(clock=ros_time(fields["clock"])))
    else:
        header = Header(stamp=ros_time(fields["stamp"]))
        joints.publish(JointState(header=header, name=["wheel", "pan"], position=[7.0, fields["pan"]]))
