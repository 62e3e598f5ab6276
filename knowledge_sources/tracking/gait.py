"""How a source has been moving over the last few seconds, which its Kalman filter forgets within one or two."""

from dataclasses import dataclass

from casa.knowledge_sources.tracking.motion import Motion

SPEED_RATE = 0.2
VELOCITY_RATE = 0.3
"""The weights of the latest block in the two running means. Chosen on crossings of `valid` talkers."""


@dataclass
class Gait:
    """Angles are degrees in the world, and times are seconds."""

    last_place: float
    last_time: float
    """Where and when the source last had a clear peak of its own."""
    usual_speed: float = 0.0
    """The mean size of its speed, which tells a walker who pauses from a seated talker."""
    usual_velocity: float = 0.0
    """The same mean with its sign."""

    def follow(self, motion: Motion, time: float, is_clear: bool) -> None:
        """Take in the filter's state after a measurement."""
        self.usual_speed += SPEED_RATE * (abs(motion.speed) - self.usual_speed)
        self.usual_velocity += VELOCITY_RATE * (motion.speed - self.usual_velocity)
        if is_clear:
            self.last_place = motion.azimuth
            self.last_time = time
