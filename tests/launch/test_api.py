"""`import casa`, as a program uses it."""

import numpy as np
import pytest
from conftest import ROOT, simulation

import casa
from casa.conventions import BLOCK, HOP, RATE
from casa.records import RECORD_TYPES
from casa.storage.sessions import StoredSession


def test_every_kind_of_record_is_exported():
    assert [getattr(casa, kind.__name__) for kind in RECORD_TYPES.values()] == list(RECORD_TYPES.values())


def test_a_program_gets_what_the_log_holds_with_a_plug_ins_records(recording, tmp_path):
    preset = ROOT / "examples" / "loudness.toml"
    records = list(casa.replay_records(recording, preset=preset, out=tmp_path / "run", save="ratemap"))
    assert {"scene", "event", "loudness"} <= {record.topic for record in records}
    logged = StoredSession(tmp_path / "run").records()
    assert [record.model_dump() for record in records] == [record.model_dump() for record in logged]
    assert np.load(tmp_path / "run" / "arrays" / "ratemap" / "power.npy").shape == (599, 32, 2)


def test_a_lone_sources_audio_is_the_input():
    ears = np.concatenate(
        [each.block.samples.T for each in simulation(2, {"sound": "male_speech", "azimuth": 30}).arrivals()]
    )
    records = []
    with casa.Listener(on_record=records.append, audio=True) as listener:
        (source,) = listener.push(ears)[-1].sources
    last = [record for record in records if isinstance(record, casa.Audio)][-1]
    assert (last.source, last.start) == (source.id, 1.5 - HOP / RATE)
    assert np.corrcoef(last.samples.ravel(), ears[-BLOCK - HOP : -HOP].ravel())[0, 1] > 0.95


def test_a_program_that_obeys_the_neck_commands_faces_the_talker():
    world = simulation(5, {"sound": "female_speech", "azimuth": 60})

    def obey(record):
        if isinstance(record, casa.NeckCommand):
            world.robot.obey(record)

    with casa.Listener(on_record=obey, strategy="face") as listener:
        for arrival in world.arrivals():
            for hop, chunk in enumerate(arrival.block.samples.T.reshape(-1, HOP, 2), start=1):
                listener.push(chunk, yaw=arrival.block.yaw[hop])
    assert arrival.block.yaw[-1] == pytest.approx(60, abs=10)


def test_integers_of_any_type_give_the_scenes_of_floats(two_sounds):
    pcm = np.int16(two_sounds[: 2 * RATE] * 2**15)
    expected = casa.Listener().push(pcm / 2**15)
    assert expected[-1].count == 2
    for samples in (pcm, pcm.tolist(), np.int64(pcm), np.int32(pcm) << 16):
        assert casa.Listener().push(samples) == expected


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([[2**20, 0]], "give int32 or floats"),
        ([[0, 0], [0]], "rows differ in length"),
        (b"\0\0\0\0", "must be .n, 2 channels"),
        (np.zeros((2, 500)), "transpose"),
        (np.zeros((5, 2), complex), "not complex"),
        ([["0", "1"]], "floats or PCM integers"),
    ],
)
def test_samples_that_cannot_be_read_are_refused(samples, cause):
    with pytest.raises(casa.CasaError, match=cause):
        casa.Listener(preset="where").push(samples)


@pytest.mark.parametrize("option", ["head", "profile", "yaw", "preset"])
@pytest.mark.parametrize("name", ["absent", "folder"])
def test_a_file_that_is_not_there_raises_casa_error(recording, tmp_path, option, name):
    (tmp_path / "folder").mkdir()
    with pytest.raises(casa.CasaError, match=name):
        casa.replay(recording, **{option: tmp_path / name})
    with pytest.raises(casa.CasaError, match=name):
        casa.Listener(**{option: tmp_path / name})


def test_an_absent_recording_and_an_impossible_folder_raise_casa_error(recording, tmp_path):
    with pytest.raises(casa.CasaError, match="absent"):
        casa.replay(tmp_path / "absent.wav")
    with pytest.raises(casa.CasaError, match="two sounds"):
        next(casa.replay(recording, out=recording / "run"))


def test_a_callbacks_own_error_reaches_its_program_unchanged():
    def fail(record):
        raise FileNotFoundError(record.topic)

    with pytest.raises(FileNotFoundError):
        casa.Listener(preset="where", on_record=fail).push(np.zeros((BLOCK, 2)))


def test_an_unknown_keyword_names_the_valid_ones():
    with pytest.raises(TypeError, match=r"'spacing'.*mic_spacing"):
        casa.Listener(spacing=0.1)
