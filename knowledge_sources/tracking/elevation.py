"""Azimuth and elevation of a still source, from how its lateral angle changes as the head turns (Wallach 1940).

Two ears hear only the lateral angle. With (x, y) = cos elevation · (cos azimuth, sin azimuth),

    sin lateral = y · cos yaw - x · sin yaw + drift · time,

which is linear in x, y and the drift. The drift is there to give away a source that is not still.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from casa.hypotheses import Peak

SINE_ERROR = 0.035
"""The standard deviation of a clear peak's sine: the jitter of 2° ahead."""
REMEMBERED_SECONDS = 7.0
"""Long enough for a turn with a rest before and after it."""
LEAST_TURN = 15.0
"""Degrees. A smaller one moves the sine by too little, wherever the source is."""
LEAST_PEAKS = 4
"""One more than there are unknowns."""
LIKELY_DRIFT = 0.15
"""The standard deviation of the drift, a second, before anything is heard: about 9°/s."""
STILL_DRIFT = 0.04
"""A source that drifts faster, about 2°/s, is moving."""
WORST_FIT = 2.0
"""The root mean square of the residuals, in sine errors, beyond which the peaks are not those of one still source."""
WORST_ERROR = 0.08
"""Of x and y. At an elevation of 40° it is 6° of azimuth and 7° of elevation."""
LEVEL_ABOVE = 0.93
"""The cosine of 22°. Unknown heads differ by this much in size, which cannot be told from a small elevation."""
LEAST_COSINE = 0.25
"""The cosine of 76°. What is higher has hardly an azimuth, and may as well be fixed to the head."""


@dataclass(frozen=True)
class Sighting:
    """What turns have shown, in degrees. The azimuth is in the world, and the elevation has no sign."""

    azimuth: float
    elevation: float


class TurnRecord:
    """One source's latest lateral angles, each with the head's yaw."""

    def __init__(self) -> None:
        self._heard: deque[tuple[float, float, float, float]] = deque()
        """Time, yaw, the sine of the lateral angle, and the peak's mass."""

    def add(self, peak: Peak, yaw: float, now: float) -> None:
        self._heard.append((now, yaw, math.sin(math.radians(peak.azimuth)), min(peak.mass, 1)))
        while now - self._heard[0][0] > REMEMBERED_SECONDS:
            self._heard.popleft()

    def has_rested(self) -> bool:
        """Whether the head has not turned for the last few peaks."""
        yaws = [yaw for _, yaw, _, _ in self._heard][-LEAST_PEAKS:]
        return len(yaws) == LEAST_PEAKS and max(yaws) - min(yaws) < 1

    def sighting(self) -> Sighting | None:
        """The weighted least-squares fit, if the source was still and the head has turned enough."""
        latest_yaw = self._heard[-1][1]
        turns = [(yaw - latest_yaw + 180) % 360 for _, yaw, _, _ in self._heard]
        if len(turns) < LEAST_PEAKS or max(turns) - min(turns) < LEAST_TURN:
            return None
        times, yaws, sines, masses = np.array(self._heard).T
        weights = masses / SINE_ERROR
        terms = np.array([-np.sin(np.radians(yaws)), np.cos(np.radians(yaws)), times - times.mean()]) * weights
        covariance = np.linalg.inv(terms @ terms.T + np.diag([0, 0, LIKELY_DRIFT**-2]))
        unknowns = covariance @ (terms @ (sines * weights))
        residuals = sines * weights - unknowns @ terms
        x, y, drift = unknowns.tolist()
        if abs(drift) > STILL_DRIFT or residuals @ residuals > WORST_FIT**2 * (len(sines) - len(unknowns)):
            return None
        cosine = math.hypot(x, y)
        if covariance[0, 0] + covariance[1, 1] > WORST_ERROR**2 or cosine < LEAST_COSINE:
            return None
        elevation = 0.0 if cosine > LEVEL_ABOVE else math.degrees(math.acos(cosine))
        return Sighting(math.degrees(math.atan2(y, x)), elevation)
