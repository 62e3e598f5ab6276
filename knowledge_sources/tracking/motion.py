"""A Kalman filter of one source's direction and speed."""

from dataclasses import dataclass

from casa.conventions import BLOCK_SECONDS, wrap
from casa.knowledge_sources.tracking.odds import bounded

NEW_SPEED = 15.0
"""The standard deviation of a new source's speed in °/s: a stroll of 0.5 m/s, 2 m away."""
FASTEST = 120.0
"""Degrees a second: a brisk walk of 1.5 m/s, 0.7 m away."""
DRIFT = 1.0
"""The variance in square degrees that a direction gains in a second, as a seated talker sways. Set by hand."""
LEAST_SPEED_CHANGE = 1.0
"""The standard deviation in °/s by which any source's speed changes in a block. Set by hand."""
SPEED_CHANGE_SHARE = 0.2
"""The same as a share of the speed: a walker's angular speed changes with the distance. Set by hand."""
MANOEUVRE = 2.5
"""A surprise of this many standard deviations means that the source has begun to move, or has stopped."""
SHORTEST_MANOEUVRE = 2.0
"""Seconds over which such a surprise is spread at least, so that one stray peak does not set the source running."""


@dataclass
class Motion:
    """The state is a world azimuth in degrees and its speed in °/s, with their covariance matrix."""

    azimuth: float
    variance: float
    speed: float = 0.0
    speed_variance: float = NEW_SPEED**2
    covariance: float = 0.0

    def predict(self) -> None:
        """One block on, at a constant speed: x ← F x and P ← F P Fᵀ + Q, with F = [[1, step], [0, 1]]."""
        step = BLOCK_SECONDS
        self.azimuth += self.speed * step
        self.variance += 2 * step * self.covariance + step**2 * self.speed_variance + DRIFT * step
        self.covariance += step * self.speed_variance
        self.speed_variance += LEAST_SPEED_CHANGE**2 + (SPEED_CHANGE_SHARE * self.speed) ** 2

    def predict_again(self, speed: float) -> None:
        """As if the last block had been predicted with this speed."""
        self.azimuth += (speed - self.speed) * BLOCK_SECONDS
        self.speed = speed

    def slow_down(self, kept: float) -> None:
        """Keep this share of the speed."""
        self.speed *= kept
        self.covariance *= kept
        self.speed_variance *= kept**2

    def nudge(self, surprise: float, noise: float) -> None:
        """Take in a measurement that may move the direction, but is not trusted with the speed."""
        self.azimuth = wrap(self.azimuth + surprise * self.variance / (self.variance + noise))

    def correct(self, surprise: float, noise: float, seconds: float | None) -> None:
        """Take in a measurement `surprise` degrees from the prediction, whose variance is `noise`.

        x ← x + K · surprise and P ← (I - K H) P, with H = [1, 0] and K = P Hᵀ / (variance + noise).
        A large surprise changes the speed only if the source is known to have moved through so many `seconds`.
        """
        if surprise**2 > MANOEUVRE**2 * (self.variance + noise):
            self.variance += surprise**2
            if seconds:
                self.covariance += surprise**2 / max(seconds, SHORTEST_MANOEUVRE)
                self.speed_variance += surprise**2
        gain = self.variance / (self.variance + noise)
        speed_gain = self.covariance / (self.variance + noise)
        self.azimuth = wrap(self.azimuth + gain * surprise)
        self.speed = bounded(self.speed + speed_gain * surprise, FASTEST)
        self.speed_variance -= speed_gain * self.covariance
        self.variance *= 1 - gain
        self.covariance *= 1 - gain
