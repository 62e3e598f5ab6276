"""How a sound is put into words for a person."""

from casa.records import Alert, Event, Source

Sound = Source | Alert | Event

DOUBTFUL = 0.25
"""Above this mirror probability, a direction is shown with a question mark."""


def name_of(sound: Sound) -> str:
    """The label and the tag, as in `alarm (smoke_detector)`, or the one that it has."""
    if sound.label and sound.tag and sound.tag != sound.label:
        return f"{sound.label} ({sound.tag})"
    return sound.label or sound.tag or "unknown"


def is_doubtful(sound: Sound) -> bool:
    """Whether the sound may well come from the front-back mirror of its direction."""
    return (sound.mirror_probability or 0) > DOUBTFUL


def direction_of(sound: Sound) -> str:
    """The direction in the world, as in `+40°`, or `+40° ?` if it is doubtful."""
    if sound.world_azimuth is None:
        return "-"
    return f"{sound.world_azimuth:+.0f}°{' ?' if is_doubtful(sound) else ''}"
