"""Recordings as recorders, phones and pipes write them."""

import io
import os
import socket
import struct
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
from conftest import require

from casa.audio.files import SUFFIXES, AudioFile
from casa.errors import CasaError
from casa.sim.library import read_clip

RATE = 48_000
SECONDS = np.arange(3 * RATE) / RATE
SWEEPS = np.float32(
    0.4 * np.sin(2 * np.pi * np.c_[300 * SECONDS + 200 * SECONDS**2, 2_000 * SECONDS - 90 * SECONDS**2])
)
"""Each moment and each ear has its own pitch, and every codec keeps the waveform."""


def encoded(container, codec, piped=False, samples=SWEEPS, rate=RATE, video=False, **options):
    """The bytes of a file. A writer that is `piped` cannot go back to note the length."""
    buffer = io.BytesIO()
    with av.open(SimpleNamespace(write=buffer.write) if piped else buffer, "w", container, options) as file:
        picture = file.add_stream("mpeg4", 1, width=16, height=16) if video else None
        track = file.add_stream(codec, rate) if codec else None
        if picture:
            file.mux([*picture.encode(av.VideoFrame(16, 16, "yuv420p")), *picture.encode()])
        if track:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", "stereo")
            frame.sample_rate, frame.pts = rate, 0
            file.mux([*track.encode(frame), *track.encode()])
    return buffer.getvalue()


def written(kind, subtype, samples=SWEEPS, rate=RATE, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=kind, **options)
    return buffer.getvalue()


def read(path, start=0):
    return np.concatenate(list(AudioFile(path).chunks(start)))


def error_near(samples, position):
    """The RMS difference from the sweeps, at the best delay that a codec may add after `position`."""
    wanted = SWEEPS[-20_000:-18_000]
    at = position + len(SWEEPS) - 20_000
    windows = np.lib.stride_tricks.sliding_window_view(samples[at : at + 6_000], wanted.shape)
    return np.sqrt(((windows[:, 0] - wanted) ** 2).mean(axis=(1, 2)).min())


FILES = {
    "piped.mp3": (1, lambda: encoded("mp3", "libmp3lame", piped=True)),
    "joined.mp3": (2, lambda: encoded("mp3", "libmp3lame", piped=True) * 2),
    "piped.flac": (1, lambda: encoded("flac", "flac", piped=True)),
    "whole.flac": (1, lambda: written("FLAC", "PCM_24")),
    "single.ogg": (1, lambda: written("OGG", "VORBIS")),
    "twice.ogg": (2, lambda: written("OGG", "VORBIS") * 2),
    "two bit rates.ogg": (2, lambda: written("OGG", "VORBIS", compression_level=1) + written("OGG", "VORBIS")),
    "chained.opus": (2, lambda: written("OGG", "OPUS") + written("OGG", "OPUS")),
    "phone.m4a": (1, lambda: encoded("ipod", "aac")),
    "lossless.m4a": (1, lambda: encoded("ipod", "alac")),
    "video.mp4": (1, lambda: encoded("mp4", "aac", video=True)),
    "stream.aac": (1, lambda: encoded("adts", "aac", piped=True)),
    "browser.webm": (1, lambda: encoded("webm", "libopus", piped=True)),
}


@pytest.mark.parametrize("name", FILES)
def test_a_recording_is_read_whole_and_from_any_sample(tmp_path, capfd, name):
    copies, make = FILES[name]
    (path := tmp_path / name).write_bytes(make())
    capfd.readouterr()
    audio, samples = AudioFile(path), read(path)
    assert path.suffix in SUFFIXES and samples.dtype == np.float32
    assert (audio.rate, audio.frames) == (RATE, len(samples))
    assert copies * 3 <= audio.frames / RATE < copies * 3.05
    assert error_near(samples, (copies - 1) * len(SWEEPS)) < 0.03
    for start in (1, 24_000, 100_003, audio.frames - 1):
        np.testing.assert_array_equal(read(path, start), samples[start:])
    assert len(read_clip(path)) == pytest.approx(audio.frames / 3, abs=1)
    assert capfd.readouterr().err == ""


def test_an_ogg_that_goes_on_after_a_broken_page(tmp_path):
    (path := tmp_path / "resumed.ogg").write_bytes(written("OGG", "OPUS")[:-300] + written("OGG", "OPUS"))
    samples = read(path)
    assert len(samples) > 5 * RATE and error_near(samples, len(samples) - len(SWEEPS) - 2_000) < 0.03


def test_every_seek_in_a_long_ogg_is_exact(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "long.ogg", "w", RATE, 2) as file:
        for _ in range(10):
            file.write(SWEEPS)
    audio, samples = AudioFile(path), read(path)
    for start in [*range(1, 400_000, 24_000), len(samples) - 30_000, len(samples) - 1]:
        chunk = next(audio.chunks(start))
        np.testing.assert_array_equal(chunk, samples[start : start + len(chunk)])


