"""Live input keeps to the clock, and a pipe is read as what it is."""

import io
import os
import threading
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from casa.audio.chunks import Chunk, Loss, Stall
from casa.audio.live import live_arrivals
from casa.audio.pcm import PcmLayout
from casa.audio.pipe import pipe_chunks
from casa.engine.scheduler import Scheduler
from casa.engine.session import Session
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.launch.assembly.preset import load_preset
from casa.records import Gap, Notice, Scene

RATE = 16_000
OVERFLOW = Loss("the input overflowed")


def sent(start, end, arrival=lambda time: time, step=0.01):
    """Chunks whose samples are their own time / 100. `arrival` says when the audio of a given time comes."""
    edges = np.linspace(start, end, round((end - start) / step) + 1)
    times = [np.arange(round(a * RATE), round(b * RATE)) / RATE for a, b in pairwise(edges)]
    return [
        Chunk(np.float32(np.c_[each, each] / 100), RATE, 1_000 + arrival(edge))
        for each, edge in zip(times, edges[1:], strict=True)
    ]


def heard(*deliveries):
    arrivals = list(live_arrivals(deliveries))
    gaps = [(each.start, each.end) for arrival in arrivals for each in arrival.records if isinstance(each, Gap)]
    return [arrival.block for arrival in arrivals if arrival.block], gaps


def assert_on_the_clock(blocks, tolerance=0.005):
    """Most samples of each block are those of its time, and so is its stamp."""
    for block in blocks:
        offsets = 100 * block.samples[0, : block.length] - (block.start + np.arange(block.length) / RATE)
        assert np.mean(np.abs(offsets) < tolerance) >= 0.5
        assert block.stamp - blocks[0].stamp == pytest.approx(block.start, abs=tolerance + 0.02)


@pytest.mark.parametrize("step", [0.01, 0.125, 0.5])
@pytest.mark.parametrize("told", [[], [Stall()], [OVERFLOW]], ids=["untold", "stall", "overflow"])
def test_audio_that_is_lost_becomes_a_gap(told, step):
    blocks, gaps = heard(*sent(0, 2, step=step), *told, *sent(7, 10, step=step))
    assert gaps == [(2, 7)] and [block.index for block in blocks] == [0, 1, 2, 3, *range(14, 20)]
    assert_on_the_clock(blocks)


@pytest.mark.parametrize(
    ("stops", "resumes", "gaps"),
    [(1.2, 4.1, [(1, 4)]), (1.3, 3.9, [(1.5, 4)]), (1.05, 1.45, [(1, 1.5)]), (1.3, 1.7, [])],
)
def test_a_block_is_kept_if_most_of_it_came(stops, resumes, gaps):
    blocks, found = heard(*sent(0, stops), *sent(resumes, 6))
    assert found == gaps and blocks[-1].end == 6
    assert_on_the_clock(blocks)


def test_ten_overflows_cost_only_what_they_lost():
    deliveries = [each for start in np.arange(10) * 0.4 for each in (*sent(start, start + 0.38), OVERFLOW)]
    blocks, gaps = heard(*deliveries)
    assert gaps == [] and [block.index for block in blocks] == list(range(8))
    assert_on_the_clock(blocks)


@pytest.mark.parametrize("seed", range(5))
def test_a_jittery_network_neither_hides_a_loss_nor_makes_one(seed):
    chunks = [*sent(0, 3), *sent(8, 12)]
    delays = np.random.default_rng(seed).exponential(0.03, len(chunks))
    times = np.maximum.accumulate([chunk.at for chunk in chunks] + delays)
    blocks, gaps = heard(*(Chunk(chunk.samples, RATE, at) for chunk, at in zip(chunks, times, strict=True)))
    assert gaps == [(3, 8)]
    assert_on_the_clock(blocks, tolerance=0.06)


@pytest.mark.parametrize("speed", [1_000, 3, 1.2])
def test_audio_that_is_late_and_catches_up_is_all_kept(speed):
    blocks, gaps = heard(*sent(0, 2), Stall(), *sent(2, 20, lambda time: max(time, 4 + (time - 2) / speed)))
    assert gaps == [] and len(blocks) == 40
    assert_on_the_clock(blocks)


def test_audio_that_catches_up_in_part_has_lost_the_rest():
    blocks, gaps = heard(*sent(0, 2), Stall(), *sent(2, 3, lambda _: 7), *sent(7, 10))
    assert [end - start for start, end in gaps] == [4] and blocks[-1].end == 10
    assert_on_the_clock([blocks[0], *blocks[-6:]])


