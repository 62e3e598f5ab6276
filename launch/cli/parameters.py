"""The options that several commands share, each declared once, and the groups that `--help` shows them in.

A command gets their values as keywords. One that is named like a key of `assembly.keywords.Keywords` or a field of
`assembly.running.Outputs` reaches the session with no more work.
"""

import math
from pathlib import Path
from typing import Any

import click
from cloup import argument, option, option_group

from casa.addresses import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_WEB_PORT

PATH = click.Path(path_type=Path, readable=False)
"""Whoever opens the path checks it, and can say better what is wrong."""
LAST_PORT = 65_535
MOST_WORKERS = 61
"""Windows cannot wait for more processes at once."""
ENDLESS_SECONDS = 1e9


class Number(click.FloatRange):
    """A number within bounds. click's own range lets `nan` through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def flag(*names: str, help: str) -> Any:
    """An option that takes no value."""
    return option(*names, is_flag=True, help=help)


def listing(name: str, help: str, metavar: str = "NAMES") -> Any:
    """An option whose values are separated by commas. If it is given again, they add up."""
    return option(
        name, multiple=True, metavar=metavar, help=help, callback=lambda _, __, parts: ",".join(parts) or None
    )


PRESET = option("--preset", metavar="NAME", help="Which stages run: default, where, thesis or a TOML file.")
CHANNELS = option("--channels", metavar="LEFT,RIGHT", help="The ears' channels, counted from 0, as in 0,1.")
REFERENCE = option(
    "--reference", metavar="CHANNEL", help="The channel with what the robot plays; its echo is cancelled."
)
TRUST = flag("--trust-channels", help="Give directions even if the channels do not look like two working ears.")
PROFILE = option("--profile", type=PATH, metavar="FILE", help="The robot's own noise, from `casa calibrate`.")
YAW = option("--yaw", type=PATH, metavar="FILE", help="The head's direction over time: a CSV file with time,yaw.")
HEAD = (
    option("--head", type=PATH, metavar="FILE", help="The head's responses, as a SOFA file.  [default: KEMAR]"),
    option("--mic-spacing", metavar="METRES", help="The distance between two bare microphones, with no head."),
)
EARS = "The ears"
RECORDED_EARS = option_group(EARS, *HEAD, CHANNELS, REFERENCE, TRUST, PROFILE, YAW)

DEVICE = argument(
    "device",
    required=False,
    envvar="CASA_INPUT",
    help="Part of a name from `casa devices`, a stream's address such as rtsp://camera/sound, or - for standard input "
    "(raw samples or WAV).  [default: $CASA_INPUT, or the system's input]",
)
LIVE_INPUT = option_group(
    "The input",
    option(
        "--rate",
        type=int,
        metavar="HZ",
        help="The sampling rate. Required for raw samples on standard input; a device and a WAV have their own.",
    ),
    option(
        "--format",
        "pcm_format",
        default="S16_LE",
        metavar="NAME",
        help="Of raw samples: S16_LE, S24_LE, S24_3LE, S32_LE or FLOAT_LE.",
    ),
    option(
        "--input-channels",
        type=click.IntRange(1, 64),
        default=2,
        metavar="N",
        help="Of raw samples: how many channels are interleaved.",
    ),
)

SENSITIVITY = listing(
    "--sensitivity",
    "From 0 (fewest false alerts) to 1 (fewest misses): overall, for single classes, or both, as in "
    "0.4,alarm=0.8.  [default: 0.5]",
    metavar="LEVELS",
)
TAGGER = option(
    "--tagger", type=PATH, metavar="FILE", help="Your copy of yamnet.tflite: more tags, and a second opinion."
)
ANALYSIS = option_group(
    "The analysis",
    PRESET,
    listing("--alert", "Tags that raise an alert as the classes do, as in glass,cough."),
    SENSITIVITY,
    TAGGER,
)

DURATION = option("--duration", type=Number(0.5, ENDLESS_SECONDS), metavar="SECONDS", help="Stop after this long.")
PLAY = flag("--play", help="Play the ears, or what --extract gives, on the loudspeaker.")
EXTRACT = listing("--extract", "Extract these classes or tags, to play or publish them.")
TURNING = "Turning the head"
STRATEGY = option(
    "--strategy", metavar="NAME", help="mld (keep the sources apart), face (the loudest source), random or still."
)
NECK_SPEED = option("--neck-speed", metavar="DEGREES", help="How far the neck turns in a second: 40, or up to 360.")
ATTEND = listing("--attend", "Face the sources of these classes or tags, as in speech,alarm.")

HOST = option("--host", default=DEFAULT_HOST, metavar="ADDRESS", help="The address that bus and dashboard listen on.")
WEB_PORT = option(
    "--web-port",
    type=click.IntRange(0, LAST_PORT),
    default=DEFAULT_WEB_PORT,
    metavar="PORT",
    help="The dashboard's port.",
)
BUS_PORT = option(
    "--bus-port",
    type=click.IntRange(1, LAST_PORT - 1),
    default=DEFAULT_PORT,
    metavar="PORT",
    help="Records go out here; the robot reports on the next port.",
)
RESULTS = option_group(
    "Results",
    flag("--json", help="Print one scene record a block, and nothing else."),
    option("--out", type=PATH, metavar="DIR", help="A new folder for the session's log."),
    listing("--save", "The stages' arrays to keep in that folder, as in ratemap,masks."),
    option("--streams", type=PATH, metavar="DIR", help="A new folder for one WAV file a source."),
    option("--utterances", type=PATH, metavar="DIR", help="A new folder for one mono WAV file an utterance."),
)
SERVERS = option_group(
    "Dashboard and bus",
    flag("--web", help="Serve the dashboard."),
    flag("--publish", help="Send every record over ZeroMQ."),
    flag("--publish-audio", help="Publish each source's sound as well, and utterances."),
    HOST,
    WEB_PORT,
    BUS_PORT,
)

DATA = option_group(
    "Data",
    option(
        "--sounds",
        type=PATH,
        required=True,
        metavar="DIR",
        help="Clips: a folder for each class, a manifest.csv, NIGENS or ESC-50.",
    ),
    option("--spatial", type=PATH, metavar="DIR", help="Heads and rooms, with a manifest.csv."),
)
WORKERS = option_group(
    "Spreading the work",
    option(
        "--workers",
        type=click.IntRange(1, MOST_WORKERS),
        metavar="N",
        help="Local processes; by default one for each core.",
    ),
    option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, to work on its cluster."),
)
