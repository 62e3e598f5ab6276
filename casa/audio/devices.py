"""PortAudio's devices, chosen by name."""

from types import ModuleType
from typing import Any

from casa.errors import CasaError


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


def input_devices() -> list[dict[str, Any]]:
    """Each with its `name`, `index`, `max_input_channels`, `default_samplerate`, `api` and `default`."""
    library = portaudio()
    return [
        each
        | {
            "api": library.query_hostapis(each["hostapi"])["name"],
            "default": each["index"] == library.default.device[0],
        }
        for each in library.query_devices()
        if each["max_input_channels"]
    ]


def find_input(name: str | None, devices: list[dict[str, Any]]) -> dict[str, Any]:
    """The default input, the one of that name, or the only one whose name and API hold all its words."""
    words = (name or "").lower().split()
    exact = [each for each in devices if (each["name"].lower().split() == words if words else each["default"])]
    partial = [
        each for each in devices if words and all(word in f"{each['name']} {each['api']}".lower() for word in words)
    ]
    if exact or len(partial) == 1:
        return (exact or partial)[0]
    choices = "; ".join(each["name"] for each in partial or devices) or "none"
    wanted = f"input device matches '{name}'" if words else "default input device"
    raise CasaError(f"{'more than one' if partial else 'no'} {wanted}; choices: {choices}")
