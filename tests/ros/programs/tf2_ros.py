"""A stand-in for tf2_ros, which has no wheels. It knows nothing at first, and then one pose of the robot.

The base has turned by 90° in `odom`. The head has turned by 30° more, and looks down by 20°.
"""

import math

from geometry_msgs.msg import Quaternion, TransformStamped

YAW_AND_PITCH = {("odom", "base_link"): (90, 0), ("odom", "head"): (120, 20)}


class TransformException(Exception):
    pass


class TransformListener:
    def __init__(self, buffer, node):
        pass


class Buffer:
    is_filled = False

    def lookup_transform(self, target_frame, source_frame, time):
        if not self.is_filled:
            self.is_filled = True
            raise TransformException(f'"{target_frame}" does not exist')
        yaw, pitch = (math.radians(angle) / 2 for angle in YAW_AND_PITCH[target_frame, source_frame])
        found = TransformStamped()
        found.header.stamp.sec = 1_000
        found.transform.rotation = Quaternion(
            x=-math.sin(yaw) * math.sin(pitch),
            y=math.cos(yaw) * math.sin(pitch),
            z=math.sin(yaw) * math.cos(pitch),
            w=math.cos(yaw) * math.cos(pitch),
        )
        return found
