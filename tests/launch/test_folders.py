"""Batches and sessions in users' folders: nothing of theirs is lost, and moving things does no harm."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import soundfile

from casa.audio.files import AudioFile
from casa.errors import CasaError
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.assembly.running import Outputs
from casa.launch.batch.finished import FinishedJobs
from casa.launch.cli.replay import replay
from casa.storage.sessions import StoredSession


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)


@pytest.fixture
def record(two_sounds):
    """Writes recordings of one second, no two alike."""
    starts = iter(range(0, 80_000, 1_000))

    def write(*names):
        for path in map(Path, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                soundfile.write(file, two_sounds[next(starts) :][:16_000], 16_000, format="WAV")

    return write


@pytest.fixture
def run(capsys):
    """`casa replay --json`; gives the inputs that were printed, and standard error."""

    def call(*paths, **options):
        capsys.readouterr()
        replay(list(map(Path, paths)), Options(**options), Outputs(json=True), 1, None)
        printed = capsys.readouterr()
        return list(dict.fromkeys(json.loads(line)["input"] for line in printed.out.splitlines())), printed.err

    return call


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".finished" not in path.parts)
    return {path.relative_to(folder): (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def inputs_by_name(out):
    return {path.name: StoredSession(path).description.input for path in Path(out).glob("[!.]*")}


@pytest.fixture
def cut_short(record, run, monkeypatch):
    """A batch in which b.wav failed halfway, and can now be read."""
    record("in/a.wav", "in/b.wav")
    whole_chunks = AudioFile.chunks

    def chunks(audio, start=0):
        yield from whole_chunks(audio, start)
        if audio.path.name == "b.wav":
            raise CasaError("damaged")

    options = {"out": "out", "streams": "voices", "save": ("evidence",)}
    with monkeypatch.context() as patch, pytest.raises(CasaError, match="1 of 2"):
        patch.setattr(AudioFile, "chunks", chunks)
        run("in", **options)
    return options


def test_a_rerun_replaces_what_a_failed_job_left(cut_short, run):
    finished = contents("out/a")
    assert run("in", **cut_short)[0] == ["in/a.wav", "in/b.wav"]
    assert contents("out/a") == finished and contents("out/b").keys() == finished.keys()


@pytest.mark.parametrize("name", ["out/b/notes.txt", "out/b/yaw.csv", "out/b/session.json", "voices/b/001_mine.wav"])
def test_a_rerun_spares_what_a_user_put_beside_a_failed_job(cut_short, run, name):
    Path(name).write_text("mine")
    before = contents(".")
    with pytest.raises(CasaError, match="1 of 2"):
        run("in", **cut_short)
    assert contents(".") == before


def test_a_batch_spares_the_unfinished_streams_of_another(cut_short, run):
    before = contents("voices")
    with pytest.raises(CasaError, match="2 of 2"):
        run("in", out="elsewhere", streams="voices")
    assert contents("voices") == before


def test_a_rerun_spares_a_session_in_the_place_of_an_input_that_failed(record, run):
    record("in/a.wav", "other.wav")
    Path("in/b.wav").write_text("not audio")
    with pytest.raises(CasaError, match="1 of 2"):
        run("in", out="out")
    run("other.wav", out="out/b")
    record("in/b.wav")
    before = contents("out")
    with pytest.raises(CasaError, match="1 of 2"):
        run("in", out="out")
    assert contents("out") == before


def test_links_that_lead_nowhere_fail_alone(record, run):
    record("in/a.wav")
    Path("in/circle.wav").symlink_to("circle.wav")
    Path("in/gone.wav").symlink_to("absent")
    with pytest.raises(CasaError, match="2 of 3"):
        run("in", out="out")
    assert inputs_by_name("out") == {"a": "in/a.wav"}


def test_two_batches_cannot_share_a_folder(record, run):
    record("in/a.wav", "in/b.wav")
    with closing(FinishedJobs(Path("out"), "replay")), pytest.raises(CasaError, match="another `casa replay`"):
        run("in", out="out")
    assert len(run("in", out="out")[0]) == 2


def test_a_new_input_shifts_no_name(record, run):
    record("in/tue/a.wav", "in/wed/a.wav")
    run("in", out="out")
    record("in/mon/a.wav")
    run("in", out="out")
    assert inputs_by_name("out") == {"a": "in/tue/a.wav", "a-2": "in/wed/a.wav", "a-3": "in/mon/a.wav"}


def test_a_batch_without_a_register_keeps_its_sessions_and_their_names(record, run):
    """Such a folder is what version 0.1 left."""
    record("in/tue/a.wav", "in/wed/a.wav", "in/mon/a.wav")
    run("in/tue/a.wav", out="out/a")
    run("in/wed/a.wav", out="out/a-2")
    Path("out/.finished/replay").mkdir(parents=True)
    before = contents("out")
    with pytest.raises(CasaError, match="2 of 3"):
        run("in", out="out")
    assert before.items() < contents("out").items() and inputs_by_name("out")["a-3"] == "in/mon/a.wav"


def test_moving_and_respelling_a_batch_redoes_nothing(record, run):
    record("home/in/tue/a.wav", "home/in/wed/a.wav")
    run("home/in", out="home/out")
    first = contents("home/out")
    Path("home").rename("away")
    assert run("away/../away/in", out="away/out")[0] == ["away/../away/in/tue/a.wav", "away/../away/in/wed/a.wav"]
    Path("away/out").rename("results")
    shutil.copytree("away/in", "copy", copy_function=shutil.copy)
    assert run("copy/wed", "copy/tue", out="results")[0] == ["copy/wed/a.wav", "copy/tue/a.wav"]
    assert contents("results") == first


def test_an_overwritten_input_is_not_passed_off_as_finished(record, run):
    record("in/a.wav", "in/b.wav")
    run("in", out="out")
    record("in/b.wav")
    with pytest.raises(CasaError, match="1 of 2"):
        run("in", out="out")


def test_outputs_inside_the_input_folder_are_no_inputs_and_skipped_files_are_named(record, run):
    record("in/a.wav", "in/b.wav")
    Path("in/notes.txt").touch()
    run("in/a.wav", out="in/single", streams="in/single voices")
    for out in ("in/out", "in/out", "in/second"):
        inputs, messages = run("in", out=out, streams=f"{out} voices")
        assert inputs == ["in/a.wav", "in/b.wav"] and inputs_by_name(out).keys() == {"a", "b"}
    assert "notes.txt" in messages and "single voices" in messages


def test_a_session_finds_its_recording_after_a_move_and_refuses_another(record, run):
    record("home/in/a.wav")
    run("home/in/a.wav", out="home/out/run")
    Path("home").rename("away")
    record("home/in/a.wav")
    assert Recording(Path("away/out/run"), Options()).audio.path == Path("away/in/a.wav").resolve()
    record("away/in/a.wav")
    with pytest.raises(CasaError, match=r"a\.wav has changed"):
        run("away/out/run")
    for folder in ("home/in", "away/in"):
        shutil.rmtree(folder)
    with pytest.raises(CasaError, match=r"a\.wav is gone"):
        run("away/out/run")


def test_latin_1_names(record, run, capsys):
    name = os.fsdecode(b"caf\xe9")
    record(f"{name}/{name}.wav", f"{name}/b.wav")
    shown = r"caf\xe9/caf\xe9.wav"
    for _ in range(2):
        assert run(name, out=f"{name} out", streams=f"{name} voices")[0] == [r"caf\xe9/b.wav", shown]
    assert run(f"{name} out/{name}")[0] == run(f"{name}/{name}.wav")[0] == [shown]
    assert list(Path(f"{name} voices", name).glob("001_*.wav"))
    replay([Path(name)], Options(), Outputs(), 1, None)
    assert shown in capsys.readouterr().out
