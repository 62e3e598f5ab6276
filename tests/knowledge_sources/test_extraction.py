import io
import re
from contextlib import redirect_stderr
from unittest import mock

import numpy as np
import pytest
import soundfile
import soxr
from conftest import ALARM, CASA, TALKER, casa, refusal, simulation

from casa.bus import Client
from casa.conventions import BLOCK, decibels
from casa.launch.cli import commands
from casa.models.evaluation.separation import interaural, sdr
from casa.sim.synthesis import synthesise


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The mixture's file, the mixture, and the talker's and the alarm's images."""
    world = simulation(5, TALKER, ALARM, room={"t60": 0.3})
    blocks = [np.concatenate([arrival.block.samples[None], world.images]) for arrival in world.arrivals()]
    mixture, talker, alarm = np.concatenate(blocks, axis=-1)
    path = tmp_path_factory.mktemp("extract") / "mixture.wav"
    soundfile.write(path, mixture.T, 16_000, "FLOAT")
    return path, mixture, talker, alarm


def extract(path, out, *words):
    """The command's sound and its messages. It runs in this process, which has started up already."""
    with redirect_stderr(io.StringIO()) as messages, mock.patch("signal.signal"):
        commands.casa.main(list(map(str, ["extract", path, "--out", out, *words])), standalone_mode=False)
    samples, rate = soundfile.read(out)
    assert rate == 16_000
    return samples.T, re.sub("casa: compiling.*\n", "", messages.getvalue())


@pytest.mark.parametrize("words", [("--label", "Female speech"), ("--azimuth", 45), ("--label", "alarm", "--remove")])
def test_the_talker_comes_out_with_both_ears_cues(scene, tmp_path, words):
    path, _, talker, _ = scene
    extracted, message = extract(path, tmp_path / "out.wav", *words)
    assert sdr(extracted, talker) > 8 and not message
    (itd, ild), (true_itd, true_ild) = interaural(extracted), interaural(talker)
    assert abs(itd - true_itd) < 65 and abs(ild - true_ild) < 2  # one sample, and what the far ear loses to the alarm


@pytest.mark.parametrize("length", [100, 7_750, 7_900, 16_000, 16_001])
def test_the_output_is_as_long_as_the_input_and_adds_up_with_the_rest(scene, tmp_path, length):
    soundfile.write(tmp_path / "in.wav", scene[1].T[:length], 16_000, "FLOAT")
    kept, _ = extract(tmp_path / "in.wav", tmp_path / "kept.wav", "--azimuth", 40)
    rest, _ = extract(tmp_path / "in.wav", tmp_path / "rest.wav", "--azimuth", 40, "--remove")
    np.testing.assert_allclose(kept + rest, scene[1][:, :length], atol=1e-6)
    if length >= 16_000:  # silence would add up too
        assert sdr(kept, scene[2][:, :length]) > 5


def test_several_names_are_summed_and_an_absent_one_is_told(scene, tmp_path):
    path, _, talker, alarm = scene
    extracted, message = extract(path, tmp_path / "out.wav", "--label", "alarm, female_speech,dog")
    assert sdr(extracted, talker + alarm) > 8 and message.endswith("found no dog\n")


def test_all_writes_each_class_found_from_any_rate(scene, tmp_path):
    _, mixture, talker, alarm = scene
    soundfile.write(tmp_path / "in.flac", soxr.resample(mixture.T, 16_000, 44_100), 44_100)
    casa("extract", tmp_path / "in.flac", "--all", "--out", tmp_path / "all")
    found = {path.stem: soundfile.read(path)[0].T for path in (tmp_path / "all").iterdir()}
    assert sorted(found) == ["alarm", "female_speech"]
    assert sdr(found["alarm"], alarm) > 8 and sdr(found["female_speech"], talker) > 8


@pytest.mark.parametrize("words", [("--label", "dog"), ("--azimuth", 0)])
def test_an_absent_sound_is_near_silence_and_said_to_be(scene, tmp_path, words):
    extracted, message = extract(scene[0], tmp_path / "out.wav", *words)
    assert decibels(np.mean(extracted**2) / np.mean(scene[1] ** 2)) < -20 and "found no" in message


def test_refusals_leave_every_file_as_it_was(scene, tmp_path):
    assert "valid: alarm, baby" in refusal("extract", scene[0], "--label", "unicorn", "--out", tmp_path / "out.wav")
    assert "never overwritten" in refusal("extract", scene[0], "--label", "dog", "--out", scene[0])
    assert not list(tmp_path.iterdir()) and soundfile.info(scene[0]).frames == 80_000


def test_a_live_session_publishes_what_it_extracts(spawn, port):
    with Client("audio", port=port) as client:
        spawn(CASA, "sim", "conversation", "--json", "--extract", "female_speech", "--publish", "--bus-port", port)
        records = [client.receive(timeout=60) for _ in range(3)]
    assert {record.label for record in records} == {"female_speech"}
    assert -40 < decibels(np.mean([record.samples**2 for record in records])) < -20


def test_a_files_first_half_second_is_not_lost(scene, tmp_path):
    path, _, _, alarm = scene
    extracted, _ = extract(path, tmp_path / "out.wav", "--label", "alarm")
    assert sdr(extracted[:, :BLOCK], alarm[:, :BLOCK]) > 10


def test_a_tag_is_extracted_like_a_class(tmp_path):
    soundfile.write(tmp_path / "beeps.wav", synthesise("smoke_alarm", np.random.default_rng(0)), 16_000, "FLOAT")
    world = simulation(4, TALKER, {"sound": str(tmp_path / "beeps.wav"), "azimuth": -50, "schedule": [(1.2, 4)]})
    mixture, _, beeps = np.concatenate(
        [np.concatenate([arrival.block.samples[None], world.images]) for arrival in world.arrivals()], axis=-1
    )
    soundfile.write(tmp_path / "in.wav", mixture.T, 16_000, "FLOAT")
    extracted, message = extract(tmp_path / "in.wav", tmp_path / "out.wav", "--label", "smoke_detector")
    assert sdr(extracted, beeps) > 6 and not message


@pytest.mark.parametrize("preset", ["live_extraction", "plain_extraction"])
def test_a_recording_can_be_treated_as_if_it_were_live(scene, tmp_path, preset):
    path, mixture, talker, _ = scene
    rest, _ = extract(path, tmp_path / "out.wav", "--label", "female_speech", "--remove", "--preset", preset)
    assert sdr(mixture - rest, talker) > 8


def test_channels_without_directions_are_refused(scene, tmp_path):
    soundfile.write(tmp_path / "in.wav", scene[1].T[:, [0, 0]], 16_000, "FLOAT")
    done = casa("extract", tmp_path / "in.wav", "--label", "alarm", "--out", tmp_path / "out.wav", ok=False)
    assert "without directions" in done.stderr and not (tmp_path / "out.wav").exists()
