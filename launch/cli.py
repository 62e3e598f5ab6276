"""The command line. It imports nothing heavy until a command runs, so that `--help` is quick."""

import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from casa.errors import CasaError, tell

if TYPE_CHECKING:
    from casa.launch.options import Options
    from casa.launch.running import Outputs

app = typer.Typer(
    help="What is where, from two ears.", add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)

Preset = Annotated[str | None, Option(help="A built-in preset (default, where, gaussian) or a TOML file.")]
Head = Annotated[Path | None, Option(help="The head's responses, as a SOFA file. [default: KEMAR]")]
MicSpacing = Annotated[float | None, Option(help="Metres between two bare microphones, with no head.")]
Profile = Annotated[Path | None, Option(help="The robot's own noise, from `casa calibrate`.")]
Channels = Annotated[str | None, Option(help="The left and right channel, counted from 0, as in 0,1.")]
TrustChannels = Annotated[bool, Option("--trust-channels", help="Localize even if the channels look unusable.")]
Yaw = Annotated[Path | None, Option(help="The head's direction over time: a CSV file with time,yaw.")]
Strategy = Annotated[str | None, Option(help="How the head turns: mld, random, still or face.")]
Attend = Annotated[str | None, Option(help="Face the sources of this class.")]
Extract = Annotated[str | None, Option(help="Extract these classes, to play or publish them.")]
Out = Annotated[Path | None, Option(help="A new folder for the session's log.")]
Streams = Annotated[Path | None, Option(help="A new folder for one WAV file a source.")]
Save = Annotated[str | None, Option(help="Arrays to keep in the session, as in ratemap,masks.")]
Json = Annotated[bool, Option("--json", help="Print one scene record a block, and nothing else.")]
Web = Annotated[bool, Option("--web", help="Serve the dashboard.")]
Publish = Annotated[bool, Option("--publish", help="Send every record over ZeroMQ.")]
PublishAudio = Annotated[bool, Option("--publish-audio", help="Publish each source's sound as well.")]
Host = Annotated[str, Option(help="The address that bus and dashboard listen on.")]
WebPort = Annotated[int, Option(min=0, max=65535)]
BusPort = Annotated[int, Option(min=1, max=65534, help="Records go out here; yaw comes in on the next port.")]
Duration = Annotated[float | None, Option(min=0.5, max=1e9, help="Stop after this many seconds.")]
Play = Annotated[bool, Option("--play", help="Sound the ears, or what --extract gives.")]
Device = Annotated[str | None, Argument(help="Part of a name from `casa devices`, or - for raw standard input.")]
Rate = Annotated[int | None, Option(help="The sampling rate. [default: the device's own; 16000 for -]")]
PcmFormat = Annotated[str, Option("--format", help="For -: S16_LE, S24_3LE, S32_LE or FLOAT_LE.")]
InputChannels = Annotated[int, Option(min=1, max=64, help="For -: how many channels are interleaved.")]
Sounds = Annotated[Path, Option(help="A folder of sounds with a manifest.csv.")]
Spatial = Annotated[Path | None, Option(help="A folder of heads and rooms with a manifest.csv.")]


def _words(text: str | None) -> tuple[str, ...]:
    return tuple((text or "").lower().replace(",", " ").split())


def _channels(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if len(words := _words(text)) != 2 or not all(word.isdecimal() for word in words):
        raise CasaError(f"--channels takes the left and the right channel, as in 0,1, not '{text}'")
    return int(words[0]), int(words[1])


def _options(given: dict[str, Any]) -> "Options":
    """The session options among a command's parameters."""
    from casa.launch.options import Options

    lists = {name: _words(given.get(name)) for name in ("save", "extract")}
    given = given | lists | {"channels": _channels(given.get("channels"))}
    return Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})


def _outputs(given: dict[str, Any]) -> "Outputs":
    from casa.launch.running import Outputs

    return Outputs(**{field.name: given[field.name] for field in fields(Outputs) if field.name in given})


@app.command()
def sim(
    scene: Annotated[str, Argument(help="emergency, conversation, street, party or a TOML file.")] = "emergency",
    fast: Annotated[bool, Option("--fast", help="Do not keep to real time.")] = False,
    play: Play = False,
    duration: Duration = None,
    seed: Annotated[int | None, Option(min=0, help="In place of the scene's own.")] = None,
    preset: Preset = None,
    head: Head = None,
    mic_spacing: MicSpacing = None,
    profile: Profile = None,
    strategy: Strategy = None,
    attend: Attend = None,
    extract: Extract = None,
    out: Out = None,
    streams: Streams = None,
    save: Save = None,
    json: Json = False,
    web: Web = False,
    publish: Publish = False,
    publish_audio: PublishAudio = False,
    host: Host = "127.0.0.1",
    web_port: WebPort = 8750,
    bus_port: BusPort = 5750,
) -> None:
    """A live session with the simulated robot."""
    from casa.launch.commands.sim import simulate

    simulate(scene, _options(locals()), _outputs(locals()), duration, seed, fast, play)


