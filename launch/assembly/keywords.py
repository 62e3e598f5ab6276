"""Session options as users spell them, on the command line and as Python keywords."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from casa.conventions import class_name
from casa.errors import CasaError
from casa.launch.assembly.options import Options, Sensitivity

FASTEST_NECK = 360
"""Degrees a second."""


class Keywords(TypedDict, total=False):
    """The keyword options of the Python interface.

    Each is named after its command-line option, and takes that option's text as well as a Python value:
    `channels=(2, 3)` and `channels="2,3"` are the same. None stands for the default.
    """

    preset: str | Path | None
    """Which stages run: a built-in preset's name, or a TOML file."""
    head: str | Path | None
    """A SOFA file with the head's responses. The default is MIT's KEMAR."""
    mic_spacing: float | str | None
    """Metres between two bare microphones, in place of a head."""
    profile: str | Path | None
    """The robot's own noise, from `casa calibrate`."""
    trust_channels: bool
    """Give directions even if the channels do not look like two working ears."""
    channels: Sequence[int] | str | None
    """The left and the right channel, counted from 0."""
    reference: int | str | None
    """The channel that holds what the robot's own loudspeaker plays, so that its echo is cancelled."""
    yaw: str | Path | None
    """A CSV file with the head's direction over time."""
    strategy: str | None
    """How the head turns: `mld`, `random`, `still` or `face`."""
    attend: str | Iterable[str] | None
    """Classes or tags whose sources the head turns to face."""
    neck_speed: float | str | None
    """How many degrees a second the neck turns, up to 360. The default is 40."""
    extract: str | Iterable[str] | None
    """Classes or tags whose sound is extracted."""
    alert: str | Iterable[str] | None
    """Tags that raise an alert, as the classes do."""
    sensitivity: float | Mapping[str, float] | str | None
    """From 0 (fewest false alerts) to 1 (fewest misses): `0.7`, `{"alarm": 0.8}`, or both as `"0.4,alarm=0.8"`."""
    tagger: str | Path | None
    """Your own copy of a general audio tagger, such as `yamnet.tflite`."""
    out: str | Path | None
    """A new folder for the session's log."""
    streams: str | Path | None
    """A new folder for one WAV file a source."""
    utterances: str | Path | None
    """A new folder for one mono WAV file an utterance, for a speech recogniser."""
    save: str | Iterable[str] | None
    """The stages' arrays to keep in `out`, such as `ratemap`."""


def read_options(given: Mapping[str, Any]) -> Options:
    """The options that these `Keywords` spell. Like any function, it raises TypeError for an unknown keyword."""
    valid = Keywords.__annotations__
    values = {}
    for name, value in given.items():
        if name not in valid:
            raise TypeError(f"unknown option '{name}'; valid options: {', '.join(valid)}")
        if value is not None:
            values[name] = _READERS[name](value) if name in _READERS else value
    return Options(**values)


def read_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """`"Dog, female speech"` and `["dog", "female_speech"]` are both `("dog", "female_speech")`."""
    text = given if isinstance(given, str) else ",".join(given)
    names = [class_name(name) for name in text.split(",")]
    return tuple(dict.fromkeys(name for name in names if name))


def _read_array_names(given: str | Iterable[str]) -> tuple[str, ...]:
    text = given if isinstance(given, str) else ",".join(given)
    return tuple(_words(text.lower()))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _read_channels(given: Sequence[int] | str) -> tuple[int, int]:
    words = [str(each) for each in given] if isinstance(given, Iterable) else []
    if isinstance(given, str):
        words = _words(given)
    if len(words) != 2 or not all(word.isdecimal() for word in words):
        raise CasaError(f"--channels takes the left and the right channel, as in 0,1, not '{given}'")
    return int(words[0]), int(words[1])


def _read_reference(given: int | str) -> int:
    if not str(given).strip().isdecimal():
        raise CasaError(f"--reference takes the number of one channel, counted from 0, not '{given}'")
    return int(given)


def _read_spacing(given: float | str) -> float:
    metres = _number(given)
    if math.isnan(metres):
        raise CasaError(f"--mic-spacing takes a number of metres, as in 0.15, not '{given}'")
    return metres


def _read_neck_speed(given: float | str) -> float:
    speed = _number(given)
    if not 0 < speed <= FASTEST_NECK:
        raise CasaError(f"--neck-speed takes degrees a second, above 0 and up to {FASTEST_NECK}, not '{given}'")
    return speed


def _read_sensitivity(given: float | Mapping[str, float] | str) -> Sensitivity:
    if isinstance(given, Mapping):
        pairs: list[tuple[str, float | str]] = list(given.items())
    else:
        parts = [part.rpartition("=") for part in str(given).split(",")]
        pairs = [(name, value) for name, _, value in parts]
    by_name = {class_name(name): _number(value) for name, value in pairs}
    # A decimal comma, as in 0,1, gives the nameless value twice.
    if len(by_name) < len(pairs) or not all(0 <= value <= 1 for value in by_name.values()):
        raise CasaError(
            f"--sensitivity takes one number from 0 to 1 overall and one for each name, as in 0.4,alarm=0.8, "
            f"not '{given}'"
        )
    overall = by_name.pop("", None)
    return Sensitivity(overall, by_name)


def _number(given: float | str) -> float:
    """NaN for what is not a number."""
    try:
        return float(given)
    except TypeError, ValueError:
        return math.nan


_READERS: dict[str, Callable[[Any], Any]] = {
    "channels": _read_channels,
    "reference": _read_reference,
    "mic_spacing": _read_spacing,
    "strategy": str.lower,
    "attend": read_names,
    "neck_speed": _read_neck_speed,
    "extract": read_names,
    "alert": read_names,
    "sensitivity": _read_sensitivity,
    "save": _read_array_names,
}
