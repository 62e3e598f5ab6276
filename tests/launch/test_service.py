"""`casa listen` as a service: killed, restarted, on a full disk, and under systemd's protocol."""

import configparser
import json
import os
import socket
import subprocess
import sys
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import CASA, ROOT, casa, refusal, require, wait_for

from casa.bus import Client
from casa.launch.api import replay
from casa.launch.cli.export import export
from casa.records import Event, Gap, Scene
from casa.storage.sessions import StoredSession

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
PIPE = subprocess.PIPE
RAW = ("-", "--rate", 16_000, "--format", "FLOAT_LE")


def folders(root):
    return sorted(root.glob("0*"))


def logged_blocks(folder):
    """The start of each block that the log accounts for. A busy machine may have skipped some, with a gap."""
    spans = [each for each in StoredSession(folder).records() if isinstance(each, Scene | Gap)]
    return [start for span in spans for start in np.arange(span.start, span.end, 0.5)]


def test_a_service_that_is_killed_twice_leaves_whole_sessions(spawn, two_sounds, tmp_path):
    sound = tmp_path / "sound.raw"
    two_sounds.tofile(sound)
    root = tmp_path / "log"
    words = ("listen", *RAW, "--json", "--record", "--out", root, "--rotate", 2, "--streams", tmp_path / "voices")
    for wanted in (2, 4):
        microphones = spawn("tail", "--bytes=+1", "--follow", sound, stdout=PIPE)
        service = spawn(CASA, *words, stdin=microphones.stdout, stdout=subprocess.DEVNULL)
        wait_for(lambda wanted=wanted: len(list(root.glob("*/.casa-files"))) >= wanted)
        service.kill()
        service.wait()
    killed = len(list(root.glob("*/.casa-files")))
    with sound.open("rb") as microphones:
        printed = [json.loads(line) for line in casa(*words, stdin=microphones).stdout.splitlines()]

    for folder in folders(root):
        starts = logged_blocks(folder)
        assert starts and starts == [index / 2 for index in range(len(starts))]
        first = round(StoredSession(folder).description.start * 16_000)
        ears, _ = soundfile.read(folder / "ears.au", dtype="float32")
        assert len(ears) >= len(starts) * 8_000
        np.testing.assert_array_equal(ears, two_sounds[first : first + len(ears)])

    # The last run lost nothing at its changes, and a folder from its middle stands on its own.
    last_run = [StoredSession(folder) for folder in folders(root)[killed:]]
    assert [len(logged_blocks(each.folder)) for each in last_run] == [4, 4, 4]
    stored = [(each.description.start + scene.start, scene.stamp) for each in last_run for scene in each.scenes()]
    assert stored == [(scene["start"], scene["stamp"]) for scene in printed]
    middle = last_run[1]
    assert [scene.stamp for scene in replay(middle.folder)] == [scene.stamp for scene in middle.scenes()]
    assert min(each.onset for each in last_run[2].records() if isinstance(each, Event)) < 0
    export(last_run[2].folder, "csv", tmp_path / "events.csv", None)
    assert "alarm" in (tmp_path / "events.csv").read_text()
    assert list(folders(tmp_path / "voices")[-1].glob("*.wav"))


def test_a_full_disk_costs_the_log_and_not_the_hearing(spawn, port, two_sounds, tmp_path):
    """The disk is a real one of 1 MB, in a mount namespace. It is full at the start, is cleared, and fills again."""
    own_mounts = ("unshare", "--map-root-user", "--mount")
    require(subprocess.run([*own_mounts, "true"]).returncode == 0, "mount namespaces")
    fill = 'mount -t tmpfs -o size=1m tmpfs "$0"; cat /dev/zero >"$0/filler" 2>/dev/null; exec "$@" >"$0/printed"'
    words = ("listen", *RAW, "--record", "--out", tmp_path / "log", "--rotate", 2, "--publish", "--bus-port", port)
    service = spawn(*own_mounts, "sh", "-c", fill, tmp_path, CASA, *words, stdin=PIPE, stderr=PIPE)
    disk = Path(f"/proc/{service.pid}/root{tmp_path}")

    blocks = cycle(np.split(two_sounds, 12))
    heard = defaultdict(list)

    def times_told_full():
        """Gives a block of audio, too."""
        service.stdin.write(next(blocks).tobytes())
        service.stdin.flush()
        for record in iter(lambda: bus.receive(timeout=0), None):
            heard[record.topic].append(record)
        return sum("No space left on device; nothing is stored" in notice.message for notice in heard["notice"])

    with Client(port=port) as bus:
        assert bus.receive(timeout=60).topic == "status"
        wait_for(times_told_full)
        (disk / "filler").unlink()
        wait_for(lambda: times_told_full() >= 2)
        full_again = heard["scene"][-1].end
        wait_for(lambda: times_told_full() and heard["status"] and heard["status"][-1].time > full_again + 4)
        assert "nothing is stored" in heard["status"][-1].faults["log"]
        assert any(scene.count for scene in heard["scene"] if scene.start > full_again)
        stored = [logged_blocks(listed.parent) for listed in disk.glob("log/*/.casa-files")]
        assert len(stored) >= 3 and all(stored)
    told = service.communicate(timeout=60)[1].decode()
    assert "No space left on device" in told and "Traceback" not in told


def test_the_systemd_unit_tells_a_quiet_house_from_a_dead_input(spawn, port, tmp_path):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy" / "casa.service")
    _, *words = unit["Service"]["ExecStart"].replace("%h", str(tmp_path)).split()
    assert words.pop() == "$CASA_OPTIONS"
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(f"\0casa-test-{port}")
    manager.settimeout(60)
    environment = os.environ | {"NOTIFY_SOCKET": f"@casa-test-{port}", "CASA_INPUT": "-"}
    options = (*RAW[1:], "--bus-port", port, "--trust-channels")
    service = spawn(CASA, *words, *options, env=environment, stdin=PIPE, stdout=subprocess.DEVNULL)
    quiet = np.random.default_rng(0).normal(0, [1e-3, 1e-4], (16_000, 2)).astype("<f4")

    def status_in_a_quiet_house():
        service.stdin.write(quiet.tobytes())
        service.stdin.flush()
        status = bus.receive(timeout=60)
        has_true_levels = (status.left_db, status.right_db) == pytest.approx((-60, -80), abs=0.3)
        return has_true_levels and not status.faults and status

    with manager, Client("status", port=port) as bus:
        assert manager.recv(1_000).startswith(b"READY=1\nWATCHDOG=1\nSTATUS=")
        alive = wait_for(status_in_a_quiet_house)
        deaf = wait_for(lambda: (status := bus.receive(timeout=60)).left_db is None and status)
        assert "audio" in deaf.faults and deaf.stamp > alive.stamp
        wait_for(lambda: deaf.faults["audio"].encode() in manager.recv(1_000))
    service.terminate()
    assert service.wait(60) == 0
    (folder,) = folders(tmp_path / ".local" / "state" / "casa")
    assert logged_blocks(folder) and not (folder / "ears.au").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [(("--rotate", 60), "--rotate needs --out"), (("--out", "log", "--keep", 3), "--keep needs --rotate")],
)
def test_an_option_without_its_partner_is_refused(words, message, tmp_path):
    assert message in refusal("listen", *RAW, *words, cwd=tmp_path, input="")
    assert not any(tmp_path.iterdir())
