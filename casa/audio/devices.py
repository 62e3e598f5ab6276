"""PortAudio's devices, chosen by name."""

from types import ModuleType
from typing import Any

from casa.errors import CasaError

Device = dict[str, Any]
"""Its `name`, `index`, `max_input_channels`, `default_samplerate`, host `api`, and whether it is the `default`."""


def portaudio() -> ModuleType:
    """The sounddevice module. Nothing else imports it, so that casa runs without PortAudio."""
    try:
        import sounddevice
    except OSError as error:
        raise CasaError(
            "PortAudio is missing; install it with `sudo apt install libportaudio2` (Debian, Ubuntu), "
            "`sudo dnf install portaudio` (Fedora) or `conda install portaudio`"
        ) from error
    return sounddevice


def input_devices() -> list[Device]:
    """Those that can record, in PortAudio's order."""
    library = portaudio()
    default_index = library.default.device[0]
    return [
        each | {"api": library.query_hostapis(each["hostapi"])["name"], "default": each["index"] == default_index}
        for each in library.query_devices()
        if each["max_input_channels"]
    ]


def find_input(name: str | None, devices: list[Device]) -> Device:
    """The default input, the one of that name, or the only one whose name and host API hold all its words.

    Windows lists a microphone once for each host API, so only the matches of the first such API compete.
    """
    words = (name or "").lower().split()
    if not words:
        default = next((each for each in devices if each["default"]), None)
        if not default:
            raise CasaError(f"no default input device; choices: {_names(devices)}")
        return default
    for each in devices:
        if each["name"].lower().split() == words:
            return each
    matches = [each for each in devices if all(word in f"{each['name']} {each['api']}".lower() for word in words)]
    if not matches:
        raise CasaError(f"no input device matches '{name}'; choices: {_names(devices)}")
    rivals = [each for each in matches if each["api"] == matches[0]["api"]]
    if len(rivals) > 1:
        raise CasaError(f"more than one input device matches '{name}'; choices: {_names(rivals)}")
    return rivals[0]


def _names(devices: list[Device]) -> str:
    return "; ".join(dict.fromkeys(each["name"] for each in devices)) or "none"
