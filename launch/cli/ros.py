"""`casa ros`."""

import os
import shutil
import sys
from collections.abc import Sequence

from casa.errors import CasaError
from casa.launch.assembly.running import Outputs, Runner
from casa.launch.outputs.ros.bridge import run_bridge


def bridge(host: str, port: int, python: str | None, ros_arguments: Sequence[str]) -> None:
    """Run the ROS 2 node until it is told to stop."""
    if ros_arguments and ros_arguments[0] != "--ros-args":
        raise CasaError(f"'{ros_arguments[0]}' is no option of `casa ros`; ROS's own follow --ros-args")
    stop = Runner(Outputs()).stop
    run_bridge([python] if python else python_of_ros(), ros_arguments, host, port, stop)


def python_of_ros() -> list[str]:
    """The interpreter that the first line of the `ros2` command names. Without one, rclpy may be in casa's own."""
    ros2 = shutil.which("ros2")
    if ros2:
        with open(ros2, "rb") as script:
            first_line = script.readline()
        if first_line.startswith(b"#!") and b"python" in first_line:
            return os.fsdecode(first_line.removeprefix(b"#!")).split()
    return [sys.executable]
