"""The dashboard in a real browser."""

import math
import re
import shutil
import signal
import subprocess
import time
from itertools import combinations

import numpy as np
import pytest
import soundfile
from axe_playwright_python.sync_playwright import Axe
from conftest import ALARM, CASA, TALKER, render, require, wait_for
from playwright.sync_api import expect, sync_playwright

from casa.conventions import RATE, angle_between, decibels
from casa.heads import default_head
from casa.knowledge import Neck, Setup
from casa.launch.api import replay
from casa.records import Alert, Event, Gap, Notice, Onset, Scene, Source
from casa.storage.sessions import SessionWriter, StoredSession, describe, json_lines

HOSTILE = "<script>window.hit=1</script>"
SCENE = f"[noise]\nlevel_db = -65\n[[sources]]\nsound = 'female_speech'\nname = '{HOSTILE}'\nazimuth = 40\n"
LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
EAVESDROP = """
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...words) {
  const power = (samples) => samples.reduce((sum, each) => sum + each * each, 0) / samples.length;
  played.push([0, 1].map((ear) => power(this.buffer.getChannelData(ear))));
  start.apply(this, words);
};"""
"""Notes the power at each ear of every block that the page gives to the loudspeakers."""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab. No script may fail, and the page may break none of its security rules."""
    context = browser.new_context()
    context.add_init_script(EAVESDROP)
    errors = []
    context.on("weberror", lambda failure: errors.append(failure.error.stack))
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def open_tab(address, size=LAPTOP):
        page = context.new_page()
        page.set_viewport_size(size)
        page.goto(address)
        return page

    yield open_tab
    context.close()
    assert not [error for error in errors if "WebSocket" not in error]


@pytest.fixture
def serve(spawn, tmp_path, port):
    """Starts a command, always on the same port. Its process gets the dashboard's `address`."""
    (tmp_path / "scene.toml").write_text(SCENE)

    def start(*words, **more):
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        process = spawn(CASA, *words, "--web-port", port, cwd=tmp_path, **streams, **more)
        process.address = next(line.split()[-1].decode() for line in process.stderr if b"dashboard at" in line)
        return process

    return start


def read_all(page, selector, expression):
    """Finds the elements and reads each in one turn of the page, so that no redraw can replace them in between."""
    return page.evaluate(f"selector => [...document.querySelectorAll(selector)].map(each => {expression})", selector)


def boxes(page, selector):
    return read_all(page, selector, "each.getBoundingClientRect().toJSON()")


def hears(page, *azimuths):
    heard = sorted(read_all(page, "#estimates .active", "+each.dataset.azimuth"))
    return len(heard) == len(azimuths) and all(angle_between(*pair) < 10 for pair in zip(heard, azimuths, strict=True))


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def on_the_circle(page, azimuth):
    x, y = centre(page.locator("#head circle"))
    return x - 130 * math.sin(math.radians(azimuth)), y - 130 * math.cos(math.radians(azimuth))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def click_overview(page, lane, share):
    track = page.locator(f'#overview [data-key="{lane}"] svg')
    track.click(position={"x": share * track.bounding_box()["width"], "y": 5})


def heard_until_it_stops(page):
    """[blocks, ears] dB."""
    wait_for(lambda: page.evaluate("played.length"))
    expect(page.locator("#play")).to_have_text("Play")
    return decibels(np.array(page.evaluate("played.splice(0)")))


def check_accessibility(page):
    """By axe-core at both widths. On the phone nothing may be cut, and all that can be pressed fits a finger."""
    for size in (LAPTOP, PHONE):
        page.set_viewport_size(size)
        findings = Axe().run(page).response["violations"]
        assert not [each for each in findings if each["impact"] in ("serious", "critical")]
    shown = [box for box in boxes(page, "button, select, input, [role=slider]") if box["width"]]
    assert min(min(box["width"], box["height"]) for box in shown) >= 44
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert not any(read_all(page, "main span", "each.scrollWidth > each.clientWidth"))
    page.set_viewport_size(LAPTOP)


def test_a_source_is_moved_by_mouse_touch_and_keyboard(serve, visit):
    page = visit(serve("sim", "scene.toml", "--web", "--strategy", "still").address)
    wait_for(lambda: hears(page, 40))
    expect(page.locator("#placed span")).to_have_text(HOSTILE)
    assert page.evaluate("window.hit") is None and page.locator("body script").count() == 0

    ring = page.get_by_role("slider")
    page.mouse.move(*centre(ring))
    page.mouse.down()
    page.mouse.move(*on_the_circle(page, -50), steps=5)
    page.mouse.up()
    expect(ring).to_have_attribute("aria-valuenow", "-50")
    ring.evaluate(
        "ring => new MutationObserver(() => window.moved = true).observe(ring, {attributeFilter: ['transform']})"
    )
    wait_for(lambda: hears(page, -50))
    assert not page.evaluate("window.moved")

    ring.focus()
    for key in ("PageUp", "ArrowLeft", "ArrowLeft", "ArrowRight"):
        page.keyboard.press(key)
    expect(ring).to_have_attribute("aria-valuenow", "-15")

    page = visit(page.url, PHONE)
    ring = page.get_by_role("slider")
    screen = page.context.new_cdp_session(page)
    screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def touch(kind, *points):
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y} for x, y in points]})

    wait_for(lambda: hears(page, -15))
    ring.hover()  # waits until the page is drawn and stands still
    touch("touchStart", centre(ring))
    for azimuth in (0, 20, 40, 60, 60):  # the last again, in case an alert has moved the page
        touch("touchMove", on_the_circle(page, azimuth))
    touch("touchEnd")
    expect(ring).to_have_attribute("aria-valuenow", "60")
    wait_for(lambda: hears(page, 60))


def test_sources_are_added_and_removed(serve, visit):
    page = visit(serve("sim", "scene.toml", "--web").address)
    page.select_option("#sound", "alarm")
    page.click("#add")
    expect(page.locator("#alerts")).to_contain_text("alarm")
    page.get_by_role("button", name=re.compile("Listen to source .*alarm")).first.click()
    wait_for(lambda: page.evaluate("played.length"))
    page.select_option("#sound", "engine")
    for _ in range(3):
        page.click("#add")
    expect(page.locator("#placed span")).to_have_text([HOSTILE, "alarm", "engine", "engine 2", "engine 3"])
    expect(page.locator("#troubles")).to_contain_text("More than 4 sources")
    for name in ("engine 2", "engine", "engine 3"):
        button(page, f"Remove {name}").click()
    expect(page.locator("#placed span")).to_have_text([HOSTILE, "alarm"])
    expect(page.get_by_role("slider")).to_have_count(2)
    expect(page.locator("#placed")).to_be_focused()
    check_accessibility(page)


def test_the_controls_show_what_the_server_has(serve, visit):
    server = serve("sim", "scene.toml", "--web")
    first = visit(server.address)
    second = visit(server.address)

    def expect_controls(muted, strategy):
        for page in (first, second):
            expect(page.locator("#status")).to_have_text("live")
            expect(button(page, f"Mute {HOSTILE}")).to_have_attribute("aria-pressed", muted)
            expect(page.locator("#strategy")).to_have_value(strategy)

    def expect_cut_off(status):
        expect(first.locator("#status")).to_contain_text(status)
        expect(button(first, f"Mute {HOSTILE}")).to_be_disabled()
        expect(first.get_by_role("slider")).to_be_disabled()

    wait_for(lambda: first.locator("#estimates .active").count())
    button(first, f"Mute {HOSTILE}").click()
    first.select_option("#strategy", "face")
    expect_controls("true", "face")
    first.reload()
    expect_controls("true", "face")
    wait_for(lambda: hears(first))

    server.send_signal(signal.SIGSTOP)
    expect_cut_off("stalled")
    server.kill()
    expect_cut_off("lost")
    server = serve("sim", "scene.toml", "--web")
    expect_controls("false", "mld")
    server.send_signal(signal.SIGINT)
    expect_cut_off("ended")
    assert server.wait(30) == 0


