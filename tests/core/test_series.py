"""Series of folders: what goes into which, what is deleted, and what a failure costs."""

import errno
import shutil

import numpy as np
import pytest

from casa.engine.health import Faults
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.heads import default_head
from casa.hypotheses import Block
from casa.knowledge import Setup
from casa.records import Event, Gap, Notice, Onset, Scene
from casa.storage.live import OneFolder, RotatingFolders, Rotation
from casa.storage.series import Series
from casa.storage.sessions import SessionWriter, StoredSession, describe


def open_log(folder, files, start):
    return [SessionWriter(folder, describe(Setup(), preset={}, models={}, start=start), default_head(), False, files)]


def scene(index, missing=()):
    times = {"block": index, "start": index / 2, "end": index / 2 + 0.5, "stamp": None}
    return Scene(input="", head_yaw=0, count=0, sources=[], classes={}, detected=[], missing=list(missing), **times)


def step(index, *records):
    block = Block(index, np.zeros((2, 8_000), np.float32), np.zeros(33), 0.0, stamp=86_400 + index / 2)
    return Step([scene(index), *records], block)


def onset(time):
    return Onset(time=time, decided=time + 0.03, azimuth=0, world_azimuth=0, mirror_probability=0.5, level_db=-30)


def run(root, steps, keep=None):
    sink = RotatingFolders(root, Rotation(1.0, keep), open_log)
    for each in steps:
        sink.write(each)
    sink.close()
    return sorted(root.glob("0*"))


def numbers(folders):
    return [int(folder.name[:6]) for folder in folders]


def test_each_folder_counts_from_its_own_first_block(tmp_path):
    bark = Event(label="dog", onset=0.75, offset=1.5, source=1, world_azimuth=0, score=1)
    gap = Gap(start=2, end=10, reason="unplugged")
    steps = [step(0), step(1), Step([onset(1.25)]), step(2), step(3, bark), Step([gap]), step(20), step(21)]
    folders = run(tmp_path, [*steps, Step([onset(11.125)])])
    assert [folder.name for folder in folders] == [
        "000001_1970-01-02T00-00-00Z",
        "000002_1970-01-02T00-00-01Z",
        "000003_1970-01-02T00-00-10Z",
    ]
    assert [StoredSession(folder).description.start for folder in folders] == [0, 1, 10]
    assert [list(StoredSession(folder).records()) for folder in folders] == [
        [scene(0), scene(1)],
        [
            onset(0.25),
            scene(0),
            scene(1),
            bark.model_copy(update={"onset": -0.25, "offset": 0.5}),
            Gap(start=1, end=9, reason="unplugged"),
        ],
        [scene(0), scene(1), onset(1.125)],
    ]


def test_nothing_is_deleted_unless_keep_asks(tmp_path):
    run(tmp_path, map(step, range(6)))
    assert numbers(run(tmp_path, map(step, range(4)))) == [1, 2, 3, 4, 5]
    assert numbers(run(tmp_path, [step(0)], keep=2)) == [5, 6]


def test_keep_deletes_only_what_casa_wrote_there(tmp_path):
    root = tmp_path / "log"
    noted, plain, linked, with_subfolder, _ = run(root, map(step, range(10)))
    (noted / "notes.txt").write_text("mine")
    (with_subfolder / "mine").mkdir()
    shutil.copytree(plain, root / "000007_2020-01-01T00-00-00Z")
    (root / "000008_2020-01-01T00-00-00Z").mkdir()
    linked.rename(tmp_path / "archive")
    linked.symlink_to(tmp_path / "archive")
    (root / "readme.txt").write_text("mine")
    assert numbers(run(root, [step(0)], keep=1)) == [1, 3, 4, 7, 8, 9]
    assert (root / "readme.txt").exists() and list(StoredSession(noted).scenes()) == [scene(0), scene(1)]
    assert (tmp_path / "archive" / "session.json").exists()


def test_a_folder_that_a_kill_left_without_a_block_is_removed(tmp_path):
    series = Series(tmp_path, keep=None)
    files = series.new_folder(0)
    files.create(files.folder / "session.json").close()
    series.close()
    assert numbers(run(tmp_path, [step(0)])) == [2]


def test_two_services_cannot_share_a_folder(tmp_path):
    first = RotatingFolders(tmp_path, Rotation(1.0), open_log)
    with pytest.raises(CasaError, match="another casa is writing there"):
        RotatingFolders(tmp_path, Rotation(1.0), open_log)
    first.close()


def test_a_series_goes_on_after_its_folder_was_deleted(tmp_path):
    def steps():
        yield step(0)
        shutil.rmtree(tmp_path / "log")
        yield from map(step, range(1, 4))

    (folder,) = run(tmp_path / "log", steps())
    assert StoredSession(folder).description.start == 1


def test_a_single_folder_that_fails_is_told_at_once_and_raised_at_the_end():
    class Full(Sink):
        def write(self, step):
            raise OSError(errno.ENOSPC, "No space left on device", "log")

    sink = OneFolder([Full()])
    sink.write(step(0))
    sink.write(step(1))
    assert sink.trouble == "log: No space left on device; nothing more is stored there"
    with pytest.raises(CasaError, match="No space left"):
        sink.close()


def test_a_fault_lasts_while_scenes_miss_its_stage():
    faults = Faults()
    muted = Notice(time=0, kind="input", origin="channel_check", message="muted")
    clipped = Notice(time=0, kind="input", origin="audio", message="clips")
    faults.hear([muted, clipped, scene(0, ["channel_check"])])
    assert faults.take() == {"channel_check": "muted", "audio": "clips"}
    faults.hear([scene(1, ["channel_check"])])
    assert faults.take() == {"channel_check": "muted"}
    faults.hear([scene(2)])
    assert faults.take() == {}
