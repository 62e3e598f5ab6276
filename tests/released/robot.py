"""Play a robot: send its microphones' samples, obey neck commands and report the measured yaw.

    python examples/robot.py | casa listen - --format FLOAT_LE --publish

The simulator stands in for the hardware: a talker is behind the robot, on its right.
"""

import argparse
import sys
import time

from casa.bus import Client
from casa.conventions import FRAMES, HOP, RATE
from casa.heads import default_head
from casa.records import NeckCommand
from casa.sim.scene import NoiseSpec, RoomSpec, SceneSpec, SourceSpec
from casa.sim.simulation import Simulation

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=5750)
parser.add_argument("--seconds", type=int, default=30)
arguments = parser.parse_args()

talker = SourceSpec(sound="female_speech", azimuth=-125)
hardware = Simulation(
    SceneSpec(room=RoomSpec(t60=0.3), noise=NoiseSpec(level_db=-65), sources=[talker]), default_head()
)
hardware.render(0)  # the first block takes longest, and must not hold up the clock

with Client("neck", port=arguments.port) as bus:
    started = time.time()
    for index in range(2 * arguments.seconds):
        while isinstance(command := bus.receive(timeout=0), NeckCommand):
            hardware.robot.obey(command)
        block, _ = hardware.render(index)
        for hop in range(1, FRAMES + 1):
            now = started + block.start + hop * HOP / RATE
            time.sleep(max(0, now - time.time()))
            bus.send_yaw(float(block.yaw[hop]), stamp=now)
            sys.stdout.buffer.write(block.samples[:, (hop - 1) * HOP : hop * HOP].T.astype("<f4").tobytes())
            sys.stdout.buffer.flush()
