"""Live input through a real PulseAudio server and PortAudio."""

import ctypes.util
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import soundfile
import soxr
from conftest import ALARM, CASA, TALKER, casa, refusal, render, require, wait_for

from casa.audio.chunks import Chunk
from casa.audio.microphone import Microphone
from casa.conventions import fold
from casa.errors import CasaError
from casa.launch.api import Listener, replay
from casa.records import Gap
from casa.storage.sessions import StoredSession

RAW_INPUT = ("-", "--format", "FLOAT_LE", "--rate", "16000")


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

        def start(channel_map="front-left,front-right"):
            modules = (
                "module-native-protocol-unix",
                f"module-null-sink sink_name=ears rate=48000 channels={channel_map.count(',') + 1} norewinds=1 "
                f"channel_map={channel_map}",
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


@pytest.mark.parametrize(
    "channel_map",
    ["front-left,front-right,front-center,lfe,rear-left,rear-right", "aux0,aux1,aux2,aux3,aux4,aux5"],
    ids=["surround", "numbered"],
)
def test_the_channels_of_a_six_channel_source_keep_their_numbers(server, spawn, tmp_path, monkeypatch, channel_map):
    environment, start_server = server
    start_server(channel_map)
    for name in ("XDG_RUNTIME_DIR", "HOME", "PULSE_SERVER"):
        monkeypatch.setenv(name, environment[name])
    pitches = 500 * np.arange(1, 7)
    second = 0.3 * np.sin(2 * np.pi * pitches * np.arange(48_000)[:, None] / 48_000)
    np.tile(np.int16(second * 2**15), (60, 1)).tofile(tmp_path / "tones.raw")
    layout = ("--rate=48000", "--channels=6", f"--channel-map={channel_map}", "--latency-msec=100")
    spawn("pacat", "-d", "ears", *layout, tmp_path / "tones.raw")
    for channels in ((2, 3), (0, 5)):
        with closing(Microphone("pulse", 48_000, channels, threading.Event())) as microphone:
            sounding = (
                each.samples for each in microphone.chunks() if isinstance(each, Chunk) and each.samples.all(1).any()
            )
            samples = np.concatenate(list(islice(sounding, 5, 15)))
        amplitudes = np.abs(np.fft.rfft(samples, axis=0))[pitches * len(samples) // 48_000] * 2 / len(samples)
        np.testing.assert_allclose(amplitudes, 0.3 * np.eye(6)[:, channels], atol=0.02)
    with pytest.raises(CasaError, match="has 6 channels"):
        Microphone("pulse", None, None, threading.Event())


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
    words = [CASA, "calibrate", *RAW_INPUT, "--seconds", "3", "--out", tmp_path / "profile.toml"]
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
    listener = spawn(CASA, "listen", *RAW_INPUT, "--json", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    listener.stdin.write(two_sounds[:12_000].tobytes())
    listener.stdin.flush()
    assert json.loads(listener.stdout.readline())["block"] == 0
    listener.send_signal(signal.SIGINT)
    assert listener.wait(20) == 0
