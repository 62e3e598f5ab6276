"""A run leaves nothing in the user's home folder: onnxruntime, left to itself, stores a device id and events there."""

import os
import subprocess
import sys

import pytest
import soundfile
from conftest import CASA

PROGRAM = "from casa.launch.api import replay; assert list(replay('a.wav'))"
WAYS = {
    "command with workers": [CASA, "replay", "a.wav", "b.wav", "--workers", "2"],
    "program": [sys.executable, "-c", PROGRAM],
    "training": [sys.executable, "-c", "import casa.models.publishing.export"],
}


@pytest.mark.parametrize("way", WAYS)
def test_a_run_writes_no_telemetry(way, two_sounds, tmp_path):
    for name in ("a.wav", "b.wav"):
        soundfile.write(tmp_path / name, two_sounds[:8_000], 16_000)
    home = tmp_path / "home"
    home.mkdir()
    # Not inherited: the switch itself, XDG folders outside this home, and CI, in which onnxruntime keeps quiet anyway.
    environment = {name: os.environ[name] for name in ("PATH", "NUMBA_CACHE_DIR") if name in os.environ}
    subprocess.run(WAYS[way], cwd=tmp_path, env=environment | {"HOME": str(home)}, check=True, capture_output=True)
    assert [path for path in home.rglob("*") if path.is_file()] == []
