"""What users stored with version 0.1 (commit 6c49725) still opens.

That commit's own code made everything in the archive, from synthesised sounds:

- `profile.toml`: a noise profile that falls from -60 dB by 0.5 dB a band.
- `simulated/`: 2 s of `casa sim` with that profile, in which the head turns to an alarm at +50°.
- `replayed/`: `casa replay` of `alarm.flac`, the first second of it.
- `trained/`: a detector of three classes, from the exporter. Its weights repeat, so that it compresses well.
- `added/`: the same after `add-class`. In both, `logits.npy` is what it gave for the mixture of `alarm.flac`.
"""

import json
import os
import tarfile

import numpy as np
import pytest
from conftest import ROOT

from casa.conventions import angle_between, decibels
from casa.launch.api import replay
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.cli.export import export
from casa.launch.dashboard.frames import frame
from casa.launch.dashboard.stored import StoredFeed
from casa.storage.noise_profile import read_profile
from casa.storage.sessions import StoredSession


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "made_by_0.1.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    description = tmp_path / "replayed" / "session.json"
    description.write_text(
        json.dumps(json.loads(description.read_text()) | {"recording": str(tmp_path / "alarm.flac")})
    )
    return tmp_path


def test_a_profile(stored):
    assert decibels(read_profile(stored / "profile.toml")) == pytest.approx(-60 - np.arange(64) / 2, abs=0.01)


@pytest.mark.parametrize(("name", "blocks"), [("simulated", 4), ("replayed", 2)])
def test_a_session_is_read_replayed_and_viewed(stored, name, blocks):
    session = StoredSession(stored / name)
    logged, again = list(session.scenes()), list(replay(stored / name))
    assert len(logged) == blocks and [each.head_yaw for each in again] == [each.head_yaw for each in logged]
    (source,) = again[-1].sources
    assert angle_between(source.world_azimuth, 50) < 10 and "alarm" in again[-1].detected
    drawn = [frame(*step) for step in StoredFeed(session, Options()).steps(0)]
    assert len(drawn) == blocks and drawn[-1]["ratemap"]["ids"] == [0, 1]


def test_a_session_exports_its_own_events(stored):
    export(stored / "simulated", "csv", stored / "events.csv", None)
    assert (stored / "events.csv").read_text().splitlines()[1:] == ["alarm,0.0,2.0,50.0,1,0.981,,"]


def test_a_recording_that_is_newer_than_its_session_is_doubted(stored, capsys):
    os.utime(stored / "replayed" / "session.json", (0, 0))
    Recording(stored / "replayed", Options())
    assert "may not be the same" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "added"), [("trained", []), ("added", ["ringing"])])
def test_a_detector_gives_what_it_gave(stored, name, added):
    options = {"preset": stored / name / "preset.toml", "out": stored / "run", "save": ["mixture_scores"]}
    *_, scene = replay(stored / "alarm.flac", **options)
    assert list(scene.classes) == list(scene.sources[0].scores) == ["alarm", "engine", "knock", *added]
    logits = np.load(stored / "run" / "arrays" / "mixture_scores" / "logits.npy")
    assert logits == pytest.approx(np.load(stored / name / "logits.npy"), abs=0.1)
