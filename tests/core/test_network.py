"""Stream addresses, against servers on loopback: a real RTSP server, and a small web server."""

import io
import json
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice

import av
import numpy as np
import pytest
import soundfile
from conftest import CASA, ROOT, TALKER, refusal, render, require, wait_for

from casa.audio.chunks import Chunk, Loss
from casa.audio.live import live_arrivals
from casa.audio.network import NetworkStream, public_name
from casa.errors import CasaError
from casa.records import Gap, Scene, Status
from casa.storage.sessions import StoredSession

pytestmark = pytest.mark.filterwarnings("ignore::av.UnusedOptionWarning")  # pytest drops the module's own filter
MEDIAMTX = ROOT / ".tools" / "bin" / "mediamtx"
PASSWORD = "hunter2"
KEY = "k3y"
PACKET = 320
NOISE = np.random.default_rng(0).integers(-9_000, 9_000, (32_000, 2)).astype(np.int16)


def camera(address, samples, is_on, stop):
    """Publish the samples in real time, round and round, whenever the server is there."""
    while not stop.wait(0.1):
        options = {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(address, "w", format="rtsp", container_options=options) as server:
            track = server.add_stream("pcm_s16be", rate=16_000, layout="stereo")
            began = time.monotonic()
            for position in count(0, PACKET):
                if stop.wait(began + position / 16_000 - time.monotonic()):
                    return
                piece = samples[position % len(samples) :][:PACKET]
                frame = av.AudioFrame.from_ndarray(piece.reshape(1, -1), "s16", "stereo")
                frame.sample_rate = 16_000
                frame.pts = position
                server.mux(track.encode(frame))
                is_on.set()


def test_a_server_that_dies_and_returns_gives_a_gap(spawn, port, tmp_path):
    require(MEDIAMTX.exists(), "an RTSP server: run `make test-tools`")
    user = {"user": "ear7", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
    settings = {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "authInternalUsers": [user]}
    settings |= {"paths": {KEY: {}}, **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)}
    (tmp_path / "server.yml").write_text(json.dumps(settings))
    address = f"rtsp://ear7:{PASSWORD}@127.0.0.1:{port}/{KEY}"
    is_on = threading.Event()
    stop = threading.Event()
    talker = (render(4, TALKER) * 32_767).astype(np.int16, order="C")
    publishing = threading.Thread(target=camera, args=[address, talker, is_on, stop], daemon=True)
    run = tmp_path / "run"

    def logged(kind, since):
        return [each for each in StoredSession(run).records() if isinstance(each, kind) and each.stamp > since]

    def has_heard_her(since):
        sources = [source for scene in logged(Scene, since) for source in scene.sources]
        return any(
            source.active and min(abs(source.azimuth - 40), abs(source.azimuth - 140)) < 10 for source in sources
        )

    try:
        server = spawn(MEDIAMTX, tmp_path / "server.yml")
        publishing.start()
        assert is_on.wait(60)
        with pytest.raises(CasaError, match="401"):
            NetworkStream(address.replace(PASSWORD, "wrong"), None, stop)
        listener = spawn(CASA, "listen", address, "--out", run, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        wait_for(lambda: any(log.stat().st_size for log in run.glob("hypotheses.jsonl")))
        wait_for(lambda: has_heard_her(0))
        server.kill()
        server.wait()
        died = time.time()
        wait_for(lambda: any(status.left_db is None for status in logged(Status, died)))
        returned = time.time()
        spawn(MEDIAMTX, tmp_path / "server.yml")
        wait_for(lambda: has_heard_her(returned))
        listener.terminate()
        told = listener.communicate(timeout=60)[0].decode()
    finally:
        stop.set()
    publishing.join(60)

    session = StoredSession(run)
    gap = next(each for each in session.records() if isinstance(each, Gap) and each.reason == "the stream stopped")
    assert gap.end - gap.start > returned - died - 1
    origins = [scene.stamp - scene.start for scene in session.scenes()]
    assert abs(origins[-1] - origins[0]) < 1  # the clock has outlived the gap
    assert "Warning" not in told and "Traceback" not in told
    assert listener.returncode == 0 and f"rtsp://127.0.0.1:{port}, at" in told and "connecting again" in told
    everything = told + "".join(path.read_text() for path in run.iterdir())
    assert PASSWORD not in everything and KEY not in everything and "ear7" not in everything


def wav(samples, rate=16_000):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format="WAV")
    return file.getvalue()


@pytest.fixture
def serve():
    """Starts a web server that gives these bodies in turn and then 404, and returns its address."""
    servers = []

    def start(*bodies, sized=False):
        answers = iter(bodies)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = next(answers, None)
                self.send_response(404 if body is None else 200)
                if sized:
                    self.send_header("Content-Length", str(len(body or b"")))
                self.end_headers()
                self.wfile.write(body or b"")

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01], daemon=True).start()
        return f"http://robot:{PASSWORD}@127.0.0.1:{servers[-1].server_port}/live?key={KEY}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_file_on_a_web_server_is_heard_once(serve):
    with closing(NetworkStream(serve(wav(NOISE), sized=True), (1, 0), threading.Event())) as stream:
        samples = np.concatenate([each.samples for each in stream.chunks() if isinstance(each, Chunk)])
    np.testing.assert_array_equal(samples, NOISE[:, ::-1] / 32_768)


