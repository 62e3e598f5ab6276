"""Alerts and tags from the shipped models, end to end, on sounds that the tests make."""

import numpy as np
import pytest
import soundfile
from conftest import TALKER, render

import casa
from casa.conventions import RATE

TIME = np.arange(6 * RATE) / RATE
THREE_PULSES = (TIME % 1 < 0.5) & (TIME % 4 < 3)


def heard(ears, **options):
    records = []
    with casa.Listener(on_record=records.append, **options) as listener:
        listener.push(ears)
    return records


def only(kind, records):
    return [record for record in records if isinstance(record, kind)]


def played(tmp_path, sound, start, *others):
    soundfile.write(tmp_path / "sound.wav", sound / np.abs(sound).max() / 2, RATE)
    source = {"sound": str(tmp_path / "sound.wav"), "azimuth": -40, "pause": 0, "schedule": [[start, 6]]}
    return render(6, source, *others, room={"t60": 0.3})


@pytest.mark.parametrize(
    ("gate", "start", "others"),
    [(THREE_PULSES, 1.0, []), (THREE_PULSES, 1.3, [TALKER]), (1, 1.0, []), (1, 1.2, [TALKER])],
)
def test_a_smoke_alarm_gives_an_alert_soon(tmp_path, gate, start, others):
    records = heard(played(tmp_path, np.sin(2 * np.pi * 3_150 * TIME) * gate, start, *others))
    alerts = [each for each in only(casa.Alert, records) if each.label != "female_speech"]
    assert {(each.label, each.tag) for each in alerts} == {("alarm", "smoke_detector")}
    assert alerts[0].time <= start + 2


def test_mains_hum_has_a_tag_and_no_label(tmp_path):
    hum = sum(np.sin(2 * np.pi * 50 * number * TIME) / number for number in range(1, 40))
    records = heard(played(tmp_path, hum, 1), alert="mains_hum")
    assert [(each.label, each.tag) for each in only(casa.Alert, records)] == [(None, "mains_hum")]


def test_noise_that_stops_dead_has_no_class():
    ears = render(3, noise={"level_db": -30})[:40_500]
    assert not any(scene.detected for scene in only(casa.Scene, heard(ears)))


@pytest.mark.parametrize("preset", ["default", "where"])
@pytest.mark.parametrize("voice", ["female_speech", "male_speech"])
def test_a_tagger_names_a_talker_with_or_without_the_detectors(shared, preset, voice):
    ears = render(4, TALKER | {"sound": voice}, room={"t60": 0.3})
    (alert,) = only(casa.Alert, heard(ears, preset=preset, tagger=shared / "peers" / "yamnet.tflite"))
    assert (alert.label, alert.tag, alert.world_azimuth) == (voice, "speech", pytest.approx(40, abs=8))


@pytest.mark.parametrize("content", [b"", b"not a model", b"PK\x05\x06" + bytes(18)])
def test_a_file_that_is_no_tagger_is_refused(tmp_path, content):
    (tmp_path / "model.tflite").write_bytes(content)
    with pytest.raises(casa.CasaError, match="not YAMNet's"):
        casa.Listener(tagger=tmp_path / "model.tflite")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alert": "smoke_detecter"}, "did you mean smoke_detector"),
        ({"sensitivity": "unicorn=0.9"}, "unknown name 'unicorn'"),
        ({"alert": "cat", "preset": "where"}, "names no sounds"),
    ],
)
def test_a_name_that_could_never_be_heard_is_refused(options, message):
    with pytest.raises(casa.CasaError, match=message):
        casa.Listener(**options)
