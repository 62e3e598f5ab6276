import struct

import numpy as np
import pytest
import soundfile
import soxr
from conftest import pieces

from casa.audio.blocks import Blocker
from casa.audio.devices import find_input
from casa.audio.files import AudioFile
from casa.errors import CasaError

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (60_001, 2)).astype(np.float32)


def cut_into_blocks(rate, chunks):
    blocker = Blocker(rate)
    return [*(arrival for chunk in chunks for arrival in blocker.push(chunk)), *blocker.finish()]


@pytest.mark.parametrize("rate", [8_000, 11_025, 16_000, 44_100, 44_101, 48_000])
def test_blocks_ignore_the_chunking(rate):
    whole, cut = ([each.block for each in cut_into_blocks(rate, chunks)] for chunks in ([NOISE], pieces(NOISE, rate)))
    assert sum(each.length for each in cut) == round(len(NOISE) * 16_000 / rate)
    np.testing.assert_array_equal([each.samples for each in whole], [each.samples for each in cut])
    at_once = soxr.resample(NOISE, rate, 16_000)
    np.testing.assert_allclose(np.hstack([each.samples for each in cut]).T[: len(at_once)], at_once, atol=1e-4)


def test_resampling_keeps_the_time():
    def chirp(rate):
        return np.sin(2 * np.pi * 3_000 * (np.arange(rate) / rate) ** 2)[:, None].repeat(2, axis=1) / 2

    heard = np.concatenate([each.block.samples.T for each in cut_into_blocks(44_100, [chirp(44_100)])])
    np.testing.assert_allclose(heard[:15_000], chirp(16_000)[:15_000], atol=0.02)


def test_samples_that_are_no_numbers_become_silence_and_are_reported_once():
    broken = NOISE.copy()
    broken[[5, 9_000, 20_000], 0] = np.nan, np.inf, 1e30
    arrivals = cut_into_blocks(48_000, pieces(broken, 0))
    assert all(np.abs(each.block.samples).max() < 1 for each in arrivals)
    assert sum("NaN" in notice.message for each in arrivals for notice in each.records) == 1


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("size", [0, 24_000, 0xFFFFFFFF])
def test_an_unfinished_wav_is_read_whole(tmp_path, subtype, size):
    soundfile.write(path := tmp_path / "killed.wav", NOISE, 16_000, subtype)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 4, min(size + 36, 0xFFFFFFFF))
    struct.pack_into("<I", data, data.index(b"data") + 4, size)
    path.write_bytes(data[:-1])
    np.testing.assert_allclose(np.concatenate(list(AudioFile(path).chunks())), NOISE[:-1], atol=1e-4)


@pytest.mark.parametrize("trailer", [b"LIST\x0c\0\0\0INFOISFT\0\0\0\0", b"TAG" + b" " * 125])
def test_tags_after_the_samples_are_not_sound(tmp_path, trailer):
    soundfile.write(path := tmp_path / "tagged.wav", NOISE, 16_000)
    path.write_bytes(path.read_bytes() + trailer)
    assert sum(map(len, AudioFile(path).chunks())) == len(NOISE)


def test_channels_are_picked_in_the_order_given(tmp_path):
    soundfile.write(path := tmp_path / "four.wav", np.c_[NOISE / 2, NOISE], 16_000, "FLOAT")
    np.testing.assert_array_equal(np.concatenate(list(AudioFile(path, (3, 2)).chunks())), NOISE[:, ::-1])
    with pytest.raises(CasaError, match="0 to 3"):
        AudioFile(path, (0, 4))


def test_devices_are_chosen_by_name():
    devices = [{"name": name, "api": "ALSA", "default": name == "pulse"} for name in ("USB Left", "USB Ears", "pulse")]
    assert [find_input(name, devices)["name"] for name in ("ears", None)] == ["USB Ears", "pulse"]
    with pytest.raises(CasaError, match=r"more than one .* USB Left; USB Ears$"):
        find_input("usb", devices)


def test_a_microphone_that_windows_lists_for_each_host_api_is_one():
    names = ("Microphone (USB Audio Device with a long name)", "Microphone (Realtek)")
    devices = [
        {"name": name[:31] if api == "MME" else name, "api": api, "default": False}
        for api in ("MME", "Windows DirectSound", "Windows WASAPI")
        for name in names
    ]
    chosen = [devices.index(find_input(name, devices)) for name in ("usb", "realtek", names[0], "usb wasapi")]
    assert chosen == [0, 1, 2, 4]
    with pytest.raises(CasaError, match="more than one"):
        find_input("microphone", devices)
