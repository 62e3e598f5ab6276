"""The commands, with their arguments and help. The work is done in the modules beside this one.

Each command imports its module only when it runs, so that `--help` is quick. `shared` holds the values of the options
from `parameters`.
"""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import cloup
from cloup import argument, option, option_group

from casa.addresses import DEFAULT_HOST
from casa.errors import DISTRIBUTION
from casa.launch.cli import parameters as common
from casa.launch.cli.parameters import PATH, Number, flag, listing

if TYPE_CHECKING:
    from casa.launch.assembly.options import Options
    from casa.launch.assembly.running import Outputs
    from casa.launch.cli.listen import LiveInput
    from casa.models.data.corpus import Data

LIVE = cloup.Section("Live sessions")
RECORDINGS = cloup.Section("Recordings and stored sessions")
LAB = cloup.Section("Training and studies")
HELP = cloup.Context.settings(
    help_option_names=["-h", "--help"], show_default=True, max_content_width=120, align_option_groups=True
)


@cloup.group("casa", context_settings=HELP, epilog="`casa COMMAND --help` lists a command's options.")
@click.version_option(package_name=DISTRIBUTION, message="casa %(version)s")
def casa() -> None:
    """What is where, from two ears."""


@casa.command(section=LIVE)
@argument(
    "scene", default="emergency", help="emergency (default), conversation, street, party, interruption or a file."
)
@option_group(
    "The simulation",
    flag("--fast", help="Do not keep to real time."),
    option("--seed", type=click.IntRange(min=0), metavar="N", help="In place of the scene's own."),
    common.DURATION,
    common.PLAY,
    common.EXTRACT,
)
@option_group(common.EARS, *common.HEAD, common.PROFILE)
@common.ANALYSIS
@option_group(common.TURNING, common.STRATEGY, common.ATTEND, common.NECK_SPEED)
@common.RESULTS
@common.SERVERS
def sim(scene: str, fast: bool, seed: int | None, duration: float | None, play: bool, **shared: Any) -> None:
    """Listen with the simulated robot."""
    from casa.launch.cli.sim import simulate

    simulate(scene, _options(shared), _outputs(shared), duration, seed, fast, play)


@casa.command(section=LIVE)
@common.DEVICE
@common.LIVE_INPUT
@option_group(
    "The session",
    flag("--record", help="Keep the audio in the folder of --out."),
    common.DURATION,
    common.PLAY,
    common.EXTRACT,
)
@option_group(common.EARS, *common.HEAD, common.CHANNELS, common.REFERENCE, common.TRUST, common.PROFILE)
@common.ANALYSIS
@option_group(
    common.TURNING,
    common.STRATEGY,
    common.ATTEND,
    common.NECK_SPEED,
    option("--neck-limit", type=Number(0, 180), default=90, metavar="DEGREES", help="How far it turns to each side."),
)
@common.RESULTS
@option_group(
    "As a service",
    option(
        "--rotate",
        type=Number(1, common.ENDLESS_SECONDS),
        metavar="SECONDS",
        help="Begin a new session folder inside --out this often, and go on there after a restart.",
    ),
    option("--keep", type=click.IntRange(min=1), metavar="N", help="Delete all but the newest N of those folders."),
)
@common.SERVERS
def listen(
    record: bool,
    duration: float | None,
    play: bool,
    neck_limit: float,
    rotate: float | None,
    keep: int | None,
    **shared: Any,
) -> None:
    """Listen on two microphones, or to a stream."""
    from casa.launch.cli.listen import listen

    listen(_live_input(shared), _options(shared), _outputs(shared), record, play, duration, neck_limit, rotate, keep)


@casa.command(section=LIVE, context_settings={"ignore_unknown_options": True})
@argument("ros_arguments", nargs=-1, help="Parameters and remappings, as in --ros-args -p joint:=head_pan.")
@option("--host", default=DEFAULT_HOST, metavar="ADDRESS", help="The machine whose session has --publish.")
@common.BUS_PORT
@option("--python", metavar="FILE", help="The Python that has rclpy.  [default: that of the ros2 command]")
def ros(ros_arguments: tuple[str, ...], host: str, bus_port: int, python: str | None) -> None:
    """Bridge a running session's bus to ROS 2."""
    from casa.launch.cli.ros import bridge

    bridge(host, bus_port, python, ros_arguments)


