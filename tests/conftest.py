"""What the tests share: running the command, and simulated inputs."""

import importlib
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile

from casa.heads import default_head
from casa.sim.scene import SceneSpec
from casa.sim.simulation import Simulation
from casa.sim.synthesis import synthesise

ROOT = Path(__file__).parent.parent
CASA = str(Path(sys.executable).with_name("casa"))


def require(available, what):
    """Skip where something is not installed, except in CI, which has everything."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    require(folder.is_dir(), "the measured data in ../shared")
    return folder


def casa(*words, ok=True, **more):
    """Run the command, which must succeed or fail as `ok` says, and never with a traceback."""
    done = subprocess.run([CASA, *map(str, words)], capture_output=True, encoding="utf-8", timeout=300, **more)
    done.stderr = re.sub("casa: compiling.*\n", "", done.stderr)  # it comes with whichever test is first
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


def refusal(*words, **more):
    """The one line that a command fails with."""
    (line,) = casa(*words, ok=False, **more).stderr.splitlines()
    return line


@pytest.fixture
def spawn():
    """Starts processes, and ends them after the test."""
    started = []

    def start(*words, **more):
        started.append(subprocess.Popen(list(map(str, words)), **more))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def sed_eval(monkeypatch):
    """DCASE's scorer of events."""
    monkeypatch.setitem(sys.modules, "pkg_resources", Mock())  # its helper imports that, but it exists no more
    return importlib.import_module("sed_eval")


def wait_for(condition, seconds=60):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


@pytest.fixture
def port():
    """A free port whose successor is free too."""
    while True:
        with socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", 0))
            number = first.getsockname()[1]
            if number < 65535 and second.connect_ex(("127.0.0.1", number + 1)):
                return number


def simulation(seconds, *sources, head=None, **scene):
    """A scene of these sources, in faint noise unless `scene` says otherwise."""
    spec = SceneSpec(**{"duration": seconds, "sources": sources, "noise": {"level_db": -65}} | scene)
    return Simulation(spec, head or default_head())


def render(seconds, *sources, **scene):
    """[samples, 2] as a still head hears the scene."""
    arrivals = simulation(seconds, *sources, **scene).arrivals()
    return np.concatenate([arrival.block.samples.T for arrival in arrivals])


TALKER = {"sound": "female_speech", "azimuth": 40}
ALARM = {"sound": "alarm", "azimuth": -50, "pause": 0}


@pytest.fixture(scope="session")
def two_sounds():
    """A woman at +40° and an alarm at -50°, in a room."""
    return render(6, TALKER, ALARM, room={"t60": 0.3})


@pytest.fixture(scope="session")
def recording(tmp_path_factory, two_sounds):
    path = tmp_path_factory.mktemp("audio") / "two sounds.wav"
    soundfile.write(path, two_sounds, 16_000, "FLOAT")
    return path


def pieces(signal, seed, longest=3_000):
    """The signal cut along its first axis at random places, with empty pieces among them."""
    cuts = np.cumsum(np.random.default_rng(seed).choice([0, 1, 7, 160, 251, longest], len(signal) // 50))
    return np.split(signal, cuts[cuts < len(signal)])


CLASSES = ["alarm", "engine", "knock"]


@pytest.fixture(scope="session")
def sounds(tmp_path_factory):
    """A tiny corpus with a manifest."""
    folder = tmp_path_factory.mktemp("sounds")
    rows = ["Path;Class;Split;Licence"]
    for index, split in enumerate(["train", "train", "valid", "test"]):
        for label in CLASSES:
            soundfile.write(folder / f"{label}{index}.wav", synthesise(label, np.random.default_rng(index)), 16_000)
            rows.append(f"{label}{index}.wav;{label.title()};{split};{'CC BY-NC' if index == 1 else 'CC0'}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder
