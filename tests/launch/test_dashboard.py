"""The dashboard in a real browser."""

import math
import shutil
import subprocess

import aiohttp
import numpy as np
import pytest
import soundfile
from conftest import CASA, casa, require, wait_for
from playwright.sync_api import expect, sync_playwright

from casa.conventions import angle_between
from casa.launch.api import replay
from casa.launch.assembly.options import Options
from casa.launch.dashboard.frames import sound
from casa.launch.dashboard.stored import StoredFeed
from casa.storage.sessions import StoredSession

HOSTILE = "<script>window.hit=1</script>"
SCENE = f"[noise]\nlevel_db = -65\n[[sources]]\nsound = 'female_speech'\nname = '{HOSTILE}'\nazimuth = 40\n"
PATIENT = {"timeout": 30_000}


@pytest.fixture
def serve(spawn, tmp_path):
    (tmp_path / "scene.toml").write_text(SCENE)

    def start(*words):
        process = spawn(
            CASA, *words, "--web-port", 0, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        return next(line.split()[-1] for line in process.stderr if "dashboard at" in line)

    return start


@pytest.fixture
def page():
    require(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        yield page
        assert not errors


def hears(page, *azimuths):
    heard = sorted(page.eval_on_selector_all("#estimates .active", "all => all.map(each => +each.dataset.azimuth)"))
    return len(heard) == len(azimuths) and all(angle_between(*pair) < 10 for pair in zip(heard, azimuths, strict=True))


def test_the_estimate_follows_a_dragged_source(serve, page):
    page.goto(serve("sim", "scene.toml", "--web", "--strategy", "still"))
    wait_for(lambda: hears(page, 40))
    expect(page.locator("#mutes")).to_have_text(HOSTILE)
    assert page.evaluate("window.hit") is None and page.locator("body script").count() == 0

    ring, head = page.locator(".true circle").bounding_box(), page.locator("#head circle").bounding_box()
    page.mouse.move(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    page.mouse.down()
    angle, centre = math.radians(-50), (head["x"] + head["width"] / 2, head["y"] + head["height"] / 2)
    page.mouse.move(centre[0] - 180 * math.sin(angle), centre[1] - 180 * math.cos(angle), steps=5)
    page.mouse.up()
    wait_for(lambda: hears(page, -50))

    page.click("#ears")
    page.select_option("#strategy", "face")
    expect(page.locator("#clock")).to_contain_text("head -", **PATIENT)
    page.locator("#mutes input").uncheck()
    wait_for(lambda: hears(page))
    page.select_option("#sound", "alarm")
    page.click("#add")
    expect(page.locator("#sources")).to_contain_text("alarm", **PATIENT)


def test_a_stored_session_seeks_and_plays(serve, page, tmp_path):
    casa("sim", "conversation", "--fast", "--out", tmp_path / "run")
    page.goto(serve("view", "run"))
    expect(page.locator("#clock")).to_contain_text("0.5 s", **PATIENT)
    page.locator("#seek").fill("27")
    expect(page.locator("#clock")).to_contain_text("14.0 s", **PATIENT)
    assert hears(page, -130, 35) and page.locator("#evidence").get_attribute("d")
    page.click("#play")
    expect(page.locator("#clock")).to_contain_text("15.5 s", **PATIENT)


def test_a_stored_source_sounds_from_its_own_side_wherever_playing_starts(recording, tmp_path):
    list(replay(recording, out=tmp_path / "run"))
    log = tmp_path / "run" / "hypotheses.jsonl"
    log.write_text(log.read_text().replace('"id":', '"id":7'))  # ids that no fresh tracker would give
    (scene,), page = list(StoredFeed(StoredSession(tmp_path / "run"), Options()).steps(4))[-3]
    sides = {}
    for source in scene.sources:
        left, right = np.frombuffer(sound(page, source.id), "<f4").reshape(2, -1)
        sides[bool(source.azimuth > 0)] = bool(left.var() > right.var())
    assert sides == {True: True, False: False}


def test_an_overwritten_recording_is_not_drawn(two_sounds, tmp_path, capsys):
    soundfile.write(tmp_path / "in.wav", two_sounds[:8_000], 16_000)
    list(replay(tmp_path / "in.wav", out=tmp_path / "run"))
    soundfile.write(tmp_path / "in.wav", two_sounds[8_000:16_000], 16_000)
    ((records, page),) = StoredFeed(StoredSession(tmp_path / "run"), Options()).steps(0)
    assert len(records) == 1 and page is None and "has changed" in capsys.readouterr().err


async def test_foreign_pages_and_bad_requests_are_refused(serve):
    address = serve("sim", "scene.toml", "--web")
    async with aiohttp.ClientSession() as client:
        assert (await client.get(address)).status == 200
        assert (await client.get(address, headers={"Host": "rebound.example"})).status == 403
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await client.ws_connect(address + "stream", origin="http://other.example")
        async with client.ws_connect(address + "stream") as channel:
            await channel.send_json({"do": "add", "sound": "scene.toml", "azimuth": 0})
            while (reply := await channel.receive_json(timeout=30))["type"] != "error":
                pass
            assert "must be one of" in reply["message"]
