"""A robot that speaks does not report itself, however it tells casa."""

import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import casa
from casa.audio.channels import choose_inputs
from casa.audio.own_voice import OwnVoice
from casa.bus import Client, RobotFeed
from casa.conventions import BLOCK, FRAMES, RATE, angle_between, fold
from casa.errors import CasaError
from casa.heads import default_head
from casa.knowledge import Neck, Setup
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.options import Options
from casa.launch.cli.sim import BUILT_IN
from casa.sim.emitter import SPOKEN
from casa.sim.library import read_clip
from casa.sim.rooms import FreeField
from casa.sim.scene import load_scene
from casa.sim.simulation import Simulation

LENGTH = 8 * RATE
CUTS_IN = 5


@pytest.fixture(scope="module")
def channels():
    """[n, 3]: the robot talks from ahead, and from 5 s on a woman at 50°, 10 dB below it."""
    still = np.zeros(LENGTH // BLOCK * FRAMES + 1)
    said, other = (np.resize(read_clip(SPOKEN[name]), LENGTH) for name in ("male_speech", "female_speech"))
    echo = FreeField(default_head()).render(np.pad(said, (1200, 0))[:LENGTH], still, still)
    talker = FreeField(default_head()).render(other, still + 50, still)
    ears = 0.06 * echo / echo.std() + 0.02 * talker / talker.std() * (np.arange(LENGTH) >= CUTS_IN * RATE)
    ears += np.random.default_rng(0).normal(0, 3e-4, ears.shape)
    return np.vstack([ears, said]).T.astype(np.float32)


def heard(scene):
    return [source.world_azimuth for source in scene.sources if source.active]


def assert_only_the_talker_is_heard(scenes, since=1.5, cuts_in=CUTS_IN):
    assert not [scene for scene in scenes if since <= scene.start < cuts_in and (heard(scene) or scene.detected)]
    azimuths = [azimuth for scene in scenes if scene.start >= cuts_in for azimuth in heard(scene)]
    assert len(azimuths) >= 4
    assert all(angle_between(fold(azimuth), 50) <= 10 for azimuth in azimuths)


def test_a_file_with_a_reference_and_its_session(channels, tmp_path):
    soundfile.write(tmp_path / "robot.wav", channels[:, [2, 0, 1]], RATE, "FLOAT")
    scenes = list(casa.replay(tmp_path / "robot.wav", reference=0, out=tmp_path / "session"))
    assert_only_the_talker_is_heard(scenes)
    assert list(casa.replay(tmp_path / "session")) == scenes
    untold = casa.replay(tmp_path / "robot.wav", channels=(1, 2), preset="where")
    assert sum(bool(heard(scene)) for scene in untold if scene.start < CUTS_IN) >= 8


def test_a_reference_on_standard_input(channels, tmp_path):
    channels.astype("<f4").tofile(tmp_path / "raw")
    options = "listen - --json --rate 16000 --format FLOAT_LE --input-channels 3 --reference 2 --preset where"
    with (tmp_path / "raw").open("rb") as raw:
        command = [Path(sys.executable).with_name("casa"), *options.split(), "--record", "--out", tmp_path / "session"]
        done = subprocess.run(command, stdin=raw, capture_output=True, check=True)
    scenes = [casa.Scene.model_validate_json(line) for line in done.stdout.splitlines()]
    assert_only_the_talker_is_heard(scenes)
    # A busy machine may shed the live session's optional stages, which has no effect on the directions.
    assert list(map(heard, casa.replay(tmp_path / "session"))) == list(map(heard, scenes))


def test_playback_from_python(channels):
    with casa.Listener() as listener:
        listener.playback((soxr.resample(channels[:, 2], RATE, 22_050) * 20_000).astype(np.int16), 22_050)
        assert_only_the_talker_is_heard(listener.push(channels[:, :2]))


def test_speaking_without_a_reference(channels):
    with casa.Listener() as listener:
        listener.speaking(True)
        scenes = listener.push(channels[: 3 * RATE, :2])
        listener.speaking(False)
        later = listener.push(channels[3 * RATE :, :2])
    assert not any(scene.sources or scene.detected for scene in scenes)
    assert any(heard(scene) for scene in later)


def test_reports_over_the_bus(channels, port):
    voice = OwnVoice()
    voice.unix_origin = time.time()
    with closing(RobotFeed("127.0.0.1", port, voice)) as feed, Client(port=port) as client:
        client.send_speaking(True, stamp=voice.unix_origin)
        client.send_playback(channels[:, 2], RATE, stamp=voice.unix_origin)
        client.send_playback([np.nan], RATE)
        deadline = time.monotonic() + 20
        notices = []
        while not notices and time.monotonic() < deadline:
            time.sleep(0.01)
            feed.receive(time.time())
            notices = feed.notices(0)
    assert [(each.origin, "NaN" in each.message) for each in notices] == [("playback", True)]
    cleaned = voice.clean(0, channels[:, :2].T, np.zeros(LENGTH // BLOCK * FRAMES + 1))
    assert cleaned.own_voice[:8].all()
    assert cleaned.samples[:, 2 * RATE : CUTS_IN * RATE].std() < 0.06 / 30
    assert cleaned.own_voice[-2 * FRAMES :].mean() < 0.5


def test_the_simulated_robot_is_interrupted_and_its_session_replays(tmp_path):
    simulation = Simulation(load_scene(BUILT_IN / "interruption.toml"), default_head())
    options = Options(out=tmp_path / "session")
    setup = Setup(neck=Neck(), trust_channels=True)
    with open_session(options, setup, options.chosen_preset(), [simulation], keep_audio=True) as session:
        records = [each for arrival in simulation.arrivals(10, ticking=True) for each in session.step(arrival).records]
    scenes = [each for each in records if isinstance(each, casa.Scene)]
    assert_only_the_talker_is_heard(scenes, since=0, cuts_in=6)
    assert all(each.time > 5.9 for each in records if each.topic == "onset")
    assert list(casa.replay(tmp_path / "session")) == scenes


@pytest.mark.parametrize(
    ("available", "ears", "reference", "message"),
    [
        (2, None, 1, "needs one beside"),
        (3, None, 3, "from 0 to 2"),
        (6, (1, 2), 2, "one of the ears"),
        (6, None, 5, "--channels"),
    ],
)
def test_a_reference_that_cannot_be(available, ears, reference, message):
    with pytest.raises(CasaError, match=message):
        choose_inputs(available, ears, reference, "input")
