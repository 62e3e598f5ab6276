"""`casa sim` and `casa replay`, their presets and their folders, as a user calls them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
from conftest import CASA, ROOT, casa, refusal, wait_for

from casa.engine.session import Step
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.launch.api import replay
from casa.launch.assembly.preset import load_preset
from casa.models import SHIPPED
from casa.records import Event, Gap, Notice, Scene
from casa.storage.sessions import SessionWriter, StoredSession, describe


def scenes(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sim") / "run"
    saved = ("--save", "ratemap,masks,evidence,images", "--streams", folder.with_name("streams"))
    return folder, casa("sim", "conversation", "--fast", "--duration", 10, "--out", folder, *saved)


def test_a_simulation_ends_with_its_events(session):
    rows = [line.split() for line in session[1].stdout.splitlines() if "speech" in line]
    assert {row[0]: float(row[5].rstrip("°")) for row in rows} == pytest.approx(
        {"female_speech": 35, "male_speech": -130}, abs=8
    )


def test_replaying_a_session_reproduces_its_log(session, tmp_path):
    casa("replay", session[0], "--out", tmp_path / "again")
    log = (session[0] / "hypotheses.jsonl").read_text()
    assert '"topic":"neck"' in log and '"topic":"event"' in log
    assert (tmp_path / "again" / "hypotheses.jsonl").read_text() == log


def test_the_log_reads_back_as_it_was_written(session):
    lines = [record.model_dump_json() for record in StoredSession(session[0]).records()]
    assert lines == (session[0] / "hypotheses.jsonl").read_text().splitlines()


def test_saved_arrays_open_with_numpy(session):
    def load(name):
        return np.load(session[0] / "arrays" / f"{name}.npy")

    assert load("evidence/mass").shape == (20, 72) and load("ratemap/power").shape == (999, 32, 2)
    assert load("masks/masks").shape == (len(load("masks/ids")), 2, 32, 64) and load("masks/block")[-1] == 19
    images = np.concatenate(load("images/samples").reshape(20, 3, 2, -1).sum(axis=1), axis=1)
    assert np.std(soundfile.read(session[0] / "ears.au")[0] - images.T) == pytest.approx(1e-3, rel=0.2)


def test_streams_are_named_by_class_and_start(session):
    files = sorted(session[0].with_name("streams").iterdir())
    assert [path.name for path in files] == ["001_female_speech_0.0s.wav", "002_male_speech_5.0s.wav"]
    stream, ears = soundfile.read(files[0])[0], soundfile.read(session[0] / "ears.au")[0]
    assert np.corrcoef(stream[:60_000].ravel(), ears[:60_000].ravel())[0, 1] > 0.95


def test_a_folder_is_never_overwritten(session, recording):
    assert "never overwritten" in refusal("replay", recording, "--out", session[0])


def test_json_is_one_scene_a_block_with_a_padded_last_one(two_sounds, tmp_path):
    soundfile.write(tmp_path / "odd.flac", two_sounds[:17_000], 16_000)
    first, *others = scenes(casa("replay", tmp_path / "odd.flac", "--json"))
    assert [scene["end"] for scene in others] == [1, 1.5]
    assert list(first) == [
        "topic",
        "version",
        "input",
        "block",
        "start",
        "end",
        "stamp",
        "head_yaw",
        "count",
        "sources",
        "classes",
        "detected",
        "missing",
    ]


def test_yaw_moves_the_world_azimuth(recording, tmp_path):
    (tmp_path / "yaw.csv").write_text("time,yaw\n0,170\n")
    for still, turned in zip(replay(recording), replay(recording, yaw=tmp_path / "yaw.csv"), strict=True):
        for first, second in zip(still.sources, turned.sources, strict=True):
            assert (second.azimuth, (second.world_azimuth - first.azimuth) % 360) == pytest.approx(
                (first.azimuth, 170), abs=0.11
            )


def test_one_bad_file_in_a_folder_fails_alone(two_sounds, tmp_path):
    for name in ("a/take.wav", "b/take.WAV"):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        soundfile.write(tmp_path / "in" / name, two_sounds[:8_000], 16_000)
    (tmp_path / "in" / "a" / "bad.wav").write_text("not audio")
    done = casa("replay", tmp_path / "in", "--json", "--out", tmp_path / "out", ok=False)
    assert len(scenes(done)) == 2 and "bad.wav" in done.stderr
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["take", "take-2"]


@pytest.mark.parametrize(
    ("mixing", "word"), [([[1, 1], [0, 0]], "identical"), ([[1, 0], [0, 0]], "right channel is silent")]
)
def test_unusable_channels_give_classes_but_no_directions(two_sounds, tmp_path, mixing, word):
    soundfile.write(tmp_path / "in.wav", two_sounds @ mixing, 16_000)
    done = casa("replay", tmp_path / "in.wav", "--json")
    assert done.stderr.count(word) == 1 and "female_speech" in scenes(done)[-1]["detected"]
    assert all(not scene["sources"] and "localizer" in scene["missing"] for scene in scenes(done))
    assert not any(scene.missing for scene in replay(tmp_path / "in.wav", trust_channels=True))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["replay", "absent.wav"], "absent.wav: no such file"),
        (["replay", "empty.wav"], "it is empty"),
        (["replay", "mono.wav"], "one channel"),
        (["replay", "mono.wav", "--channels", "left"], "--channels takes"),
        (["sim", "kitchen"], "one of conversation, emergency"),
        (["sim", "--head", "empty.wav"], "not a readable SOFA file"),
        (["sim", "--strategy", "spin"], "'mld', 'random', 'still' or 'face'"),
        (["sim", "--fast", "--out", "run", "--save", "ratmap"], "valid: spectra"),
        (["sim", "--fast", "--attend", "unicorn"], "unicorn"),
        (["sim", "--duration", "soon"], "--duration"),
        (["sim", "--duration", "nan"], "nan is not a number"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, words, cause):
    (tmp_path / "empty.wav").touch()
    soundfile.write(tmp_path / "mono.wav", np.ones(100), 16_000)
    assert cause in refusal(*words, cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trakcer = {}", r"mine.toml: sources.trakcer: no knowledge source 'trakcer'; valid: .*tracker"),
        ("tracker = { hol = 3 }", r"sources.tracker: unknown key 'hol'; valid keys: hold"),
        ("tracker = { hold = -1 }", r"sources.tracker: hold: .* greater than or equal to 0"),
        ("localizer = { model = 'masks.onnx' }", "its kind should be localizer, not masks"),
        ("localizer = { model = 'cut.onnx' }", "cut.onnx: not a readable ONNX model"),
    ],
)
def test_a_mistake_in_a_preset_is_named(tmp_path, line, message):
    (tmp_path / "cut.onnx").write_bytes((SHIPPED / "localizer.onnx").read_bytes()[:9_000])
    (tmp_path / "mine.toml").write_text(f"extends = 'default'\n[sources]\n{line}")
    with pytest.raises(CasaError, match=message):
        load_preset(tmp_path / "mine.toml").build(Setup())


def test_a_third_partys_records_reach_the_log_but_a_session_cannot_run_its_code(recording, tmp_path):
    casa("replay", recording, "--preset", ROOT / "examples" / "loudness.toml", "--out", tmp_path / "run")
    levels = [record.level_db for record in StoredSession(tmp_path / "run").records() if record.topic == "loudness"]
    assert len(levels) == 6 and -35 < np.mean(levels) < -20
    assert "would run the code" in refusal("replay", tmp_path / "run")


def test_a_closed_pipe_ends_quietly(spawn):
    process = spawn(
        CASA, "sim", "--fast", "--json", "--duration", 9_000, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    assert json.loads(process.stdout.readline())["block"] == 0
    process.stdout.close()
    assert process.stderr.read() == b""


def test_a_full_disk_is_one_line(tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    assert "ears.au: File too large" in refusal("sim", "--fast", "--json", "--out", tmp_path / "run", preexec_fn=limit)
    assert len(list(replay(tmp_path / "run"))) == len(list(StoredSession(tmp_path / "run").scenes())) == 4


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_session_that_is_killed_opens_and_replays(spawn, tmp_path, ending):
    process = spawn(CASA, "sim", "conversation", "--json", "--out", tmp_path / "run", stdout=subprocess.PIPE)
    shown = [Scene.model_validate_json(process.stdout.readline()) for _ in range(5)]
    getattr(process, ending)()
    wait_for(lambda: process.poll() is not None)
    logged = list(StoredSession(tmp_path / "run").records())
    assert [record for record in logged if isinstance(record, Scene)][:5] == shown
    assert [scene.count for scene in replay(tmp_path / "run")][:5] == [scene.count for scene in shown]
    assert ending == "kill" or (process.returncode, logged[-1].topic) == (0, "event")
    casa("export", tmp_path / "run", "--out", tmp_path / "events.csv")
    label, onset, *_ = (tmp_path / "events.csv").read_text().splitlines()[1].split(",")
    assert label == "female_speech" and float(onset) < 0.15


def test_a_starved_session_sheds_skips_logs_and_recovers(spawn, tmp_path):
    process = spawn(CASA, "sim", "party", "--json", "--out", tmp_path / "run", stdout=subprocess.PIPE)
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    time.sleep(4)
    process.send_signal(signal.SIGCONT)
    shown = (Scene.model_validate_json(line) for line in process.stdout)
    shed = next(scene for scene in shown if scene.missing)
    recovered = next(scene for scene in shown if not scene.missing)
    records = list(StoredSession(tmp_path / "run").records())
    assert "stream_detector" in shed.missing and shed.classes and recovered.sources[0].scores
    assert sum(record.topic == "gap" for record in records) >= 3
    assert [record.message[:6] for record in records if record.topic == "notice"][:2] == ["behind", "caught"]


@pytest.mark.parametrize("user_cache", [True, False])
def test_a_read_only_install_compiles_once_or_says_how_it_could(tmp_path, user_cache):
    """Permissions do not stop root, so a file stands where each cache folder would go."""
    shutil.copytree(ROOT / "casa", tmp_path / "casa", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "casa" / "audio" / "__pycache__").touch()
    if not user_cache:
        (tmp_path / "cache").touch()
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path / "cache")}
    command = [sys.executable, "-c", "import numpy, casa.audio.stft as stft; stft.Stft().process(numpy.ones(999))"]
    first, second = (
        subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stderr
        for _ in range(2)
    )
    assert "compiling" in first and (second == "" if user_cache else "set NUMBA_CACHE_DIR" in second)


@pytest.mark.parametrize("seed", range(3))
def test_any_records_read_back_from_the_log(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def text():
        return "".join(rng.choice(list('a\n\r"\\,\u2028é🐕\t'), 8))

    def number():
        return float(rng.normal() * 10.0 ** rng.integers(-9, 9))

    makers = [
        lambda: Gap(start=number(), end=number(), reason=text()),
        lambda: Notice(time=number(), kind="fault", origin=text(), message=text()),
        lambda: Event(label=text(), onset=number(), offset=number(), source=None, world_azimuth=number(), score=1),
    ]
    steps = [[makers[kind]() for kind in rng.integers(3, size=rng.integers(4))] for _ in range(30)]
    writer = SessionWriter(tmp_path, describe(Setup(input=text()), preset={}, models={}), Setup().head, False)
    for records in steps:
        writer.write(Step(records))
    writer.close()
    assert list(StoredSession(tmp_path).records()) == [record for records in steps for record in records]
