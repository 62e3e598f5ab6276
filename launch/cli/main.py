"""The command line. It imports nothing heavy until a command runs, so that `--help` is quick."""

import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from casa.errors import CasaError, describe_failure
from casa.launch.cli.parameters import (
    DATA,
    DEVICE,
    HEAD,
    LISTENER,
    LIVE,
    OUTPUTS,
    PRESET,
    RECORDING,
    SERVER,
    TRUST,
    WORKERS,
    taking,
)
from casa.messages import tell

if TYPE_CHECKING:
    from casa.launch.assembly.options import Options
    from casa.launch.assembly.running import Outputs
    from casa.launch.cli.listen import LiveInput
    from casa.models.data.corpus import Data

app = typer.Typer(
    help="What is where, from two ears.", add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)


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
    from casa.launch.assembly.options import Options

    lists = {name: _words(given.get(name)) for name in ("save", "extract")}
    given = given | lists | {"channels": _channels(given.get("channels"))}
    return Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})


def _outputs(given: dict[str, Any]) -> "Outputs":
    from casa.launch.assembly.running import Outputs

    return Outputs(**{field.name: given[field.name] for field in fields(Outputs) if field.name in given})


def _live_input(given: dict[str, Any]) -> "LiveInput":
    from casa.launch.cli.listen import LiveInput

    names = ("device", "rate", "pcm_format", "input_channels")
    device, rate, pcm_format, input_channels = (given[name] for name in names)
    return LiveInput(device, rate, pcm_format, input_channels, _channels(given["channels"]))


def _data(given: dict[str, Any]) -> "Data":
    from casa.models.data.corpus import Data

    return Data(given["sounds"].absolute(), given["spatial"] and given["spatial"].absolute())


@app.command()
@taking(LISTENER, LIVE, OUTPUTS)
def sim(
    scene: Annotated[str, Argument(help="emergency, conversation, street, party or a TOML file.")] = "emergency",
    fast: Annotated[bool, Option("--fast", help="Do not keep to real time.")] = False,
    seed: Annotated[int | None, Option(min=0, help="In place of the scene's own.")] = None,
    **given: Any,
) -> None:
    """A live session with the simulated robot."""
    from casa.launch.cli.sim import simulate

    simulate(scene, _options(given), _outputs(given), given["duration"], seed, fast, given["play"])


@app.command()
@taking(DEVICE, TRUST, LISTENER, LIVE, OUTPUTS)
def listen(
    record: Annotated[bool, Option("--record", help="Keep the audio in the session folder.")] = False,
    neck_limit: Annotated[float, Option(min=0, max=180, help="Degrees that the neck turns to each side.")] = 90,
    **given: Any,
) -> None:
    """A live session on two microphones."""
    from casa.launch.cli.listen import listen

    listen(_live_input(given), _options(given), _outputs(given), record, given["play"], given["duration"], neck_limit)


@app.command()
def devices() -> None:
    """List the audio inputs."""
    from casa.launch.cli.listen import list_devices

    list_devices()


@app.command()
@taking(DEVICE, HEAD)
def calibrate(
    out: Annotated[Path, Option(help="A new file for the robot's noise profile.")] = Path("profile.toml"),
    seconds: Annotated[float, Option(min=1, max=60, help="The length of each of the two steps.")] = 5,
    **given: Any,
) -> None:
    """Record the robot's own noise, and check left and right."""
    from casa.launch.cli.calibrate import calibrate

    calibrate(_live_input(given), _options(given), out, seconds)


@app.command()
@taking(LISTENER, RECORDING, OUTPUTS, WORKERS)
def replay(
    inputs: Annotated[list[Path], Argument(help="Recordings, folders of them, or session folders.")], **given: Any
) -> None:
    """Analyse recordings."""
    from casa.launch.cli.replay import replay

    replay(inputs, _options(given), _outputs(given), given["workers"], given["scheduler"])


@app.command()
@taking(LISTENER, RECORDING)
def extract(
    file: Path,
    out: Annotated[Path, Option(help="A new WAV file; with --all, a new folder.")],
    label: Annotated[str | None, Option(help="The class to extract.")] = None,
    azimuth: Annotated[float | None, Option(min=-360, max=360, help="Or its direction in the world.")] = None,
    everything: Annotated[bool, Option("--all", help="Or every class that is found, one file each.")] = False,
    remove: Annotated[bool, Option("--remove", help="Write everything else.")] = False,
    **given: Any,
) -> None:
    """Pull one sound out of a recording."""
    from casa.launch.cli.extract import extract_sound

    extract_sound(file, out, label, azimuth, everything, remove, _options(given))


@app.command()
@taking(PRESET, SERVER)
def view(session: Path, **given: Any) -> None:
    """The dashboard on a finished session."""
    from casa.launch.cli.view import view

    view(session, _options(given), given["host"], given["web_port"])


@app.command()
def export(
    session: Path,
    out: Annotated[Path, Option(help="A new file; for a bag, a new folder.")],
    kind: Annotated[str, Option("--format", help="csv, audacity, dcase2024, dcase2025 or rosbag.")] = "csv",
    class_map: Annotated[Path | None, Option(help="For DCASE: a TOML file of lines like `dog = 3`.")] = None,
) -> None:
    """Write a session in another format."""
    from casa.launch.cli.export import export

    export(session, kind.lower(), out, class_map)


@app.command()
@taking(DATA)
def train(
    recipe: Annotated[str, Argument(help="A TOML file, or a built-in recipe such as detector_plain or tcn.")],
    out: Annotated[Path, Option(help="The folder for the model. A run that was killed goes on from it.")],
    steps: Annotated[int | None, Option(min=1, help="In place of the recipe's own.")] = None,
    teacher: Annotated[Path | None, Option(help="yamnet.tflite, for a recipe that learns from it.")] = None,
    **given: Any,
) -> None:
    """Build a model from a recipe."""
    from casa.launch.cli.train import train

    train(recipe, _data(given), out, steps, teacher)


@app.command()
def add_class(
    name: Annotated[str, Argument(help="The new class.")],
    clips: Annotated[list[Path], Argument(help="About ten recordings of it, or folders of them.")],
    out: Annotated[Path, Option(help="A new folder for the detector, its card and its preset.")],
    detector: Annotated[Path | None, Option(help="The detector to add to. [default: the shipped one]")] = None,
) -> None:
    """Teach the detector one more class."""
    from casa.launch.cli.train import add_class

    add_class(name, clips, out, detector)


@app.command()
@taking(DATA, PRESET, WORKERS)
def evaluate(
    study: Annotated[str, Argument(help="A TOML file, or a built-in study such as live, grid or budgets.")],
    split: Annotated[str, Option(help="valid while developing, test to report.")] = "valid",
    repeats: Annotated[int | None, Option(min=1, max=10_000, help="In place of the study's own.")] = None,
    json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
    out: Annotated[
        Path | None, Option(help="The report's folder; a rerun goes on there. [default: STUDY-SPLIT]")
    ] = None,
    **given: Any,
) -> None:
    """Run closed-loop simulations and score them against the truth."""
    from casa.launch.batch.jobs import Workers
    from casa.launch.cli.evaluate import evaluate

    workers = Workers(given["workers"], given["scheduler"])
    evaluate(study, _data(given), split.lower(), given["preset"] or "default", repeats, json, out, workers)


def main() -> None:
    # The matrices are small: a pool of BLAS threads would only burn the robot's other cores.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except (CasaError, OSError) as error:
        _fail(describe_failure(error), 1)


def _fail(message: object, status: int) -> None:
    tell(message)
    sys.exit(status)
