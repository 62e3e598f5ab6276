"""The shipped models, end to end."""

import numpy as np
import pytest
from conftest import ALARM, TALKER, pieces, render, simulation
from scipy.signal import fftconvolve

from casa.conventions import angle_between, decibels, fold
from casa.engine.scheduler import Scheduler
from casa.engine.session import Session
from casa.heads import bare_pair
from casa.hypotheses import StreamAudio
from casa.knowledge import Neck, Setup
from casa.launch.api import Listener, replay
from casa.launch.assembly.preset import load_preset
from casa.models.data.layouts import read_manifest
from casa.records import Scene
from casa.sim.library import read_clip
from casa.spatial.sofa import read_sofa


def hear(samples, **options):
    with Listener(**options) as listener:
        return listener.push(samples) + listener.finish()


def active(scene):
    return sorted((each for each in scene.sources if each.active), key=lambda each: fold(each.azimuth))


def closed_loop(world, **head_control):
    sources = (
        load_preset("default").changed("head_control", **head_control).build(Setup(neck=Neck(), trust_channels=True))
    )
    session = Session(Scheduler(sources), [world])
    return [session.step(arrival).page[Scene] for arrival in world.arrivals()]


@pytest.mark.parametrize("preset", ["default", "gaussian"])
def test_what_is_where(two_sounds, preset):
    scenes = [scene for scene in hear(two_sounds, preset=preset)[2:] if scene.count == 2]
    assert len(scenes) >= 8
    np.testing.assert_allclose(
        [[fold(each.azimuth) for each in active(scene)] for scene in scenes], [[-50, 40]] * len(scenes), atol=7
    )
    if preset == "default":
        for scene in scenes:
            alarm, talker = (each.label for each in active(scene))
            # This alarm's pure tones could be a flute's, so its label may take 3 s. It must never be a wrong one.
            assert talker == "female_speech" and (alarm == "alarm" or (alarm is None and scene.start < 3))
            assert scene.detected == [label for label in (alarm, talker) if label]


@pytest.mark.parametrize("seed", range(2))
def test_pushing_any_chunks_equals_replaying_the_file(two_sounds, recording, seed):
    listener = Listener()
    pushed = [scene for chunk in pieces(two_sounds, seed, 20_000) for scene in listener.push(chunk)] + listener.finish()
    assert [scene.model_copy(update={"input": str(recording)}) for scene in pushed] == list(replay(recording))
    assert {event.label for event in listener.events} == {"alarm", "female_speech"}


@pytest.mark.parametrize("change", [lambda x: x / 300, lambda x: x + 0.1, lambda x: np.int16(x * 32_768)])
def test_level_offset_and_sample_type_do_not_matter(two_sounds, change):
    for clean, changed in zip(hear(two_sounds), hear(change(two_sounds)), strict=True):
        assert changed.classes == pytest.approx(clean.classes, abs=0.1)
        assert [each.azimuth for each in active(changed)] == pytest.approx(
            [each.azimuth for each in active(clean)], abs=1
        )


@pytest.mark.parametrize("azimuth", np.random.default_rng(0).uniform(-180, 180, 6).round())
def test_swapping_the_ears_mirrors_left_and_right(azimuth):
    ears = render(2, TALKER | {"azimuth": azimuth}, room={"t60": 0.3})
    (plain,), (swapped,) = (active(hear(each)[-1]) for each in (ears, ears[:, ::-1]))
    assert abs(fold(plain.azimuth) - fold(azimuth)) < 8 and abs(fold(plain.azimuth) + fold(swapped.azimuth)) < 6


@pytest.mark.parametrize("noise", [{}, {"level_db": -40}, {"level_db": -30, "slope": 0}])
def test_silence_and_diffuse_noise_hold_nothing(noise):
    assert not any(scene.count or scene.detected for scene in hear(render(8, noise=noise)))


@pytest.mark.parametrize("spacing", [0.05, 0.14, 0.3])
def test_a_bare_pair_works_untrained_and_admits_its_doubt(spacing):
    (source,) = active(hear(render(2, TALKER, head=bare_pair(spacing), room={"t60": 0.25}), mic_spacing=spacing)[-1])
    assert (source.azimuth, source.mirror_probability) == (pytest.approx(40, abs=6), 0.5)


