"""Records: the hypotheses that leave the process, for the log, the bus and standard output."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from casa.conventions import Array


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Record(_Frozen):
    """A subclass with its own `topic` and a time reaches the log and the bus with no more work."""

    topic: str
    version: int = 1


class Source(_Frozen):
    """One tracked source in one block. Angles are degrees, +90 to the left."""

    id: int
    """Lasts while the source is tracked, through its pauses."""
    azimuth: float
    """From the nose."""
    world_azimuth: float
    """From where the nose pointed at a yaw of 0."""
    active: bool
    """False in a pause."""
    confidence: float
    """The probability that the source exists."""
    mirror_probability: float
    """The probability that it really lies at the front-back mirror of `azimuth`."""
    level_db: float | None
    """Its stream's level in dBFS; None where it has no stream."""
    label: str | None
    """Its class, once that is sure."""
    scores: dict[str, float]
    """For each class, how likely the source is of it."""
    tag: str | None = None
    """Its finer, everyday name, such as `smoke_detector` or `cat`, once that is sure."""
    elevation: float | None = None
    """Degrees out of the horizontal plane, without a sign; None until a turn of the head has shown it."""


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
    tag: str | None = None
    onset: float
    offset: float
    source: int | None
    world_azimuth: float | None
    mirror_probability: float | None = None
    """How likely the sound came from the front-back mirror of `world_azimuth`; None without a direction."""
    score: float


class Alert(Record):
    """Given once for a sound, as soon as its class, or a tag that the user asked for, is sure."""

    topic: Literal["alert"] = "alert"
    time: float
    """Seconds of audio at which it became sure."""
    onset: float
    """Seconds of audio at which the sound began."""
    label: str | None
    tag: str | None
    score: float
    """That of the label, or without one that of the tag."""
    source: int | None
    """None for a sound that is heard in the mixture but on no source."""
    world_azimuth: float | None
    mirror_probability: float | None


class Onset(Record):
    """The start of a new sound, and the direction of its first wave front. It is given at once, between scenes."""

    topic: Literal["onset"] = "onset"
    time: float
    """Seconds of audio at which the sound began."""
    decided: float
    """Seconds of audio at which it was reported."""
    azimuth: float | None
    """From the nose. The three directional fields are None while the channels give no directions."""
    world_azimuth: float | None
    mirror_probability: float | None
    """0.5, unless the sound comes from where a source is tracked: a first wave front does not tell front from back."""
    level_db: float
    """Of its first milliseconds, in dBFS."""
    source: int | None = None
    """The tracked source that was last heard from this direction, if there is one."""


class Utterance(Record):
    """What one talker said between two pauses, as a mono clip for a speech recogniser. It comes only on request."""

    topic: Literal["utterance"] = "utterance"
    source: int | None
    """The talker's id. It and the three directional fields are None for speech that was not localized."""
    label: str | None
    """`female_speech` or `male_speech`, if that is sure."""
    start: float
    end: float
    """Seconds of audio at the clip's edges. The clip has some silence before and after the words."""
    stamp: float | None
    """For live input, the Unix time of its first sample."""
    azimuth: float | None
    """From the nose, when the talker was last heard."""
    world_azimuth: float | None
    mirror_probability: float | None
    pcm: bytes = Field(b"", exclude=True, repr=False)
    """One channel of little-endian float32 at 16 kHz. Dumps leave it out, so that no log holds anybody's voice."""

    @property
    def samples(self) -> Array:
        """[n] float32 at 16 kHz."""
        return np.frombuffer(self.pcm, "<f4").copy()


class NeckCommand(Record):
    """Turn the neck to `neck` degrees from the base's front, which is `turn` degrees from where it is."""

    topic: Literal["neck"] = "neck"
    time: float
    neck: float
    turn: float
    speed: float
    """Degrees a second."""
    base_turn: float = 0.0
    """The degrees by which the goal lies past the neck's limit: the turn that is asked of the base."""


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


class Status(Record):
    """A live session's sign of life. It comes each second, even while no audio does."""

    topic: Literal["status"] = "status"
    time: float
    """Seconds of audio so far."""
    stamp: float
    """The Unix time at which it was given."""
    left_db: float | None
    """The ear's level over the last second, in dBFS; None while no audio comes."""
    right_db: float | None
    late: float
    """The most seconds that audio has waited for its analysis since the last status."""
    faults: dict[str, str]
    """What is wrong, by its origin. It is empty if all is well."""


class TrueSource(_Frozen):
    """One source of a simulation in one block."""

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
    kind.model_fields["topic"].default: kind
    for kind in (Scene, Onset, Alert, Event, Utterance, NeckCommand, Gap, Notice, Status, Truth)
}


def parse_record(fields: dict[str, Any]) -> Record:
    """A record as its topic's type, from the fields that the log or the bus gave."""
    return RECORD_TYPES.get(fields.get("topic", ""), OtherRecord).model_validate(fields)