@app.command()
def listen(
    device: Device = None,
    rate: Rate = None,
    channels: Channels = None,
    pcm_format: PcmFormat = "S16_LE",
    input_channels: InputChannels = 2,
    record: Annotated[bool, Option("--record", help="Keep the audio in the session folder.")] = False,
    play: Play = False,
    duration: Duration = None,
    preset: Preset = None,
    head: Head = None,
    mic_spacing: MicSpacing = None,
    profile: Profile = None,
    trust_channels: TrustChannels = False,
    neck_limit: Annotated[float, Option(min=0, max=180, help="Degrees that the neck turns to each side.")] = 90,
    strategy: Strategy = None,
    attend: Attend = None,
    extract: Extract = None,
    out: Out = None,
    streams: Streams = None,
    save: Save = None,
    json: Json = False,
    web: Web = False,
    publish: Publish = False,
    publish_audio: PublishAudio = False,
    host: Host = "127.0.0.1",
    web_port: WebPort = 8750,
    bus_port: BusPort = 5750,
) -> None:
    """A live session on two microphones."""
    from casa.launch.commands.listen import LiveInput, listen

    source = LiveInput(device, rate, pcm_format, input_channels, _channels(channels))
    listen(source, _options(locals()), _outputs(locals()), record, play, duration, neck_limit)


@app.command()
def devices() -> None:
    """List the audio inputs."""
    from casa.launch.commands.listen import list_devices

    list_devices()


@app.command()
def calibrate(
    device: Device = None,
    out: Annotated[Path, Option(help="A new file for the robot's noise profile.")] = Path("profile.toml"),
    seconds: Annotated[float, Option(min=1, max=60, help="The length of each of the two steps.")] = 5,
    rate: Rate = None,
    channels: Channels = None,
    pcm_format: PcmFormat = "S16_LE",
    input_channels: InputChannels = 2,
    head: Head = None,
    mic_spacing: MicSpacing = None,
) -> None:
    """Record the robot's own noise, and check left and right."""
    from casa.launch.commands.calibrate import calibrate
    from casa.launch.commands.listen import LiveInput

    source = LiveInput(device, rate, pcm_format, input_channels, _channels(channels))
    calibrate(source, _options(locals()), out, seconds)


@app.command()
def replay(
    inputs: Annotated[list[Path], Argument(help="Recordings, folders of them, or session folders.")],
    preset: Preset = None,
    head: Head = None,
    mic_spacing: MicSpacing = None,
    profile: Profile = None,
    channels: Channels = None,
    trust_channels: TrustChannels = False,
    yaw: Yaw = None,
    out: Out = None,
    streams: Streams = None,
    save: Save = None,
    json: Json = False,
    web: Web = False,
    publish: Publish = False,
    publish_audio: PublishAudio = False,
    host: Host = "127.0.0.1",
    web_port: WebPort = 8750,
    bus_port: BusPort = 5750,
) -> None:
    """Analyse recordings."""
    from casa.launch.commands.replay import replay

    replay(inputs, _options(locals()), _outputs(locals()))


@app.command()
def extract(
    file: Path,
    out: Annotated[Path, Option(help="A new WAV file; with --all, a new folder.")],
    label: Annotated[str | None, Option(help="The class to extract.")] = None,
    azimuth: Annotated[float | None, Option(min=-360, max=360, help="Or its direction in the world.")] = None,
    everything: Annotated[bool, Option("--all", help="Or every class that is found, one file each.")] = False,
    remove: Annotated[bool, Option("--remove", help="Write everything else.")] = False,
    preset: Preset = None,
    head: Head = None,
    mic_spacing: MicSpacing = None,
    profile: Profile = None,
    channels: Channels = None,
    trust_channels: TrustChannels = False,
    yaw: Yaw = None,
) -> None:
    """Pull one sound out of a recording."""
    from casa.launch.commands.extract import extract_sound

    extract_sound(file, out, label, azimuth, everything, remove, _options(locals() | {"out": None}))


@app.command()
def view(session: Path, preset: Preset = None, host: Host = "127.0.0.1", web_port: WebPort = 8750) -> None:
    """The dashboard on a finished session."""
    from casa.launch.commands.view import view

    view(session, _options(locals()), host, web_port)


@app.command()
def export(
    session: Path,
    out: Annotated[Path, Option(help="A new file; for a bag, a new folder.")],
    kind: Annotated[str, Option("--format", help="csv, audacity, dcase2024, dcase2025 or rosbag.")] = "csv",
    class_map: Annotated[Path | None, Option(help="For DCASE: a TOML file of lines like `dog = 3`.")] = None,
) -> None:
    """Write a session in another format."""
    from casa.launch.commands.export import export

    export(session, kind.lower(), out, class_map)


@app.command()
def train(
    recipe: Annotated[str, Argument(help="localizer, masks, detector, extractor or a TOML file.")],
    sounds: Sounds,
    out: Annotated[Path, Option(help="The folder for the model. A run that was killed goes on from it.")],
    spatial: Spatial = None,
    steps: Annotated[int | None, Option(min=1, help="In place of the recipe's own.")] = None,
    teacher: Annotated[Path | None, Option(help="yamnet.tflite, for a recipe that learns from it.")] = None,
) -> None:
    """Build a model from a recipe."""
    from casa.launch.commands.train import train

    train(recipe, sounds, spatial, out, steps, teacher)


@app.command()
def evaluate(
    study: Annotated[str, Argument(help="live, grid, tracking, own_noise, segregation, extraction or a TOML file.")],
    sounds: Sounds,
    spatial: Spatial = None,
    split: Annotated[str, Option(help="valid while developing, test to report.")] = "valid",
    preset: Preset = None,
    repeats: Annotated[int | None, Option(min=1, max=10_000, help="In place of the study's own.")] = None,
    json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Run closed-loop simulations and score them against the truth."""
    from casa.launch.commands.evaluate import evaluate

    evaluate(study, sounds, spatial, split.lower(), preset or "default", repeats, json)


def main() -> None:
    # The matrices are small: a pool of BLAS threads would only burn the robot's other cores.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except CasaError as error:
        _fail(error, 1)


def _fail(message: object, status: int) -> None:
    tell(message)
    sys.exit(status)
