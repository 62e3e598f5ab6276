"""Speech for a recogniser: from Python, as files, on the bus, and through a real Whisper."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import soundfile
from conftest import ALARM, CASA, ROOT, TALKER, casa, pieces, refusal, render, require, simulation

from casa import Listener, Utterance, replay_records
from casa.bus import Client
from casa.conventions import RATE
from casa.models.evaluation.separation import sdr

MAN = {"sound": "male_speech", "azimuth": -45}


def utterances_in(chunks, **options):
    records = []
    with Listener(on_record=records.append, audio=True, strategy="still", **options) as listener:
        for chunk in chunks:
            listener.push(chunk)
    return [record for record in records if isinstance(record, Utterance)]


def span(utterance):
    return slice(round(utterance.start * RATE), round(utterance.end * RATE))


@pytest.fixture(scope="module")
def two_talkers(tmp_path_factory):
    """The recording of a woman and a man who talk at once, and each one's image [2, samples]."""
    world = simulation(7, TALKER, MAN, room={"t60": 0.25})
    blocks = [np.concatenate([arrival.block.samples[None], world.images]) for arrival in world.arrivals()]
    mixture, *images = np.concatenate(blocks, axis=-1)
    path = tmp_path_factory.mktemp("speech") / "talk.wav"
    soundfile.write(path, mixture.T, RATE, "FLOAT")
    return path, *images


def test_a_lone_talker_comes_untouched_and_whole_however_the_input_is_cut():
    ears = render(9, TALKER | {"schedule": [(1.2, 3.2), (6.1, 8)]})
    first, second = utterances_in([ears])
    assert first.start <= 1.2 and 3.2 <= first.end <= second.start <= 6.1 and second.end >= 8
    for each in (first, second):
        assert each.label == "female_speech" and abs(each.world_azimuth - 40) < 10
        np.testing.assert_array_equal(each.samples, ears[span(each), 0])
    assert [each.pcm for each in utterances_in(pieces(ears, 0))] == [first.pcm, second.pcm]


def test_each_of_two_talkers_comes_without_the_other(two_talkers):
    path, woman, man = two_talkers
    found = [each for each in replay_records(path, audio=True) if isinstance(each, Utterance)]
    mixture = soundfile.read(path)[0].T
    for azimuth, image, ear in ((40, woman, 0), (-45, man, 1)):
        (own,) = [each for each in found if abs(each.world_azimuth - azimuth) < 10]
        reference = image[ear, span(own)]
        assert own.end - own.start > 6 and sdr(own.samples, reference) > sdr(mixture[ear, span(own)], reference) + 4


def test_long_speech_is_cut_with_no_sample_lost_or_doubled(tmp_path):
    (tmp_path / "short.toml").write_text("extends = 'default'\n[sources]\nutterances = { longest = 8 }")
    ears = render(11, TALKER | {"pause": 0})[:-123]
    found = utterances_in([ears], preset=tmp_path / "short.toml")
    assert len(found) > 1 and all(each.end - each.start <= 8 for each in found)
    np.testing.assert_array_equal(np.concatenate([each.samples for each in found]), ears[:, 0])


def test_other_sounds_give_none_and_speech_without_directions_has_no_source():
    assert utterances_in([render(3, ALARM)]) == []
    one_channel_twice = render(4, TALKER)[:, [0, 0]]
    with pytest.warns(UserWarning, match="identical"):
        found = utterances_in([one_channel_twice])
    assert found and found[-1].source is None and found[-1].world_azimuth is None


def test_files_hold_the_clips_and_the_log_holds_no_voice(two_talkers, tmp_path):
    path = two_talkers[0]
    casa("replay", path, "--utterances", tmp_path / "said", "--out", tmp_path / "log")
    expected = [each for each in replay_records(path, audio=True) if isinstance(each, Utterance)]
    (index,) = (tmp_path / "said").rglob("utterances.jsonl")
    lines = [json.loads(line) for line in index.read_text().splitlines()]
    assert len(lines) == len(expected) == 2
    for line, utterance in zip(lines, expected, strict=True):
        samples, rate = soundfile.read(index.with_name(line.pop("file")))
        assert rate == RATE and line == utterance.model_dump(mode="json")
        np.testing.assert_allclose(samples, utterance.samples, atol=1e-4)
    (log,) = (tmp_path / "log").rglob("hypotheses.jsonl")
    assert '"utterance"' in log.read_text() and "pcm" not in log.read_text()


def test_a_preset_that_knows_no_speech_is_refused(recording, tmp_path):
    assert "does not know speech" in refusal("replay", recording, "--preset", "where", "--utterances", tmp_path / "a")


@pytest.mark.parametrize("publishing", ["--publish-audio", "--publish"])
def test_the_bus_carries_voices_only_if_audio_is_published(spawn, port, tmp_path, publishing):
    speech = render(3, TALKER | {"schedule": [(0, 1.5)]}).astype("<f4").tobytes()
    words = ("--rate", RATE, "--format", "FLOAT_LE", publishing, "--bus-port", port, "--utterances", tmp_path / "said")
    with Client("utterance", port=port) as client:
        listener = spawn(CASA, "listen", "-", "--json", *words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        utterance = None
        for _ in range(100):  # until the subscription stands
            listener.stdin.write(speech)
            listener.stdin.flush()
            if utterance := client.receive(timeout=1.5):
                break
    voice = round((utterance.end - utterance.start) * RATE) if publishing == "--publish-audio" else 0
    assert len(utterance.samples) == voice and utterance.stamp


def test_the_example_tells_who_said_what(two_talkers):
    require(find_spec("transformers"), "transformers")
    command = [sys.executable, ROOT / "examples" / "transcribe.py", two_talkers[0], "--model", "openai/whisper-tiny"]
    printed = subprocess.check_output(command, encoding="utf-8", timeout=600)
    said = {int(azimuth) > 0: text.lower() for azimuth, text in re.findall(r"at ([+-]\d+)°: (.*)", printed)}
    assert "window" in said[True] and "anybody" not in said[True]
    assert "anybody" in said[False] and "window" not in said[False]
