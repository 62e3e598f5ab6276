"""What the dashboard's server sends, without a browser."""

import asyncio
import shutil
from itertools import combinations

import aiohttp
import numpy as np
import pytest
import soundfile
from conftest import ALARM, TALKER, render, simulation

from casa.conventions import angle_between
from casa.engine.session import Step
from casa.errors import CasaError
from casa.launch.api import replay
from casa.launch.assembly.controls import Controls
from casa.launch.assembly.options import Options
from casa.launch.dashboard.frames import sound
from casa.launch.dashboard.live import LiveFeed
from casa.launch.dashboard.log import IndexedLog
from casa.launch.dashboard.server import serving
from casa.launch.dashboard.stored import StoredFeed
from casa.launch.dashboard.viewer import KEPT, Viewer
from casa.launch.outputs.event_lists import all_events
from casa.records import NeckCommand, Onset, Scene
from casa.sim.scene import MAX_SCENE_SOURCES
from casa.storage.sessions import StoredSession


@pytest.fixture(scope="module")
def analysed(recording, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysed") / "run"
    list(replay(recording, out=folder))
    return folder


@pytest.fixture
def log(analysed, tmp_path):
    """That of a copy of the session, to be changed."""
    return shutil.copytree(analysed, tmp_path / "run") / "hypotheses.jsonl"


def test_a_stored_source_sounds_from_its_own_side_wherever_playing_starts(tmp_path):
    """Of talkers: a tone is placed by its start, so it may not be found again from the middle."""
    ears = render(6, TALKER, {"sound": "male_speech", "azimuth": -50}, room={"t60": 0.3})
    soundfile.write(tmp_path / "talk.wav", ears, 16_000)
    list(replay(tmp_path / "talk.wav", out=tmp_path / "run"))
    log = tmp_path / "run" / "hypotheses.jsonl"
    log.write_text(log.read_text().replace('"id":', '"id":7'))  # ids that no fresh tracker would give
    (scene, *_), page = list(StoredFeed(StoredSession(log.parent), Options()).steps(4))[-3]
    sides = {}
    for source in (each for each in scene.sources if each.active):
        left, right = np.frombuffer(sound(page, source.id), "<f4").reshape(2, -1)
        sides[bool(source.azimuth > 0)] = bool(left.var() > right.var())
    assert sides == {True: True, False: False}


def test_a_recording_that_is_overwritten_while_it_is_viewed_is_not_drawn(two_sounds, tmp_path, capsys):
    soundfile.write(tmp_path / "in.wav", two_sounds[:8_000], 16_000)
    list(replay(tmp_path / "in.wav", out=tmp_path / "run"))
    feed = StoredFeed(StoredSession(tmp_path / "run"), Options())
    assert next(feed.steps(0))[1]
    soundfile.write(tmp_path / "in.wav", two_sounds[8_000:16_000], 16_000)
    ((records, page),) = feed.steps(0)
    assert isinstance(records[0], Scene) and page is None and "has changed" in capsys.readouterr().err


@pytest.mark.parametrize("blocks", [3, 100, 700])
def test_an_event_that_a_kill_left_open_is_listed_from_its_onset(log, blocks):
    scene = next(each for each in StoredSession(log.parent).scenes() if each.count == 2)
    times = [{"block": block, "start": block / 2, "end": (block + 1) / 2} for block in range(blocks)]
    log.write_text("".join(scene.model_copy(update=each).model_dump_json() + "\n" for each in times) + '{"topic":"sce')
    events = IndexedLog(StoredSession(log.parent)).listed["event"]
    assert [(each.onset, each.offset) for each in events] == [(0, blocks / 2)] * 2


def test_a_whole_session_lists_each_event_once(analysed):
    session = StoredSession(analysed)
    listed = IndexedLog(session).listed["event"]
    assert listed and sorted(listed, key=lambda event: event.onset) == all_events(session)


@pytest.mark.parametrize("line", ["nonsense", '{"topic":"event"}', '{"topic":"scene"}', '{"topic":"onset"}'])
def test_a_damaged_line_is_named(log, line):
    log.write_text(f"{line}\n{log.read_text()}")
    with pytest.raises(CasaError, match="the line at byte 0 is damaged"):
        IndexedLog(StoredSession(log.parent))


def test_added_sources_get_names_and_directions_of_their_own():
    controls = Controls(simulation(1, TALKER))
    for _ in range(MAX_SCENE_SOURCES - 1):
        controls.apply({"do": "add", "sound": "knock"})
    controls.apply({"do": "remove", "source": "knock 2"})
    controls.apply({"do": "add", "sound": "knock"})
    sources = controls.state()["sources"]
    assert len({each["name"] for each in sources}) == MAX_SCENE_SOURCES
    assert min(angle_between(one["azimuth"], other["azimuth"]) for one, other in combinations(sources, 2)) >= 5
    with pytest.raises(CasaError, match="at most"):
        controls.apply({"do": "add", "sound": "knock"})


async def test_a_slow_page_loses_frames_but_no_state():
    viewer = Viewer()
    viewer.set(controls="old", frames=[])
    for block in range(1_000):
        viewer.add("frames", {"block": block})
    viewer.set(controls="new")
    message, _ = viewer.take()
    assert message["set"]["controls"] == "new"
    assert [each["block"] for each in message["add"]["frames"]] == list(range(1_000 - KEPT["frames"], 1_000))


async def test_onsets_between_blocks_arrive_and_foreign_pages_and_bad_requests_are_refused(port):
    feed = LiveFeed("scene", Controls(simulation(1, TALKER)))
    address = f"http://127.0.0.1:{port}/"
    async with serving(feed, "127.0.0.1", port), aiohttp.ClientSession() as client, asyncio.timeout(30):
        assert (await client.get(address)).status == 200
        assert (await client.get(address, headers={"Host": "rebound.example"})).status == 403
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await client.ws_connect(address + "stream", origin="http://other.example")
        async with client.ws_connect(address + "stream") as channel:
            await channel.send_json({"do": "add", "sound": "scene.toml"})
            while "problem" not in (state := (await channel.receive_json())["set"]):
                pass
            assert "must be one of" in state["problem"]
            onset = Onset(time=1, decided=1.04, azimuth=30, world_azimuth=30, mirror_probability=0.5, level_db=-30)
            feed.write(Step([onset]))
            while not (added := (await channel.receive_json())["add"]):
                pass
            assert added == {"onset": [onset.model_dump()]}


def test_a_source_can_be_removed_within_a_block_in_which_the_neck_turns():
    world = simulation(1, TALKER, ALARM)
    arrivals = world.arrivals(ticking=True)
    next(arrivals)
    Controls(world).apply({"do": "remove", "source": "female_speech"})
    world.write(Step([NeckCommand(time=0, neck=30, turn=30, speed=40)]))
    truths = [truth for arrival in arrivals for truth in arrival.records]
    assert [[source.name for source in truth.sources] for truth in truths] == [["female_speech", "alarm"], ["alarm"]]
