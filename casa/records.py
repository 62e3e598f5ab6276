"""Records: the hypotheses that leave the process, for the log, the bus and standard output."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Record(_Frozen):
    """A subclass with its own `topic` and a time reaches the log and the bus with no more work."""

    topic: str
    version: int = 1


class Source(_Frozen):
    """One tracked source in one block. Angles are degrees, +90 to the left."""

    id: int
    azimuth: float
    world_azimuth: float
    active: bool
    confidence: float
    mirror_probability: float
    level_db: float | None
    label: str | None
    scores: dict[str, float]


class Scene(Record):
    """What is where in one block. `missing` names the stages whose silence says nothing."""

    topic: Literal["scene"] = "scene"
    input: str
    block: int
    start: float
    end: float
    stamp: float | None
    head_yaw: float
    count: int
    sources: list[Source]
    classes: dict[str, float]
    detected: list[str]
    missing: list[str]


class Event(Record):
    """A sound from onset to offset, given when it has ended. One that was not localized has no source."""

    topic: Literal["event"] = "event"
    label: str | None
    onset: float
    offset: float
    source: int | None
    world_azimuth: float | None
    mirror_probability: float | None = None
    """How likely the sound came from the front-back mirror of `world_azimuth`; None without a direction."""
    score: float


class NeckCommand(Record):
    """Turn the neck to `neck` degrees from the base's front, which is `turn` degrees from where it is."""

    topic: Literal["neck"] = "neck"
    time: float
    neck: float
    turn: float
    speed: float


class Gap(Record):
    """Blocks that were lost or skipped."""

    topic: Literal["gap"] = "gap"
    start: float
    end: float
    reason: str


class Notice(Record):
    """Something that a person should know: a `fault` of a stage, work that was `shed`, or bad `input`."""

    topic: Literal["notice"] = "notice"
    time: float
    kind: Literal["fault", "shed", "input"]
    origin: str
    message: str


class TrueSource(_Frozen):
    name: str
    label: str | None
    azimuth: float
    world_azimuth: float
    activity_db: float
    """The dry sound's level in this block, relative to its loudest block."""
    muted: bool = False


class Truth(Record):
    """What the simulator played in one block."""

    topic: Literal["truth"] = "truth"
    block: int
    start: float
    end: float
    sources: list[TrueSource]


class OtherRecord(Record):
    """A third party's record, as it is read back."""

    model_config = ConfigDict(extra="allow")


RECORD_TYPES: dict[str, type[Record]] = {
    kind.model_fields["topic"].default: kind for kind in (Scene, Event, NeckCommand, Gap, Notice, Truth)
}


def parse_record(fields: dict[str, Any]) -> Record:
    return RECORD_TYPES.get(fields.get("topic", ""), OtherRecord).model_validate(fields)
