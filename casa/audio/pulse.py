"""PulseAudio's and PipeWire's sources, with their channels in their own order.

Through PortAudio, these servers take each channel for a loudspeaker's position, and mix or reorder them to fit.
That suits only a plain stereo source. Any other is recorded with the servers' own `parec`.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

STEREO = "front-left,front-right"
ANSWER_SECONDS = 5


@dataclass(frozen=True)
class Source:
    """One input of the sound server."""

    name: str
    channel_map: str
    """The position that each channel is declared to have, with commas between them."""

    @property
    def channels(self) -> int:
        """How many it has."""
        return len(self.channel_map.split(","))

    def record(self, rate: int, frames: int) -> Iterator[bytes]:
        """Pieces of `frames` interleaved float32 frames, until the server goes away."""
        size = frames * self.channels * 4
        layout = [f"--rate={rate}", f"--channels={self.channels}", f"--channel-map={self.channel_map}"]
        words = ["parec", f"--device={self.name}", "--format=float32ne", *layout, "--no-remix", f"--latency={size}"]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as recorder:
            assert recorder.stdout
            while len(data := recorder.stdout.read(size)) == size:
                yield data


def default_source() -> Source | None:
    """The source that the server's ALSA device records from; None if `pactl` is missing or gets no answer."""
    try:
        name = os.environ.get("PULSE_SOURCE") or _ask("info")["default_source_name"]
        sources = _ask("list", "sources")
    except OSError, subprocess.SubprocessError, ValueError:
        return None
    return next(
        (Source(name, each["channel_map"]) for each in sources if name in (each["name"], str(each["index"]))), None
    )


def _ask(*words: str) -> Any:
    command = ["pactl", "--format=json", *words]
    environment = os.environ | {"LC_ALL": "C"}  # some locales put decimal commas into the JSON
    return json.loads(subprocess.check_output(command, env=environment, timeout=ANSWER_SECONDS))