@casa.command(section=LIVE)
def devices() -> None:
    """List the audio inputs."""
    from casa.launch.cli.devices import list_devices

    list_devices()


@casa.command(section=LIVE)
@common.DEVICE
@option_group(
    "The calibration",
    option("--out", type=PATH, default="profile.toml", metavar="FILE", help="A new file for the noise profile."),
    option("--seconds", type=Number(1, 60), default=5, metavar="SECONDS", help="The length of each of the two steps."),
)
@common.LIVE_INPUT
@option_group(common.EARS, *common.HEAD, common.CHANNELS)
def calibrate(out: Path, seconds: float, **shared: Any) -> None:
    """Record the robot's own noise, and check the microphones' wiring."""
    from casa.launch.cli.calibrate import calibrate

    calibrate(_live_input(shared), _options(shared), out, seconds)


@casa.command(section=RECORDINGS)
@argument("inputs", type=PATH, nargs=-1, required=True, help="Recordings, folders of them, or session folders.")
@common.RECORDED_EARS
@common.ANALYSIS
@common.RESULTS
@common.SERVERS
@common.WORKERS
def replay(inputs: tuple[Path, ...], workers: int | None, scheduler: str | None, **shared: Any) -> None:
    """Analyse recordings."""
    from casa.launch.cli.replay import replay

    replay(list(inputs), _options(shared), _outputs(shared), workers, scheduler)


@casa.command(section=RECORDINGS)
@argument("file", type=PATH, help="A recording or a session folder.")
@option_group(
    "The sound (give one of these)",
    listing("--label", "Every source of these classes or tags, as in speech or dog,cat."),
    option("--azimuth", type=Number(-360, 360), metavar="DEGREES", help="The source at this direction in the world."),
    flag("--all", "everything", help="Every class that is found, one file each."),
)
@option_group(
    "Results",
    option("--out", type=PATH, required=True, help="A new WAV file; with --all, a new folder."),
    flag("--remove", help="Write everything but that sound."),
)
@common.RECORDED_EARS
@common.ANALYSIS
def extract(
    file: Path, out: Path, label: str | None, azimuth: float | None, everything: bool, remove: bool, **shared: Any
) -> None:
    """Pull one sound out of a recording."""
    from casa.launch.cli.extract import extract_sound

    extract_sound(file, out, label, azimuth, everything, remove, _options(shared))


@casa.command(section=RECORDINGS)
@argument("file", type=PATH, help="A recording or a session folder.")
@option("--out", type=PATH, metavar="FILE", help="A new PNG, SVG or PDF file.  [default: the input's name, as PNG]")
@common.RECORDED_EARS
@common.ANALYSIS
def plot(file: Path, out: Path | None, **shared: Any) -> None:
    """Draw what was where over time."""
    from casa.launch.cli.plot import plot

    plot(file, out, _options(shared))


@casa.command(section=RECORDINGS)
@argument("session", type=PATH, help="A folder that --out has filled.")
@common.PRESET
@common.HOST
@common.WEB_PORT
def view(session: Path, host: str, web_port: int, **shared: Any) -> None:
    """Show a stored session in the dashboard."""
    from casa.launch.cli.view import view

    view(session, _options(shared), host, web_port)


@casa.command(section=RECORDINGS)
@argument("session", type=PATH, help="A folder that --out has filled.")
@option("--out", type=PATH, required=True, help="A new file; for a bag, a new folder.")
@option("--format", "kind", default="csv", metavar="NAME", help="csv, audacity, dcase2024, dcase2025 or rosbag.")
@flag("--truth", help="Write what the simulator played, in place of what casa heard.")
@option("--class-map", metavar="NAME", help="For DCASE: dcase2020, dcase2021 or a TOML file of lines like `dog = 3`.")
def export(session: Path, out: Path, kind: str, truth: bool, class_map: str | None) -> None:
    """Write a stored session in another format."""
    from casa.launch.cli.export import export

    export(session, kind.lower(), out, class_map, truth)


