"""The description of a simulated scene, as it is written in TOML."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from casa.config import Settings, check, read_toml
from casa.knowledge import Neck

MAX_SCENE_SOURCES = 32
Level = Annotated[float, Field(ge=-120, le=0)]
"""dBFS at the ears."""
Metres = Annotated[float, Field(ge=0.5, le=100)]


class RoomSpec(Settings):
    """A shoebox if it has a `t60`, measured responses if it has a `file`, and otherwise free field."""

    t60: float | None = Field(None, ge=0.05, le=5)
    size: tuple[Metres, Metres, Metres] = (6.0, 4.5, 2.7)
    listener: tuple[float, float, float] | None = None
    file: Path | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.file and self.t60:
            raise ValueError("give either t60 or file")
        if not self.t60 and self.model_fields_set & {"size", "listener"}:
            raise ValueError("a room with a size or a listener needs a t60")
        if not all(0.25 <= place <= side - 0.25 for place, side in zip(self.position, self.size, strict=True)):
            raise ValueError("the listener must be inside the room, 0.25 m from every wall")
        return self

    @property
    def position(self) -> tuple[float, float, float]:
        """Off the centre by default, where reflections would coincide."""
        x, y, z = self.size
        return self.listener or (max(0.25, 0.46 * x), max(0.25, 0.43 * y), min(1.3, z / 2))


class NoiseSpec(Settings):
    """Steady noise from all around."""

    level_db: Level | None = None
    slope: float = Field(-3.0, ge=-12, le=6)
    """dB an octave."""


def _in_order(schedule: list[tuple[float, float]]) -> list[tuple[float, float]]:
    edges = [0.0, *(time for span in schedule for time in span)]
    if edges != sorted(edges):
        raise ValueError("the spans of a schedule must be [start, end], in order, and not overlap")
    return schedule


Schedule = Annotated[list[tuple[float, float]], AfterValidator(_in_order)]
"""[start, end] spans in seconds."""


class VoiceSpec(Settings):
    """What the robot itself says. `sound`, `schedule` and `pause` are like a source's."""

    sound: str
    level_db: Level = -20.0
    schedule: Schedule | None = None
    pause: float = Field(0.3, ge=0, le=3600)
    delay: float = Field(0.1, ge=0, le=1)
    """Seconds from playing a sample to the loudspeaker."""
    drive: float = Field(1.0, ge=0, le=10)
    """The loudspeaker gives tanh(drive · x), where x peaks at 1. At 0 it does not distort."""
    tells: list[Literal["reference", "speaking"]] = Field(["reference", "speaking"])
    """What the listener is given."""


class RobotSpec(Neck):
    """The neck's limits, and the robot's own noise and voice."""

    yaw: float = 0.0
    """The direction of the base in the world."""
    fan_db: Level | None = None
    motor_db: Level | None = None
    """While the neck turns at 40°/s."""
    voice: VoiceSpec | None = None


class SourceSpec(Settings):
    """One sound: what, where, how loud and when. Azimuths are degrees in the world."""

    sound: str
    """A built-in sound or a file."""
    name: str | None = Field(None, max_length=200)
    label: str | None = None
    """The true class; that of a built-in sound is known."""
    azimuth: float | None = None
    path: list[tuple[float, float]] | None = Field(None, min_length=1)
    """[time, azimuth] points; it moves linearly between them, so write 170 to 190 to pass behind."""
    elevation: float = Field(0.0, ge=-90, le=90)
    """Degrees above the ears."""
    distance: float = Field(1.5, ge=0.3, le=100)
    level_db: Level | None = None
    """While it sounds. -30 unless `snr_db` is given."""
    snr_db: float | None = Field(None, ge=-60, le=60)
    """Relative to the first source; for the first source itself, to the noise."""
    schedule: Schedule | None = None
    """Without one, it sounds all the time."""
    pause: float = Field(0.3, ge=0, le=3600)
    """Between two repeats of the sound."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.azimuth is None) == (self.path is None):
            raise ValueError("give either azimuth or path")
        if self.level_db is not None and self.snr_db is not None:
            raise ValueError("give either level_db or snr_db")
        if any(first[0] >= second[0] for first, second in pairwise(self.path or [])):
            raise ValueError("the times of a path must rise")
        return self


class SceneSpec(Settings):
    """A room, a robot and its sources. The same scene always gives the same sound."""

    version: Literal[1] = 1
    duration: float = Field(30.0, ge=0.5, le=1e7)
    """Seconds. A longer session repeats the schedules and paths."""
    seed: int = Field(0, ge=0)
    head: Path | None = None
    """The SOFA file of the head that hears. Without one, it is the head that the listener is given."""
    room: RoomSpec = RoomSpec()
    noise: NoiseSpec = NoiseSpec()
    robot: RobotSpec = RobotSpec()
    sources: list[SourceSpec] = Field([], max_length=MAX_SCENE_SOURCES)

    @model_validator(mode="after")
    def _has_a_reference(self) -> Self:
        if self.sources and self.sources[0].snr_db is not None and self.noise.level_db is None:
            raise ValueError("the first source's snr_db needs a noise.level_db to refer to")
        return self


def load_scene(path: Path) -> SceneSpec:
    """Read and check a scene's TOML file."""
    return check(SceneSpec, read_toml(path), path)
