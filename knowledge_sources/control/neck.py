"""From a direction to the neck's command."""

import math
from collections.abc import Iterator

import numpy as np

from casa.conventions import BLOCK_SECONDS, wrap
from casa.knowledge import Neck
from casa.records import NeckCommand

LEAST_TURN = 1.0
"""Degrees."""
STRAIGHT_BEHIND = 170.0
"""Degrees from which both ways round are equally short, within the localizer's error."""


def facing_angle(world_azimuth: float, neck: float, base_yaw: float) -> float:
    """The angle from the base's front that faces a direction, the short way round. It may lie past the neck's limit.

    For a sound straight behind, the head stays on the side that it has turned to.
    """
    angle = wrap(world_azimuth - base_yaw)
    if abs(angle) > STRAIGHT_BEHIND and angle * neck < 0:
        return angle + math.copysign(360, neck)
    return angle


def command_towards(goal: float, neck: float, able: Neck, time: float) -> Iterator[NeckCommand]:
    """The next half second of the way from `neck` to `goal`, if any. What lies past the limit is asked of the base."""
    within_limit = float(np.clip(goal, -able.limit, able.limit))
    reach = able.speed * BLOCK_SECONDS
    turn = float(np.clip(within_limit - neck, -reach, reach))
    base_turn = goal - within_limit
    if max(abs(turn), abs(base_turn)) >= LEAST_TURN:
        yield NeckCommand(
            time=time, neck=round(neck + turn, 1), turn=round(turn, 1), speed=able.speed, base_turn=round(base_turn, 1)
        )