@casa.command("add-class", section=LAB)
@argument("name", help="The new class.")
@argument("clips", type=PATH, nargs=-1, required=True, help="About ten recordings of it, or folders of them.")
@option("--out", type=PATH, required=True, metavar="DIR", help="A new folder for the detector, its card and preset.")
@option("--detector", type=PATH, metavar="FILE", help="The detector to add to.  [default: the shipped one]")
def add_class(name: str, clips: tuple[Path, ...], out: Path, detector: Path | None) -> None:
    """Teach the detector one more class."""
    from casa.launch.cli.train import add_class

    add_class(name, list(clips), out, detector)


@casa.command(section=LAB)
@argument("recipe", help="A TOML file, or a built-in recipe such as detector_plain or tcn.")
@option_group(
    "The run",
    option("--out", type=PATH, required=True, metavar="DIR", help="The model's folder. A killed run goes on from it."),
    option("--steps", type=click.IntRange(min=1), metavar="N", help="In place of the recipe's own."),
    option("--teacher", type=PATH, metavar="FILE", help="yamnet.tflite, for a recipe that learns from it."),
    option(
        "--start-from",
        type=PATH,
        metavar="FILE",
        help="Weights to start from: an earlier run's checkpoint.pt, or a safetensors file.",
    ),
    option(
        "--workers",
        type=click.IntRange(1, common.MOST_WORKERS),
        default=1,
        metavar="N",
        help="Processes that make the scenes. The model is the same for any number.",
    ),
)
@common.DATA
def train(
    recipe: str,
    out: Path,
    steps: int | None,
    teacher: Path | None,
    start_from: Path | None,
    workers: int,
    **shared: Any,
) -> None:
    """Build a model from a recipe."""
    from casa.launch.cli.train import train

    train(recipe, _data(shared), out, steps, teacher, start_from, workers)


@casa.command(section=LAB)
@argument("study", help="A TOML file, or a built-in study such as live, grid or budgets.")
@option_group(
    "The study",
    option("--preset", default="default", metavar="NAME", help="The listener, for conditions that name none."),
    option("--split", default="valid", metavar="NAME", help="valid while developing, test to report."),
    option("--repeats", type=click.IntRange(1, 10_000), metavar="N", help="In place of the study's own."),
    flag("--json", help="Print JSON in place of a table."),
    option(
        "--out", type=PATH, metavar="DIR", help="The report's folder; a rerun goes on there.  [default: STUDY-SPLIT]"
    ),
)
@common.DATA
@common.WORKERS
def evaluate(
    study: str, preset: str, split: str, repeats: int | None, json: bool, out: Path | None, **shared: Any
) -> None:
    """Run closed-loop simulations and score them against the truth."""
    from casa.launch.batch.jobs import Workers
    from casa.launch.cli.evaluate import evaluate

    workers = Workers(shared["workers"], shared["scheduler"])
    evaluate(study, _data(shared), split.lower(), preset, repeats, json, out, workers)


@casa.command(section=LAB)
@option_group(
    "The data set",
    option("--out", type=PATH, required=True, metavar="DIR", help="A new folder. A rerun goes on there."),
    option("--count", type=click.IntRange(1, 999_999), required=True, metavar="N", help="How many recordings."),
    option("--split", default="valid", metavar="NAME", help="Whose sounds, heads and rooms: train, valid or test."),
    option("--recipe", metavar="NAME", help="A TOML file or a built-in recipe, whose `mixtures` draw the scenes."),
    option(
        "--seconds", type=Number(0.5, 120), metavar="SECONDS", help="Of a recording.  [default: the recipe's, or 10]"
    ),
    option("--seed", type=click.IntRange(min=0), metavar="N", help="In place of the recipe's own, or of 0."),
    flag("--images", help="Also write each source alone, as it arrives at the ears."),
)
@common.DATA
@common.WORKERS
def render(
    out: Path, count: int, split: str, recipe: str | None, seconds: float | None, seed: int | None, **shared: Any
) -> None:
    """Write a labelled binaural data set."""
    from casa.launch.batch.jobs import Workers
    from casa.launch.cli.render import make_plan, render

    plan = make_plan(_data(shared), split.lower(), recipe, seed, seconds, shared["images"])
    render(plan, count, out, Workers(shared["workers"], shared["scheduler"]))


