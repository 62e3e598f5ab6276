"""The options that several commands share, in groups that a command takes whole."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

Command = TypeVar("Command", bound=Callable[..., None])
Group = dict[str, tuple[Any, Any]]
"""Each parameter's annotated type and default."""


def _option(kind: Any, default: Any, text: str, *flags: str, **bounds: Any) -> tuple[Any, Any]:
    return Annotated[kind, Option(*flags, help=text, **bounds)], default


def _flag(flag: str, text: str) -> tuple[Any, Any]:
    return _option(bool, False, text, flag)


PRESET: Group = {"preset": _option(str | None, None, "A built-in preset (default, where, thesis) or a TOML file.")}
HEAD: Group = {
    "head": _option(Path | None, None, "The head's responses, as a SOFA file. [default: KEMAR]"),
    "mic_spacing": _option(float | None, None, "Metres between two bare microphones, with no head."),
}
LISTENER = PRESET | HEAD | {"profile": _option(Path | None, None, "The robot's own noise, from `casa calibrate`.")}
CHANNELS: Group = {"channels": _option(str | None, None, "The left and right channel, counted from 0, as in 0,1.")}
TRUST: Group = {"trust_channels": _flag("--trust-channels", "Localize even if the channels look unusable.")}
RECORDING = (
    CHANNELS | TRUST | {"yaw": _option(Path | None, None, "The head's direction over time: a CSV file with time,yaw.")}
)
DEVICE = CHANNELS | {
    "device": (
        Annotated[str | None, Argument(help="Part of a name from `casa devices`, or - for raw standard input.")],
        None,
    ),
    "rate": _option(int | None, None, "The sampling rate. [default: the device's own; 16000 for -]"),
    "pcm_format": _option(str, "S16_LE", "For -: S16_LE, S24_3LE, S32_LE or FLOAT_LE.", "--format"),
    "input_channels": _option(int, 2, "For -: how many channels are interleaved.", min=1, max=64),
}
LIVE: Group = {
    "play": _flag("--play", "Sound the ears, or what --extract gives."),
    "duration": _option(float | None, None, "Stop after this many seconds.", min=0.5, max=1e9),
    "strategy": _option(str | None, None, "How the head turns: mld, random, still or face."),
    "attend": _option(str | None, None, "Face the sources of this class."),
    "extract": _option(str | None, None, "Extract these classes, to play or publish them."),
}
SERVER: Group = {
    "host": _option(str, "127.0.0.1", "The address that bus and dashboard listen on."),
    "web_port": _option(int, 8750, "The dashboard's port.", min=0, max=65535),
}
OUTPUTS = {
    "out": _option(Path | None, None, "A new folder for the session's log."),
    "streams": _option(Path | None, None, "A new folder for one WAV file a source."),
    "save": _option(str | None, None, "Arrays to keep in the session, as in ratemap,masks."),
    "json": _flag("--json", "Print one scene record a block, and nothing else."),
    "web": _flag("--web", "Serve the dashboard."),
    "publish": _flag("--publish", "Send every record over ZeroMQ."),
    "publish_audio": _flag("--publish-audio", "Publish each source's sound as well."),
    **SERVER,
    "bus_port": _option(int, 5750, "Records go out here; yaw comes in on the next port.", min=1, max=65534),
}
DATA: Group = {
    "sounds": _option(Path, inspect.Parameter.empty, "A folder for each class, a manifest.csv, NIGENS or ESC-50."),
    "spatial": _option(Path | None, None, "A folder of heads and rooms with a manifest.csv."),
}
WORKERS: Group = {
    "workers": _option(int | None, None, "Local processes. [default: one for each core]", min=1, max=61),
    "scheduler": _option(str | None, None, "The address of a Dask scheduler, to work on its cluster."),
}


def taking(*groups: Group) -> Callable[[Command], Command]:
    """Show typer the groups' parameters in place of a command's `**given`."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for group in groups
            for name, (kind, default) in group.items()
        ]
        command.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in own + shared}
        return command

    return decorate