def test_a_sound_is_found_in_the_overview_and_heard_alone(serve, visit, tmp_path):
    recording = tmp_path / "in.wav"
    soundfile.write(recording, render(40, TALKER, ALARM | {"schedule": [[4.1, 6]]}), RATE)
    list(replay(recording, out=tmp_path / "run"))
    page = visit(serve("view", "run").address + "#t=38")
    expect(page.locator("#clock")).to_have_text("0:38.0 / 0:40")
    expect(page.locator("#cost")).to_be_hidden()

    lane = page.locator('#overview [data-key^="alarm"]').first.get_attribute("data-key")
    click_overview(page, lane, 5 / 40)
    expect(page.locator("#clock")).to_contain_text("0:04.0")
    expect(page).to_have_url(re.compile("#t=4$"))
    expect(page.locator('#journal [aria-current="true"]')).to_contain_text("alarm")
    page.locator("#chosen").get_by_role("button", name="Play").click()
    levels = heard_until_it_stops(page)
    left, right = levels[:4].T
    assert len(levels) <= 6 and (right > -40).all() and (right > left + 3).all()  # the talker is on the left
    check_accessibility(page)

    recording.rename(tmp_path / "moved.wav")
    page.locator("#seek").fill("20")
    expect(page.locator("#troubles")).to_contain_text("in.wav is gone")
    expect(page.locator("#clock")).to_contain_text("0:10.0")
    (tmp_path / "moved.wav").rename(recording)
    page.locator("#seek").fill("21")
    expect(page.locator("#evidence")).to_have_attribute("d", re.compile("M"))
    expect(page.locator("#troubles")).not_to_contain_text("is gone")


