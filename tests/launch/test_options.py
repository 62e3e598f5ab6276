"""The command line's declarations, and how options are spelled there and in Python."""

import shlex
import subprocess
import sys
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner

import casa
from casa.errors import CasaError, needing_extra
from casa.launch.assembly.keywords import Keywords, read_options
from casa.launch.assembly.options import Options, Sensitivity
from casa.launch.assembly.preset import Preset
from casa.launch.cli import commands

EARS = "--head --mic-spacing"
LISTENER = f"{EARS} --preset --profile"
LIVE = "--play --duration --strategy --attend --extract"
OUTPUTS = "--out --streams --save --json --web --publish --publish-audio --host --web-port --bus-port"
DEVICE = "--channels --rate --format --input-channels"
RELEASED_OPTIONS = {
    "sim": f"--fast --seed {LISTENER} {LIVE} {OUTPUTS}",
    "listen": f"--record --neck-limit --trust-channels {DEVICE} {LISTENER} {LIVE} {OUTPUTS}",
    "devices": "",
    "calibrate": f"--out --seconds {DEVICE} {EARS}",
    "replay": f"--channels --trust-channels --yaw --workers --scheduler {LISTENER} {OUTPUTS}",
    "extract": f"--out --label --azimuth --all --remove --channels --trust-channels --yaw {LISTENER}",
    "view": "--preset --host --web-port",
    "export": "--out --format --class-map",
    "train": "--out --steps --teacher --sounds --spatial",
    "add-class": "--out --detector",
    "evaluate": "--split --repeats --json --out --sounds --spatial --preset --workers --scheduler",
}


@pytest.mark.parametrize("command", RELEASED_OPTIONS)
def test_help_shows_every_option_of_the_first_release(command):
    result = CliRunner().invoke(commands.casa, [command, "--help"])
    listed = {line.split()[0] for line in result.output.splitlines() if line.startswith("  --")}
    assert result.exit_code == 0 and listed >= set(RELEASED_OPTIONS[command].split())


def test_the_version_is_the_installed_one():
    assert CliRunner().invoke(commands.casa, ["--version"]).output == f"casa {version('binaural-casa')}\n"


def test_the_import_and_the_help_load_no_heavy_library():
    program = "import sys, casa, casa.launch.cli.main; print(*{'numpy', 'pydantic', 'rich', 'zmq'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_every_option_is_a_keyword():
    assert [field.name for field in fields(Options)] == list(Keywords.__annotations__)


@pytest.mark.parametrize(
    ("name", "spellings", "value"),
    [
        ("save", ["ratemap,masks", "Ratemap masks", ["ratemap", "masks"]], ("ratemap", "masks")),
        ("channels", ["2,3", "2 3", [2, 3], (2, 3)], (2, 3)),
        ("mic_spacing", ["0.15", 0.15], 0.15),
        ("attend", ["Female speech, dog", ("female_speech", "dog", "dog")], ("female_speech", "dog")),
        ("sensitivity", [0, "0"], Sensitivity(0)),
        (
            "sensitivity",
            ["Alarm=0.8, speech=.3", {"alarm": 0.8, "speech": 0.3}],
            Sensitivity(None, {"alarm": 0.8, "speech": 0.3}),
        ),
        ("sensitivity", ["0.4,alarm=1", "alarm=1,0.4"], Sensitivity(0.4, {"alarm": 1})),
    ],
)
def test_spellings_of_one_value_agree(name, spellings, value):
    assert [getattr(read_options({name: each}), name) for each in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        *[("sensitivity", each) for each in (1.5, -0.1, "nan", "high", "0,1", "alarm", "alarm=", {"alarm": 2})],
        *[("channels", each) for each in (1, "0", "0,1,2", (0, -1), (0.5, 1))],
        ("mic_spacing", "15cm"),
    ],
)
def test_a_bad_value_names_its_option(name, given):
    with pytest.raises(CasaError, match=f"--{name.replace('_', '-')} takes"):
        read_options({name: given})


def test_options_reach_the_lines_of_the_preset(monkeypatch):
    calls = []
    monkeypatch.setattr("casa.launch.cli.sim.simulate", lambda scene, options, *_: calls.append(options))
    words = "sim --alert glass --alert cat,cough --sensitivity 0.4,alarm=0.8 --tagger y.tflite --attend speech,dog"
    CliRunner().invoke(commands.casa, words, catch_exceptions=False)
    lines = calls[0].chosen_preset().lines
    assert lines["alerts"]["names"] == ["glass", "cat", "cough"]
    assert (lines["naming"]["sensitivity"], lines["naming"]["sensitivities"]) == (0.4, {"alarm": 0.8})
    assert (lines["tagger"]["enabled"], lines["tagger"]["file"]) == (True, str(Path("y.tflite").absolute()))
    assert (lines["head_control"]["strategy"], lines["head_control"]["attend"]) == ("face", ["speech", "dog"])


def test_the_advice_on_a_missing_extra_names_its_packages_and_this_python():
    with pytest.raises(CasaError) as refusal, needing_extra("training", "train"):
        raise ModuleNotFoundError(name="torch")
    words = shlex.split(str(refusal.value).split("`")[1])
    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    assert {word.split(">=")[0] for word in words[4:]} >= {"onnx", "torch"} and "matplotlib" not in str(words)


def test_a_whole_preset_of_the_first_release_still_names_sounds(recording, tmp_path):
    """Such a preset extends nothing, and a stored session holds one too."""
    stages = ["channel_check", "spectra", "own_noise", "cues", "source_count", "tracker", "scene", "events"]
    models = {"localizer": "localizer", "learned_masks": "masks", "mixture_detector": "detector"}
    models["stream_detector"] = "detector"
    lines = [f"{name} = {{}}" for name in stages]
    lines += [f"{name}.model = '{model}.onnx'" for name, model in models.items()]
    (tmp_path / "old.toml").write_text("\n".join(["[sources]", *lines]))
    records = list(casa.replay_records(recording, preset=tmp_path / "old.toml"))
    assert {each.label for each in records if each.topic == "event"} >= {"alarm", "female_speech"}
    assert "alarm" in {each.label for each in records if each.topic == "alert"}
    stored = Preset("a session", {name: {} for name in stages})
    assert list(Options().chosen_preset(stored).lines) == [*stages, "naming", "alerts"]