@casa.command(section=LAB)
@argument("folder", type=PATH, help="The recordings, with a NAME.csv or NAME.txt for each.")
@option_group(
    "What is scored",
    option("--truth", type=PATH, metavar="DIR", help="The annotations, if they are not beside the recordings."),
    option(
        "--preset", "presets", multiple=True, metavar="NAME", help="Which stages run. Repeat it to compare several."
    ),
    option("--predictions", type=PATH, multiple=True, metavar="DIR", help="Another system's answers; may be repeated."),
    option("--class-map", metavar="NAME", help="dcase2020, dcase2021, dcase2022 or a TOML file of the classes."),
)
@option_group(
    "The rules",
    option("--segment", type=Number(0.01, 3600), default=1.0, metavar="SECONDS", help="The length of a segment."),
    option("--collar", type=Number(0, 3600), default=0.5, metavar="SECONDS", help="By how much an onset may be off."),
    option(
        "--offsets", type=Number(0, 1), metavar="SHARE", help="Judge offsets too, to this share of an event's length."
    ),
    option(
        "--join", type=Number(0, 3600), metavar="SECONDS", help="Join a class's events across pauses up to this long."
    ),
    option(
        "--angles",
        type=click.Choice(["sphere", "azimuth", "lateral"], case_sensitive=False),
        help="How two directions are compared.  [default: lateral for DCASE 2025, and otherwise sphere]",
    ),
)
@option_group(common.EARS, *common.HEAD, common.CHANNELS, common.REFERENCE, common.TRUST, common.PROFILE)
@option_group("The analysis", common.SENSITIVITY, common.TAGGER)
@option_group(
    "Results",
    flag("--json", help="Print JSON in place of a table."),
    option(
        "--out", type=PATH, metavar="DIR", help="The report's folder; a rerun goes on there.  [default: FOLDER-scores]"
    ),
)
@common.WORKERS
def score(
    folder: Path,
    truth: Path | None,
    presets: tuple[str, ...],
    predictions: tuple[Path, ...],
    class_map: str | None,
    json: bool,
    out: Path | None,
    **shared: Any,
) -> None:
    """Score recordings against their annotations."""
    from casa.launch.batch.jobs import Workers
    from casa.launch.cli.score import Request, score
    from casa.models.evaluation.agreement import Rules

    rules = Rules(**{field.name: shared[field.name] for field in fields(Rules)})
    request = Request(folder, truth, presets, predictions, class_map, rules)
    score(request, _options(shared), json, out, Workers(shared["workers"], shared["scheduler"]))


def _options(shared: dict[str, Any]) -> Options:
    from casa.launch.assembly.keywords import Keywords, read_options

    return read_options({name: value for name, value in shared.items() if name in Keywords.__annotations__})


def _outputs(shared: dict[str, Any]) -> Outputs:
    from casa.launch.assembly.running import Outputs

    return Outputs(**{field.name: shared[field.name] for field in fields(Outputs) if field.name in shared})


def _live_input(shared: dict[str, Any]) -> LiveInput:
    from casa.launch.cli.listen import LiveInput

    channels = _options(shared).channels
    return LiveInput(shared["device"], shared["rate"], shared["pcm_format"], shared["input_channels"], channels)


def _data(shared: dict[str, Any]) -> Data:
    from casa.models.data.corpus import Data

    spatial = shared["spatial"].absolute() if shared["spatial"] else None
    return Data(shared["sounds"].absolute(), spatial)