def test_a_stream_that_stays_away_says_why_without_its_secrets(serve):
    with closing(NetworkStream(serve(wav(NOISE)), None, threading.Event())) as stream:
        stopped, missing = islice((each.reason for each in stream.chunks() if isinstance(each, Loss)), 2)
    assert stopped == "the stream stopped; connecting again"
    assert "404" in missing and PASSWORD not in missing and KEY not in missing


def test_a_stream_may_return_at_another_rate(serve):
    tone = np.sin(2 * np.pi * 1_000 / 48_000 * np.arange(96_000))[:, None] * [0.3, 0.2]
    with closing(NetworkStream(serve(wav(NOISE), wav(tone, 48_000)), None, threading.Event())) as stream:
        blocks = (arrival.block for arrival in live_arrivals(stream.chunks()) if arrival.block)
        *_, last = islice(blocks, 7)
    assert np.abs(np.fft.rfft(last.samples[0])).argmax() == 500  # in steps of 2 Hz


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (None, "cannot be read: .*404"),
        (b"<html>Please log in</html>", "cannot be read"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nsound.wav\n#EXT-X-ENDLIST\n", "cannot be read"),
        (wav(NOISE[:, 0]), "has one channel"),
    ],
    ids=["missing", "a page", "a playlist", "mono"],
)
def test_what_is_no_stream_of_two_ears_is_refused(serve, body, message):
    with pytest.raises(CasaError, match=rf"^http://127.0.0.1:\d+: {message}") as refused:
        NetworkStream(serve(body), None, threading.Event())
    assert PASSWORD not in str(refused.value) and KEY not in str(refused.value)


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://robot:hunter2/x@127.0.0.1/",
        "rtsp://robot:hunter2#@127.0.0.1/",
        "rtsp://robot:hunter2",
        "robot:hunter2@rtsp://127.0.0.1",
        "file://robot:hunter2@127.0.0.1/",
    ],
)
def test_a_mistyped_address_does_not_show_its_password(address):
    with pytest.raises(CasaError) as refused:
        public_name(address)
    assert PASSWORD not in str(refused.value)


def test_a_public_name_has_only_the_scheme_and_the_host():
    assert public_name("rtsp://a:b@c@[::1]:554/key?token=1") == "rtsp://[::1]:554"


def test_an_address_in_the_wrong_place_does_not_show_its_password():
    assert PASSWORD not in refusal("devices", f"rtsp://robot:{PASSWORD}@127.0.0.1/")
