"""The place in the input path where the robot's own voice is taken out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from casa.conventions import TICK, Array
from casa.records import Notice

STEP = TICK
"""A cleaner takes any multiple of so many samples."""


@dataclass(frozen=True)
class Cleaned:
    """A stretch of the two ears, as the stages are to hear it."""

    samples: Array
    """[2, n] float32."""
    own_voice: Array | None
    """[n / HOP]: whether each hop holds nothing but the robot's voice, or what is left of it. None if none does."""
    notices: Sequence[Notice] = ()


class Cleaner(ABC):
    """Works on audio at 16 kHz before it is cut into blocks. It adds no delay, and its output ignores the cutting."""

    unix_origin: float | None = None
    """For live input, the Unix time of the session's first sample."""

    @abstractmethod
    def clean(self, start: int, samples: Array, yaw: Array) -> Cleaned:
        """Take the next stretch, which begins at the session's sample `start`.

        `samples` is [2, n], or [3, n] with the reference last. `yaw` is [n / HOP + 1] degrees, at the hops' edges.
        """
