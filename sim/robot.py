"""The simulated robot: a neck with limits, a fan and a motor."""

from collections.abc import Callable

import numpy as np

from casa.audio.blocks import HOP_TIMES
from casa.conventions import BLOCK, RATE, Array
from casa.records import NeckCommand
from casa.sim.noise import body_noise, looped, motor_gate
from casa.sim.scene import RobotSpec

FAN_HZ = (90, 240)
"""The range from which the pitch of the fan's hum is drawn."""
MOTOR_HZ = (300, 700)


def at_level(level_db: float | None, make: Callable[[], Array]) -> Array:
    """A noise of unit RMS brought to a level; without a level, silence."""
    return np.zeros((2, BLOCK), np.float32) if level_db is None else make() * 10 ** (level_db / 20)


class Robot:
    """Its neck makes for the latest command's angle at a constant speed."""

    def __init__(self, spec: RobotSpec, rng: np.random.Generator) -> None:
        self.spec = spec
        self._fan = at_level(spec.fan_db, lambda: body_noise(7 * RATE, rng.uniform(*FAN_HZ), rng))
        self._motor = at_level(spec.motor_db, lambda: body_noise(3 * RATE, rng.uniform(*MOTOR_HZ), rng))
        self._neck = np.zeros(2)
        """Degrees, at each hop of the latest block."""
        self._before = 0.0
        """Degrees, a hop before that block."""
        self._goal = 0.0
        self._speed = spec.speed

    def obey(self, command: NeckCommand) -> None:
        """Take a new goal and speed, within the neck's limits."""
        self._goal = float(np.clip(command.neck, -self.spec.limit, self.spec.limit))
        self._speed = min(command.speed, self.spec.speed)

    def move(self, start: int) -> tuple[Array, Array]:
        """The block from sample `start`: the yaw [FRAMES + 1] and the robot's own noise [2, BLOCK]."""
        self._before = self._neck[-2]
        self._neck = self._neck[-1:]
        return self.move_again(start, 0)

    def move_again(self, start: int, hops: int) -> tuple[Array, Array]:
        """The same block as `move` last gave, but with the latest command obeyed after so many hops."""
        now = self._neck[hops]
        reach = self._speed * HOP_TIMES[: len(HOP_TIMES) - hops]
        self._neck = np.r_[self._neck[:hops], now + np.clip(self._goal - now, -reach, reach)]
        motor = looped(self._motor, start, BLOCK) * motor_gate(np.r_[self._before, self._neck])
        return self.spec.yaw + self._neck, looped(self._fan, start, BLOCK) + motor
