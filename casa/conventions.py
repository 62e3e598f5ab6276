"""Rates, block sizes and angles. Azimuths are degrees in (-180, 180]: 0 ahead, +90 left."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

RATE = 16_000
"""Samples a second."""
BLOCK = 8_000
"""Samples in a block."""
BLOCK_SECONDS = BLOCK / RATE
HOP = 250
"""Samples between two spectral frames, and between two readings of the head's yaw."""
FRAMES = BLOCK // HOP
"""Spectral frames in a block."""
TICK = 500
"""Samples in a tick, the step of the fast lane."""
TICK_SECONDS = TICK / RATE
TICKS = BLOCK // TICK
"""Ticks in a block."""
HOPS_IN_A_TICK = TICK // HOP
FFT_SIZE = 512
MAX_SOURCES = 4
ACTIVE_WITHIN_DB = 20
"""A source is active in the blocks within this of its own loudest block."""
SILENT_DB = -200.0
"""The level of digital silence."""
SPEED_OF_SOUND = 343.0
"""Metres a second."""


def wrap[Angle: (float, Array)](azimuth: Angle) -> Angle:
    """The same direction, in (-180, 180]."""
    return 180 - (180 - azimuth) % 360


def angle_between(first: Any, second: Any) -> Any:
    """The angle between two directions, 0 to 180; arrays broadcast."""
    return abs(180 - (180 - first + second) % 360)


def mirror[Angle: (float, Array)](azimuth: Angle) -> Angle:
    """The direction with front and back exchanged, which gives the same interaural delay."""
    return wrap(180 - azimuth)


def fold(azimuth: Any) -> Any:
    """The lateral angle, -90 to 90: the rear half mirrored onto the front."""
    return 90 - abs(180 - (270 - azimuth) % 360)


def lateral_of(azimuth: Any, elevation: Any) -> Any:
    """The lateral angle of a raised direction, asin(cos elevation · sin azimuth). None stands for level."""
    if elevation is None:
        return fold(azimuth)
    return np.degrees(np.arcsin(np.cos(np.radians(elevation)) * np.sin(np.radians(azimuth))))


def level_equivalent(azimuth: Any, elevation: Any) -> Any:
    """The azimuth in the horizontal plane that has a raised direction's interaural delay, and its side of the ears."""
    lateral = lateral_of(azimuth, elevation)
    return np.where(angle_between(azimuth, 0) <= 90, lateral, mirror(lateral))


def class_name(typed: str) -> str:
    """`Female speech` is `female_speech`."""
    return "_".join(typed.lower().split())


def decibels(power: Any) -> Any:
    """10 log10, with digital silence at `SILENT_DB`."""
    return 10 * np.log10(power + 10 ** (SILENT_DB / 10))


AZIMUTH_STEP = 5
AZIMUTHS: Array = wrap(np.arange(0.0, 360, AZIMUTH_STEP))
"""The 72 directions of the localizer's grid, counter-clockwise from the nose."""
MIRRORED: Array = (len(AZIMUTHS) // 2 - np.arange(len(AZIMUTHS))) % len(AZIMUTHS)
"""For each grid index, the index of its front-back mirror."""
