"""Directions of tones, raised sources, headphone stimuli and packed files, and ids that follow the sound."""

import io

import numpy as np
import pytest
import soundfile
import soxr
from conftest import TALKER, render, simulation

from casa.conventions import BLOCK, HOP, RATE, angle_between, fold
from casa.engine.scheduler import Scheduler
from casa.heads import bare_pair, default_head
from casa.hypotheses import Block, Masks, Tracks
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.bands import CENTRES_HZ
from casa.knowledge_sources.localization.geometry import LONGEST_LAG
from casa.knowledge_sources.localization.tone_onsets import onset_cues
from casa.knowledge_sources.localization.tones import Tones
from casa.launch.assembly.preset import load_preset
from casa.records import NeckCommand

ROOM = {"t60": 0.4}
MAN = {"sound": "male_speech", "azimuth": -40}
HEADS = {"head": default_head(), "pair": bare_pair(0.15)}


def scheduler(**setup):
    return Scheduler(load_preset("where").build(Setup(**setup)))


def hear(samples, **setup):
    """The pages of [samples, 2] heard by a still head."""
    stages = scheduler(**setup)
    blocks = np.float32(samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK, 2))
    return [stages.process(Block(index, each.T.copy())) for index, each in enumerate(blocks)]


def sounding(page):
    return sorted((each for each in page[Tracks].tracks if each.active), key=lambda each: fold(each.world_azimuth))


def angles(page):
    return [fold(each.world_azimuth) for each in sounding(page)]


@pytest.fixture
def tone(tmp_path):
    """Makes the source of a steady tone that starts within the third block."""

    def source(hertz, azimuth):
        path = tmp_path / f"{hertz}.wav"
        soundfile.write(path, np.sin(2 * np.pi * hertz * np.arange(6 * RATE) / RATE) / 2, RATE, "FLOAT")
        return {"sound": str(path), "azimuth": azimuth, "schedule": [[1.2, 5]]}

    return source


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(("hertz", "azimuth"), [(3100, 60), (3400, -20), (700, 35)])
def test_a_steady_tone_in_a_room_stays_one_source_until_it_ends(tone, head, hertz, azimuth):
    pages = hear(render(6.5, tone(hertz, azimuth), room=ROOM, head=HEADS[head]), head=HEADS[head])
    assert [angles(page) for page in pages[3:10]] == [pytest.approx([azimuth], abs=12)] * 7
    assert len({sounding(page)[0].id for page in pages[3:10]}) == 1 and not angles(pages[-1])


@pytest.mark.parametrize("pitches", [(500, 1000), (440, 660), (1000, 1500)])
def test_two_tones_are_two_sources(tone, pitches):
    pages = hear(render(4, tone(pitches[0], 45), tone(pitches[1], -45), room={"t60": 0.25}))
    assert [angles(page) for page in pages[3:]] == [pytest.approx([-45, 45], abs=14)] * 5


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("azimuth", [-5, 25, 70])
def test_a_tone_never_enters_a_neighbours_stream(tone, head, azimuth):
    engine = {"sound": "engine", "azimuth": -40, "pause": 0}
    band = np.abs(CENTRES_HZ - 3150).argmin()
    for page in hear(render(3, engine, tone(3150, azimuth), room=ROOM, head=HEADS[head]), head=HEADS[head])[3:]:
        share = dict(zip(page[Masks].ids.tolist(), page[Masks].masks[..., band].mean(axis=(1, 2)), strict=True))
        neighbour, *_ = sounding(page)
        assert fold(neighbour.world_azimuth) == pytest.approx(-40, abs=8)
        assert share[neighbour.id] == 0


def test_beeps_without_a_direction_do_not_keep_a_talker_from_being_found():
    ears = render(4, TALKER)
    time = np.arange(len(ears)) / RATE
    beeps = (time % 0.25 < 0.2) * np.sin(2 * np.pi * 3500 * time)  # too close together for a clear start
    pages = hear(ears + np.c_[beeps, -beeps] * ears.std())
    assert [[tone.peak for tone in page[Tones].tones] for page in pages[2:]] == [[None]] * 6
    assert [angles(page) for page in pages[2:]] == [pytest.approx([40], abs=5)] * 6


def test_a_recording_that_begins_within_a_tone_has_not_heard_its_start(tone):
    ears = render(4, tone(3100, 60), room=ROOM)
    assert not any(page[Tones].tones for page in hear(ears[2 * RATE :]))


@pytest.mark.parametrize("click_before", [150, 250])
def test_a_click_just_before_a_beep_is_not_taken_for_its_start(click_before):
    time = np.arange(6 * HOP)
    beep = np.array([np.sin(2 * np.pi * 3000 * (time - start) / RATE) * (time >= start) for start in (800, 803)])
    ears = beep + 1e-4 * np.random.default_rng(0).standard_normal(beep.shape)
    ears[[0, 1], [805 - click_before, 800 - click_before]] += 4  # from the other side
    cues = onset_cues(ears, 3000, np.inf)
    assert cues.misfits.argmin() - LONGEST_LAG == 3