@pytest.mark.parametrize(
    ("arrival", "step"),
    [
        (lambda time: time / 100, 0.1),
        (lambda time: time / 100 + 5 * (time // 3), 0.1),
        (lambda time: 2 * time, 0.01),
        (lambda time: 2 * time, 0.5),
        (np.ceil, 0.1),
        (lambda time: 1.001 * time, 0.1),
    ],
    ids=["a file", "files with pauses", "slow", "slow blocks", "once a second", "drifting"],
)
def test_a_pipe_with_its_own_pace_has_no_gaps(arrival, step):
    blocks, gaps = heard(*sent(0, 12, arrival, step))
    assert gaps == []
    np.testing.assert_allclose(np.hstack([each.samples[0] for each in blocks]), np.arange(12 * RATE) / RATE / 100, 1e-6)


def test_a_device_may_come_back_at_another_rate():
    faster = [Chunk(chunk.samples.repeat(3, axis=0), 3 * RATE, chunk.at) for chunk in sent(4, 6)]
    blocks, gaps = heard(*sent(0, 1), Loss("the device stopped; waiting"), *faster)
    assert gaps == [(1, 4)] and len(blocks) == 6
    assert_on_the_clock(blocks)


def test_a_muted_microphone_is_not_a_quiet_house():
    zeros = [replace(chunk, samples=0 * chunk.samples) for chunk in sent(0, 2)]
    session = Session(Scheduler(load_preset("default").build(Setup())))
    steps = [session.step(replace(arrival, complete_at=None)) for arrival in live_arrivals(zeros)]
    records = [record for step in steps for record in step.records]
    assert ["muted" in each.message for each in records if isinstance(each, Notice)] == [True]
    assert [bool(each.missing) for each in records if isinstance(each, Scene)] == [True] * 4


NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (10_001, 3))


def wav(subtype, kind="WAV"):
    buffer = io.BytesIO()
    soundfile.write(buffer, NOISE, 44_100, subtype, format=kind)
    return buffer.getvalue()


def piped(data, rate=None, pcm_format="S16_LE"):
    """The rates and the samples of channels 2 and 0, when the bytes come in small and odd pieces."""
    reading, writing = os.pipe()

    def write():
        with open(writing, "wb", buffering=0) as pipe:
            for piece in (data[:3], data[3:30], data[30:1_001], data[1_001:]):
                pipe.write(piece)
                time.sleep(0.002)

    threading.Thread(target=write, daemon=True).start()
    deliveries = pipe_chunks(rate, pcm_format, 3, (2, 0), threading.Event(), reading)
    chunks = [each for each in deliveries if isinstance(each, Chunk)]
    os.close(reading)
    return {chunk.rate for chunk in chunks}, np.concatenate([chunk.samples for chunk in chunks])


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (wav("PCM_16"), ()),
        (wav("FLOAT"), (44_100,)),
        (wav("PCM_24", "WAVEX"), ()),
        (wav("PCM_32", "RF64"), ()),
        (wav("PCM_16") + b"LIST\x0c\0\0\0INFOISFT\0\0\0\0", ()),
        (wav("PCM_16")[:40] + bytes(4) + wav("PCM_16")[44:], ()),
        (wav("PCM_16")[:40] + b"\xff" * 4 + wav("PCM_16")[44:], ()),
        (np.int16(NOISE * 2**15).tobytes(), (44_100,)),
        (np.int32(NOISE * 2**23).tobytes(), (44_100, "s24_le")),
    ],
    ids=["wav", "float", "extensible", "rf64", "tagged", "no length", "endless", "raw", "raw S24_LE"],
)
def test_a_pipe_gives_its_samples_and_nothing_else(data, options):
    rates, samples = piped(data, *options)
    assert rates == {44_100}
    np.testing.assert_allclose(samples, NOISE[:, [2, 0]], atol=1e-4)


@pytest.mark.parametrize(
    ("data", "rate", "message"),
    [
        (bytes(2_000), None, "--rate 16000"),
        (wav("PCM_16")[:2_000], 16_000, "says 44100 Hz, but --rate says 16000"),
        (wav("PCM_16")[:30], None, "header is damaged"),
        (wav("PCM_16", "FLAC")[:2_000], 44_100, "casa replay"),
    ],
    ids=["no rate", "two rates", "cut off", "flac"],
)
def test_a_pipe_that_cannot_be_read_says_why(data, rate, message):
    with pytest.raises(CasaError, match=message):
        piped(data, rate)


def test_a_pipe_that_stalls_is_named_while_it_does():
    reading, writing = os.pipe()
    os.write(writing, bytes(400))
    arrivals = live_arrivals(pipe_chunks(RATE, "S16_LE", 2, None, threading.Event(), reading))
    assert "the input stalled" in next(arrivals).records[0].message
    os.close(writing)
    assert [each.block.length for each in arrivals] == [100]
    os.close(reading)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_32", "FLOAT"])
def test_samples_are_decoded_as_libsndfile_does(subtype):
    """A frame that is cut short is left out."""
    data = np.random.default_rng(0).bytes(1_003)
    layout = {"samplerate": 16_000, "channels": 3, "subtype": subtype, "endian": "LITTLE", "format": "RAW"}
    expected, _ = soundfile.read(io.BytesIO(data), dtype="float32", **layout)
    np.testing.assert_array_equal(PcmLayout(16_000, 3, subtype).decode(data), expected, strict=True)