def test_a_replay_stays_as_the_viewer_and_shows_classes_without_directions(serve, visit, tmp_path):
    ear = render(3, ALARM)[:, 1]
    soundfile.write(tmp_path / "mono.wav", np.stack([ear, ear], axis=1), RATE)
    server = serve("replay", "mono.wav", "--web")
    page = visit(server.address + "#t=2.5")
    expect(page.locator("#clock")).to_have_text("0:02.5 / 0:03")
    expect(page.locator("#sources")).to_contain_text(re.compile("alarm.*no direction"))
    expect(page.locator("#timeline")).to_contain_text("alarm")
    expect(page.locator("#troubles")).to_contain_text("identical")

    page.click("#ears")
    page.click("#play")
    on_screen = decibels(np.mean(ear[-RATE // 2 :] ** 2))
    assert heard_until_it_stops(page) == pytest.approx(np.full((1, 2), on_screen), abs=0.1)
    server.send_signal(signal.SIGINT)
    assert server.wait(30) == 0


def test_a_gap_of_a_listening_session_is_shown_and_played_through(serve, visit, two_sounds, tmp_path):
    words = "listen", "-", "--rate", RATE, "--format", "FLOAT_LE", "--web", "--out", "run", "--record"
    server = serve(*words, stdin=subprocess.PIPE)
    page = visit(server.address)
    expect(page.locator("#status")).to_have_text("no audio is coming in")
    started = time.monotonic()
    for tenth in [*range(15), *range(30, 50)]:  # a recorder that loses 1.5 s
        time.sleep(max(0, started + tenth / 10 - time.monotonic()))
        server.stdin.write(two_sounds[tenth * RATE // 10 :][: RATE // 10].astype("<f4").tobytes())
        server.stdin.flush()
    server.stdin.close()
    expect(page.locator("#status")).to_contain_text("ended")
    expect(page.locator("#troubles")).to_contain_text("Gap of")
    server.wait(30)

    session = StoredSession(tmp_path / "run")
    gap = next(record for record in session.records() if isinstance(record, Gap))
    serve("view", "run")
    expect(page.locator("#status")).to_have_text("stored")
    click_overview(page, "gaps", (gap.start + 0.2) / list(session.scenes())[-1].end)
    expect(page.locator("#clock")).to_contain_text(f"0:{gap.start:04.1f}")
    expect(page.locator("#troubles")).to_contain_text(gap.reason)
    expect(page.locator("#silence")).to_have_text("Nothing was analysed at this time.")
    page.click("#play")
    expect(page.locator("#sources li").first).to_be_visible()
    expect(page.locator("#troubles")).not_to_contain_text("Gap of")


def write_crowded_session(folder):
    """An hour and a bit, nearly all of it a gap. Then a smoke alarm of 14 s, a cat beside it, and seven knocks."""
    begin = 3_600
    sounds = [
        Event(label="alarm", tag="smoke_detector", onset=begin, offset=begin + 14, **placed(1, 60)),
        Event(label=None, tag="cat", onset=begin + 10, offset=begin + 14, **placed(41, 64)),
        *(Event(label="knock", onset=begin + n, offset=begin + n + 0.5, **placed(n, -8 * n)) for n in range(14, 21)),
    ]
    records = [
        Gap(start=0, end=begin, reason="the device was unplugged"),
        Notice(time=begin, kind="fault", origin="mine", message=HOSTILE),
        Alert(time=begin + 1, **sounds[0].model_dump(exclude={"topic"})),
        Onset(time=begin + 13.2, decided=begin + 13.24, azimuth=-30, level_db=-30, **placed(None, -30)),
    ]
    for block in range(2 * begin, 2 * begin + 44):
        start = block / 2
        sources = [source_of(sound, start) for sound in sounds if sound.onset <= start < sound.offset + 1]
        fields = {"input": "flat", "stamp": None, "head_yaw": 0, "classes": {}, "detected": [], "missing": ["mine"]}
        count = sum(source.active for source in sources)
        records.append(Scene(block=block, start=start, end=start + 0.5, count=count, sources=sources, **fields))
    description = describe(Setup("flat", neck=Neck(limit=70)), preset={"events": {}}, models={})
    SessionWriter(folder, description, default_head(), keep_audio=False).close()
    (folder / "hypotheses.jsonl").write_bytes(json_lines(records + sounds))


def placed(source, azimuth):
    return {"source": source, "world_azimuth": azimuth, "mirror_probability": 0, "score": 0.9}


def source_of(event, time):
    return Source(
        **event.model_dump(include={"label", "tag", "world_azimuth", "mirror_probability"}),
        id=event.source,
        azimuth=event.world_azimuth,
        active=time < event.offset,
        confidence=1,
        level_db=-30,
        scores={"alarm": 0.9, "knock": 0.9},
        elevation=35 if event.label == "alarm" else None,
    )


def test_a_crowded_log_hides_nothing(serve, visit, tmp_path):
    write_crowded_session(tmp_path / "run")
    page = visit(serve("view", "run").address + "#t=3613")
    expect(page.locator("#clock")).to_have_text("1:00:13.0 / 1:00:22")
    expect(page.locator("#overview button")).to_have_text(
        ["gaps", "notices", "alerts", "alarm (smoke detector)", "cat", "knock"]
    )
    expect(page.locator("#alerts")).to_have_text("alarm (smoke detector) at 1:00:00, +60°")
    expect(page.locator("#troubles")).to_contain_text(f"mine failed: {HOSTILE}")
    expect(page.locator("#sources li").first).to_contain_text("35° above or below")
    expect(page.locator("#onsets path")).to_have_count(1)
    expect(page.locator("#legend")).to_contain_text("±70°")
    paints = read_all(page, ".badge", "getComputedStyle(each).backgroundColor")
    assert len(set(paints)) == 2
    names = boxes(page, "#labels .name")
    assert len(names) == 2 and not any(overlap(*pair) for pair in combinations(names, 2))

    page.evaluate("import('/static/transport.js').then((transport) => transport.listenTo(1))")
    page.locator("#seek").fill(str(2 * 3_621))
    expect(page.locator("#troubles")).to_contain_text("source 1, which is not there now")
    knocks = [f"#{number} knock" for number in range(14, 21)]
    expect(page.locator("#timeline span")).to_contain_text(["#1 alarm (smoke detector)", *knocks, "#41 cat", "onsets"])
    check_accessibility(page)

    page.fill("#filter", "Smoke_detector")
    expect(page.locator("#journal .topic")).to_have_text(["event", "alert"])
    page.select_option("#kind", "alert")
    expect(page.locator("#journal .topic")).to_have_text(["alert"])
    page.locator("#journal .line").click()
    expect(page.locator("#clock")).to_contain_text("1:00:00.0")

    page.mouse.move(*centre(page.locator("#seek")))
    page.mouse.down()
    expect(page.locator("#clock")).to_contain_text(re.compile(r"^30:\d\d"))
    page.mouse.up()
    expect(page.locator("#troubles")).to_contain_text("Gap of 1:00:00: the device was unplugged")


def overlap(one, other):
    sides = ("x", "width"), ("y", "height")
    return all(one[at] < other[at] + other[size] and other[at] < one[at] + one[size] for at, size in sides)