def test_a_long_compressed_file_needs_little_memory(tmp_path):
    (path := tmp_path / "long.aac").write_bytes(encoded("adts", "aac") * 20)
    tracemalloc.start()
    frames = sum(map(len, AudioFile(path).chunks()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames >= 60 * RATE and peak < 2_000_000


def test_pyav_is_not_imported_for_wav_flac_and_ogg(tmp_path):
    for kind, subtype in {"WAV": "PCM_16", "FLAC": "PCM_16", "OGG": "OPUS"}.items():
        (tmp_path / kind).write_bytes(written(kind, subtype, SWEEPS[:RATE]))
    program = (
        "import pathlib, sys, casa.audio.files as files\n"
        "print([files.AudioFile(each).frames for each in pathlib.Path().iterdir()], 'av' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == f"{[RATE] * 3} False", done.stderr


@pytest.mark.parametrize("name", ["list.mp3", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.aac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{folder}/other.aac\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nhttp://127.0.0.1:{port}/other.aac\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "local", "remote"],
)
def test_a_playlist_opens_nothing_else(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.aac").write_bytes(encoded("adts", "aac", samples=SWEEPS[:RATE]))
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / name).write_text(text.format(folder=tmp_path, port=server.getsockname()[1]))
        with pytest.raises(CasaError, match="not a recording"):
            AudioFile(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def half_of_an_indexed_m4a(path):
    """Its index is in front, so the first half still opens."""
    with (
        av.open(str(path), "w", "ipod", {"movflags": "faststart"}) as file,
        av.open(io.BytesIO(encoded("ipod", "aac"))) as whole,
    ):
        track = file.add_stream_from_template(whole.streams.audio[0])
        for packet in whole.demux():
            if packet.size:
                packet.stream = track
                file.mux(packet)
    return path.read_bytes()[: path.stat().st_size // 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: b"", "it is empty"),
        (lambda _: b"no sound here\n" * 99, "not a recording"),
        (lambda _: encoded("mp4", None, video=True), "has no sound track"),
        (lambda _: encoded("ipod", "aac")[:20_000], "not a recording"),
        (half_of_an_indexed_m4a, r"cut off after 1\.\d s"),
        (lambda _: written("FLAC", "PCM_16")[:60_000], "cut off after"),
        (lambda _: encoded("adts", "aac") + encoded("adts", "aac", rate=32_000), "change at 3.0 s"),
        (lambda _: written("OGG", "VORBIS") + written("OGG", "VORBIS", rate=32_000), r"(change at|after) 3.0 s"),
        (lambda _: written("OGG", "VORBIS") + written("OGG", "OPUS"), r"(change at|after) 3.0 s"),
    ],
)
def test_what_cannot_be_read_whole_says_why(tmp_path, make, message):
    path = tmp_path / "broken.m4a"
    path.write_bytes(make(path))
    with pytest.raises(CasaError, match=message):
        read(path)


@pytest.mark.parametrize("declared", ["right", "zero", "arecord's 2 GB"])
@pytest.mark.parametrize("packing", ["signed", "zero on top", "high bytes"])
def test_24_bits_in_32(tmp_path, packing, declared):
    words = np.int32(SWEEPS * 2**23)
    data = {"signed": words, "zero on top": words & 0xFFFFFF, "high bytes": words << 8}[packing].tobytes()
    size = {"right": len(data), "zero": 0, "arecord's 2 GB": 2**31}[declared]
    fields = (b"RIFF", size + 36, b"WAVE", b"fmt ", 16, 1, 2, RATE, 8 * RATE, 8, 24, b"data", size)
    (path := tmp_path / "arecord.wav").write_bytes(struct.pack("<4sI4s4sIHHIIHH4sI", *fields) + data)
    np.testing.assert_allclose(read(path, 7), SWEEPS[7:], atol=2**-23)


@pytest.mark.parametrize("name", ["whole.flac", "phone.m4a"])
def test_a_name_that_is_not_utf_8(tmp_path, name):
    require(sys.platform == "linux", "a file system that takes any bytes as a name")
    (path := tmp_path / os.fsdecode(b"K\xfcche " + name.encode())).write_bytes(FILES[name][1]())
    assert error_near(read(path), 0) < 0.03 and len(read_clip(path)) >= 48_000


def test_tags_that_are_not_utf_8(tmp_path):
    tag = b"TAG" + b"K\xfcche".ljust(124, b"\0") + b"\xff"
    (path := tmp_path / "tagged.mp3").write_bytes(encoded("mp3", "libmp3lame", id3v2_version="0") + tag)
    assert error_near(read(path), 0) < 0.03