def test_real_recordings_in_a_measured_room(shared):
    room = read_sofa(shared / "data" / "spatial" / "rooms" / "ilmenau_conference.sofa")
    ears = 0
    for label, subtype, azimuth in (("male_speech", "read_english", -40), ("baby", "cry", 35)):
        entries = [each for each in read_manifest(shared / "data" / "sounds") if each.split == "valid"]
        clip = read_clip(next(each.path for each in entries if (each.label, each.subtype) == (label, subtype)))
        ears = (
            ears + fftconvolve(np.resize(clip / clip.std(), (1, 80_000)), room.impulses[room.azimuths == azimuth][0]).T
        )
    with Listener() as listener:
        listener.push(ears / 100)
    longest = sorted(listener.events, key=lambda event: event.onset - event.offset)[:2]
    assert {event.label: fold(event.world_azimuth) for event in longest} == pytest.approx(
        {"male_speech": -40, "baby": 35}, abs=10
    )


@pytest.mark.parametrize(("preset", "least_gain"), [("default", 10), ("gaussian", 3)])
def test_a_stream_is_nearer_to_its_source_than_the_mixture_is(preset, least_gain):
    world = simulation(4, TALKER, {"sound": "male_speech", "azimuth": -40})
    scheduler, errors, levels = Scheduler(load_preset(preset).build(Setup()), [StreamAudio]), [], []
    for arrival in world.arrivals():
        page, image = scheduler.process(arrival.block), world.images[0, :, :-250]
        talker = active(page[Scene])[-1]
        stream = page[StreamAudio].samples[page[StreamAudio].ids.tolist().index(talker.id), :, 250:]
        errors.append([np.mean((each - image) ** 2) for each in (arrival.block.samples[:, :-250], stream)])
        levels.append(talker.level_db - decibels(np.mean(stream**2)))
    assert np.median(-np.diff(decibels(np.array(errors)))) > least_gain
    assert abs(np.median(levels)) < 1


@pytest.mark.parametrize("azimuths", [[150], [-20], [100, -160]])
def test_mld_resolves_front_and_back_and_then_rests(azimuths):
    talkers = [
        {"sound": sound, "azimuth": at} for sound, at in zip(("female_speech", "male_speech"), azimuths, strict=False)
    ]
    scenes = closed_loop(simulation(16, *talkers, room={"t60": 0.4}), strategy="mld")
    assert len({scene.head_yaw for scene in scenes[:6]}) > 2 and len({scene.head_yaw for scene in scenes[-10:]}) == 1
    assert max(abs(np.diff([scene.head_yaw for scene in scenes]))) <= 20.1
    sure = [source.world_azimuth for source in scenes[-1].sources if source.mirror_probability < 0.2]
    assert angle_between(np.array(azimuths)[:, None], np.array(sure)).min(axis=1).max() < 8


@pytest.mark.parametrize(("attend", "azimuth"), [(None, -50), ("female_speech", 40)])
def test_face_turns_to_the_loudest_source_or_to_a_class(attend, azimuth):
    scenes = closed_loop(simulation(8, TALKER, ALARM | {"snr_db": 10}), strategy="face", attend=attend)
    assert scenes[-1].head_yaw == pytest.approx(azimuth, abs=10)


@pytest.mark.parametrize("strategy", ["mld", "random"])
@pytest.mark.parametrize("seed", range(4))
def test_the_robots_fan_and_motor_are_no_source_once_the_head_has_turned(seed, strategy):
    world = simulation(20, TALKER | {"schedule": [[0, 5]]}, robot={"fan_db": -45, "motor_db": -45}, seed=seed)
    assert sum(scene.count for scene in closed_loop(world, strategy=strategy)[12:]) <= 1


def test_an_engine_stays_a_source_while_the_head_turns():
    scenes = closed_loop(
        simulation(20, {"sound": "engine", "azimuth": 70, "pause": 0}, room={"t60": 0.3}), strategy="random"
    )
    assert np.mean([scene.count == 1 for scene in scenes]) > 0.9


def test_two_talkers_in_two_places_are_two_but_one_is_not_reported_twice():
    twins = render(5, TALKER, TALKER | {"azimuth": -30, "schedule": [[0.7, 5]]}, room={"t60": 0.3})
    neighbours = render(5, TALKER, {"sound": "engine", "azimuth": 15, "snr_db": -5, "pause": 0}, room={"t60": 0.3})
    for ears, expected in ((twins, 2), (neighbours, 1)):
        scenes = [scene for scene in hear(ears)[2:] if scene.count == 2]
        assert (
            np.median([[each.label for each in active(scene)].count("female_speech") for scene in scenes]) == expected
        )