def test_speech_holds_no_tones():
    assert not any(page[Tones].tones for page in hear(render(8, TALKER, MAN, room=ROOM)))


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(("azimuth", "elevation"), [(70, 45), (-140, 45), (10, 55), (60, 0)])
def test_turns_show_a_sources_azimuth_and_elevation(head, azimuth, elevation):
    talker = TALKER | {"azimuth": azimuth, "elevation": elevation}
    world = simulation(7, talker, room={"t60": 0.25}, head=HEADS[head])
    stages, tracks = scheduler(head=HEADS[head]), []
    for arrival in world.arrivals():
        tracks.append(stages.process(arrival.block)[Tracks].tracks)
        goal = 30 if arrival.block.index // 3 % 2 else -30
        world.robot.obey(NeckCommand(time=0, neck=goal, turn=0, speed=40))
    last = max(tracks[-1], key=lambda each: each.confidence)
    assert tracks[0][0].elevation is None
    assert angle_between(last.world_azimuth, azimuth) < 9 and last.elevation == pytest.approx(elevation, abs=12)


@pytest.mark.parametrize("spacing", [0.03, 0.0457])
@pytest.mark.parametrize("azimuth", [-45, 15])
def test_a_small_pair_finds_a_talker(spacing, azimuth):
    pair = bare_pair(spacing)
    pages = hear(render(3, TALKER | {"azimuth": azimuth}, room={"t60": 0.25}, head=pair), head=pair)
    assert angles(pages[-1]) == pytest.approx([azimuth], abs=8)


@pytest.mark.parametrize(("room", "distance"), [({}, 1.5), ({"t60": 0.7}, 2.5)])
def test_a_small_pair_hears_talkers_at_the_side_neither_too_near_the_middle_nor_too_far(room, distance):
    pair, errors = bare_pair(0.04), []
    for azimuth in (-55, 40, 125):
        pages = hear(render(2.5, TALKER | {"azimuth": azimuth, "distance": distance}, room=room, head=pair), head=pair)
        errors += [abs(angle) - abs(fold(azimuth)) for angle in angles(pages[-1])]
    assert len(errors) == 3 and abs(np.mean(errors)) < 2.5


STIMULI = {
    "noise": np.random.default_rng(0).standard_normal(3 * BLOCK),
    "tone": np.sin(2 * np.pi * 500 * np.arange(3 * BLOCK) / RATE),
    "clicks": np.arange(3 * BLOCK) % 1600 == 700,
}


@pytest.mark.parametrize("kind", STIMULI)
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("differences", [[(100, 0), (250, 0), (400, 0), (600, 0)], [(0, 3), (0, 6), (0, 10), (0, 16)]])
def test_a_pure_difference_gives_one_source_further_out_as_it_grows(kind, side, differences):
    near, found = STIMULI[kind] / 10, []
    for microseconds, level_db in differences:
        delay = np.exp(-2j * np.pi * np.fft.rfftfreq(len(near), 1 / RATE) * microseconds / 1e6)
        far = np.fft.irfft(np.fft.rfft(near) * delay) * 10 ** (-level_db / 20)
        (_,), (angle,) = map(angles, hear(np.c_[near, far][:, ::side], trust_channels=True)[1:])
        found.append(side * angle)
    assert found[0] > 5 and min(np.diff(found)) > 5


def test_a_low_bit_rate_adds_no_twin_straight_ahead():
    ears, file = render(5, TALKER, {"sound": "knock", "azimuth": -30}, room={"t60": 0.3}), io.BytesIO()
    soundfile.write(file, soxr.resample(ears, RATE, 48_000), 48_000, "VORBIS", format="OGG", compression_level=1)
    file.seek(0)
    found = [angles(page) for page in hear(soxr.resample(soundfile.read(file)[0], 48_000, RATE))[1:]]
    assert np.mean([any(abs(angle - 40) < 10 for angle in each) for each in found]) > 0.8
    assert min(abs(angle) for each in found for angle in each) > 15


def ids(pages):
    return {each.id for page in pages for each in sounding(page)}


def test_a_talker_gets_her_id_back_after_a_long_pause():
    pages = hear(render(21, TALKER | {"schedule": [[0, 4], [18, 21]]}, room=ROOM))
    assert not pages[34][Tracks].tracks and ids(pages[:8]) == ids(pages[36:]) == {1}


@pytest.mark.parametrize("pause", [1.5, 12])
def test_an_alarm_in_a_talkers_place_does_not_get_her_id(tone, pause):
    alarm = tone(3100, 60) | {"schedule": [[3.1 + pause, 5 + pause]]}
    pages = hear(render(5 + pause, TALKER | {"azimuth": 60, "schedule": [[0, 3]]}, alarm, room=ROOM))
    assert (ids(pages[:6]), ids(pages[-3:])) == ({1}, {2})


def test_two_talkers_keep_their_ids_as_they_cross():
    woman = {"sound": "female_speech", "path": [[0, -45], [11, 45]]}
    pages = hear(render(11, woman, {"sound": "male_speech", "path": [[0, 45], [11, -45]]}, room=ROOM))
    before, after = ([each.id for each in sounding(pages[index])] for index in (3, -2))
    assert len(before) == 2 and after == before[::-1]


def test_a_source_at_90_degrees_a_second_leaves_no_ghosts_once_its_speed_is_known():
    listed = []
    for path in ([[0, 0], [8, 720]], [[0, 60], [8, -660]], [[0, 40], [8, 760]]):
        pages = hear(render(8, {"sound": "engine", "path": path, "pause": 0}, room={"t60": 0.3}))
        listed += [len(page[Tracks].tracks) for page in pages[8:]]
    assert np.mean(listed) < 1.3
