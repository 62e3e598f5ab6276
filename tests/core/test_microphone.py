"""Live input through a real PulseAudio server and PortAudio."""

import ctypes.util
import json
import os
import shutil
import signal
import subprocess
import tempfile

import numpy as np
import pytest
import soundfile
import soxr
from conftest import ALARM, CASA, TALKER, casa, refusal, render, require, wait_for

from casa.conventions import fold
from casa.launch.api import Listener, replay
from casa.records import Gap
from casa.storage.sessions import StoredSession


@pytest.fixture
def server(spawn):
    """The environment of a private sound server, and a function that starts it."""
    require(shutil.which("pulseaudio") and ctypes.util.find_library("portaudio"), "pulseaudio and PortAudio")
    with tempfile.TemporaryDirectory() as folder:  # short, since it holds a socket
        environment = os.environ | {
            "XDG_RUNTIME_DIR": folder,
            "HOME": folder,
            "PULSE_SERVER": f"unix:{folder}/pulse/native",
        }

        def start():
            modules = (
                "module-native-protocol-unix",
                "module-null-sink sink_name=ears rate=48000 channels=2 norewinds=1",
            )
            words = (
                "pulseaudio",
                "-n",
                "--exit-idle-time=-1",
                "--use-pid-file=no",
                *(f"--load={each}" for each in modules),
            )
            process = spawn(*words, env=environment, stderr=subprocess.DEVNULL)
            wait_for(
                lambda: (
                    b"ears" in subprocess.run(["pactl", "list", "sinks"], env=environment, capture_output=True).stdout
                )
            )
            return process

        yield environment, start


def test_a_scene_is_heard_and_a_lost_server_is_waited_for(server, spawn, tmp_path):
    environment, start_server = server
    soundfile.write(tmp_path / "scene.wav", soxr.resample(render(30, TALKER, ALARM), 16_000, 48_000), 48_000)
    pulse = start_server()
    assert "pulse" in casa("devices", env=environment).stdout
    assert "no input device matches 'studio'" in refusal("listen", "studio", env=environment)
    words = ("listen", "pulse", "--json", "--record", "--out", tmp_path / "run")
    listener = spawn(CASA, *words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def hears_the_scene():
        spawn("paplay", "-d", "ears", tmp_path / "scene.wav", env=environment, stderr=subprocess.DEVNULL)
        for _ in range(40):
            sources = json.loads(listener.stdout.readline())["sources"]
            heard = {each["label"]: fold(each["azimuth"]) for each in sources if each["active"]}
            if heard == pytest.approx({"female_speech": 40, "alarm": -50}, abs=8):
                return True
        return False

    assert hears_the_scene()
    pulse.kill()
    pulse.wait()
    assert any("the device stopped" in line for line in listener.stderr)
    start_server()
    wait_for(
        lambda: any(
            isinstance(record, Gap) and "stopped" in record.reason
            for record in StoredSession(tmp_path / "run").records()
        )
    )
    last_before = max(record.start for record in StoredSession(tmp_path / "run").records() if isinstance(record, Gap))
    while json.loads(listener.stdout.readline())["start"] < last_before:
        pass
    assert hears_the_scene()
    listener.send_signal(signal.SIGINT)
    assert listener.wait(20) == 0
    logged = [record.block for record in StoredSession(tmp_path / "run").records() if record.topic == "scene"]
    assert [scene.block for scene in replay(tmp_path / "run")] == logged != list(range(len(logged)))


def test_play_sounds_the_ears(server, spawn, tmp_path):
    environment, start_server = server
    start_server()
    with (tmp_path / "heard.raw").open("wb") as file:
        words = ("parec", "-d", "ears.monitor", "--format=float32le", "--rate=16000", "--latency-msec=50")
        spawn(*words, env=environment, stdout=file)
        casa("sim", "conversation", "--play", "--strategy", "still", "--duration", 4, "--json", env=environment)
    heard = np.fromfile(tmp_path / "heard.raw", "<f4")
    with Listener() as listener:
        listener.push(heard[: len(heard) // 2 * 2].reshape(-1, 2))
    assert {(event.label, round(fold(event.world_azimuth) / 35)) for event in listener.events} == {("female_speech", 1)}


def test_without_portaudio_the_message_says_how_to_get_it(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    for command in ("devices", "listen"):
        assert "apt install libportaudio2" in refusal(command, env=os.environ | {"PYTHONPATH": str(tmp_path)})


def calibrate(tmp_path, azimuth, seed=0):
    ears = render(
        14, TALKER | {"azimuth": azimuth, "level_db": -20, "schedule": [[3, 6]]}, robot={"fan_db": -45}, seed=seed
    )
    words = [CASA, "calibrate", "-", "--format", "FLOAT_LE", "--seconds", "3", "--out", tmp_path / "profile.toml"]
    return ears, subprocess.run(words, input=ears[:96_000].tobytes(), capture_output=True, timeout=120)


@pytest.mark.parametrize("seed", range(2))
def test_a_calibrated_robot_does_not_hear_its_fan(tmp_path, seed):
    ears, done = calibrate(tmp_path, 70, seed)
    assert done.returncode == 0, done.stderr
    counts = [scene.count for scene in Listener(profile=tmp_path / "profile.toml").push(ears)]
    assert counts[:6] + counts[14:] == [0] * 20 and np.mean(counts[6:12]) == 1


def test_calibration_notices_swapped_ears(tmp_path):
    _, done = calibrate(tmp_path, -70)
    assert done.returncode == 1 and b"--channels 1,0" in done.stderr and not (tmp_path / "profile.toml").exists()


def test_ctrl_c_ends_a_session_whose_pipe_has_stalled(spawn, two_sounds):
    listener = spawn(
        CASA, "listen", "-", "--format", "FLOAT_LE", "--json", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    listener.stdin.write(two_sounds[:12_000].tobytes())
    listener.stdin.flush()
    assert json.loads(listener.stdout.readline())["block"] == 0
    listener.send_signal(signal.SIGINT)
    assert listener.wait(20) == 0
