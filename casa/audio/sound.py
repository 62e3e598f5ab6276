"""What every reader of a sound file offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from casa.conventions import Array
from casa.errors import CasaError

CHUNK_FRAMES = 32_000
"""About so many frames are in memory at a time."""


class Sound(ABC):
    """All the channels of a file. It holds nothing open between calls."""

    def __init__(self, path: Path, rate: int, channels: int) -> None:
        self.path = path
        self.rate = rate
        self.channels = channels

    @property
    @abstractmethod
    def frames(self) -> int:
        """The samples of each channel."""

    @abstractmethod
    def chunks(self, start: int = 0) -> Iterator[Array]:
        """[n, channels] float32 pieces, from exactly frame `start` to the end."""

    def damaged(self, position: int) -> CasaError:
        """The error for a file that cannot be read past this frame."""
        return CasaError(f"{self.path}: damaged or cut off after {position / self.rate:.1f} s")
