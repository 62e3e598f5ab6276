"""Onsets, and what the neck does about them."""

from itertools import pairwise

import numpy as np
import pytest
from conftest import pieces, render, simulation

import casa
from casa.audio.blocks import Blocker
from casa.conventions import RATE, TICK, fold
from casa.engine.scheduler import Scheduler
from casa.engine.session import Session
from casa.heads import bare_pair
from casa.knowledge import Neck, Setup
from casa.knowledge_sources.control.facing import Facing
from casa.knowledge_sources.control.neck import command_towards, facing_angle
from casa.knowledge_sources.front_end.motor_noise import MotorNoise
from casa.knowledge_sources.reflex.hypotheses import Glance
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import load_preset
from casa.records import Scene, Source
from casa.spatial.yaw import YawReadings

ROOM = {"t60": 0.4}
KNOCK = {"sound": "knock", "azimuth": -55, "schedule": [(0.6, 1.3)]}
TALKER = {"sound": "male_speech", "azimuth": 35, "schedule": [(2.7, 5)]}


@pytest.fixture(scope="module")
def ears():
    return render(5, KNOCK, TALKER, room=ROOM)


def first_sound(ears, after):
    """When the ears first stand far above the background."""
    return after + np.argmax(np.abs(ears[int(after * RATE) :]).max(axis=1) > 0.005) / RATE


def heard(chunks, rate=RATE, **options):
    records = []
    with casa.Listener(rate, on_record=records.append, preset="where", **options) as listener:
        for chunk in chunks:
            listener.push(chunk)
    return records


def of_topic(topic, records):
    return [record for record in records if record.topic == topic]


def closed_loop(world, preset="where", **control):
    """The records, and the yaw at every hop."""
    setup = Setup(neck=Neck(limit=world.spec.robot.limit, speed=world.spec.robot.speed), trust_channels=True)
    session = Session(Scheduler(load_preset(preset).changed("head_control", **control).build(setup)), [world])
    steps = [session.step(arrival) for arrival in world.arrivals(ticking=True)]
    yaw = np.concatenate([step.block.yaw[:-1] for step in steps if step.block])
    return [record for step in steps for record in step.records], yaw


def test_each_new_sound_has_one_onset_which_starts_its_event(ears):
    records = heard([ears])
    onsets = of_topic("onset", records)
    starts = [first_sound(ears, 0.5), first_sound(ears, 2.5)]
    assert [each.azimuth for each in onsets] == pytest.approx([-55, 35], abs=8)
    assert [each.time for each in onsets] == pytest.approx(starts, abs=0.02)
    assert all(0 < each.decided - start < 0.06 for each, start in zip(onsets, starts, strict=True))
    assert [each.onset for each in of_topic("event", records)] == [each.time for each in onsets]


def test_two_bare_microphones_give_onsets():
    records = heard([render(2, KNOCK, room=ROOM, head=bare_pair(0.1))], mic_spacing=0.1)
    assert [each.azimuth for each in of_topic("onset", records)] == pytest.approx([-55], abs=8)


@pytest.mark.parametrize("rate", [RATE, 3 * RATE])
def test_the_records_ignore_how_the_input_is_cut(ears, rate):
    samples = ears[: 3 * RATE + 123].repeat(rate // RATE, axis=0)
    whole = heard([samples], rate, strategy="face")
    assert any(command.time % 0.5 for command in of_topic("neck", whole))
    assert heard(pieces(samples, 1), rate, strategy="face") == whole


def test_an_onset_is_given_before_its_block_is_complete(ears):
    records = []
    casa.Listener(on_record=records.append, preset="where").push(ears[: int((first_sound(ears, 0.5) + 0.06) * RATE)])
    assert [record.topic for record in records] == ["scene", "onset"]


@pytest.mark.parametrize("length", [TICK - 1, 3 * TICK, 8_000, 8_000 + TICK + 1])
def test_ticking_changes_no_block(ears, length):
    def blocks(ticking):
        blocker = Blocker(RATE, ticking=ticking)
        return [each.block for each in (*blocker.push(ears[:length]), *blocker.finish()) if each.block]

    for plain, ticked in zip(blocks(False), blocks(True), strict=True):
        assert plain.length == ticked.length
        assert np.array_equal(plain.samples[:, : plain.length], ticked.samples[:, : plain.length])


def test_a_session_whose_yaw_came_late_is_replayed_exactly(ears, tmp_path):
    readings = YawReadings()
    blocker = Blocker(RATE, readings, ticking=True)
    preset = load_preset("where").changed("head_control", strategy="face")
    live = []
    with open_session(Options(out=tmp_path / "s"), Setup(neck=Neck()), preset, [], keep_audio=True) as session:
        for index, chunk in enumerate(ears.reshape(-1, TICK, 2)):
            if index % 5 == 0:
                readings.add(index * TICK / RATE, index / 20)
            live += [record for arrival in blocker.push(chunk) for record in session.step(arrival).records]
        live += session.finish().records
    assert len(of_topic("onset", live)) == 2
    assert list(casa.replay_records(tmp_path / "s")) == live


@pytest.mark.filterwarnings("ignore:.*no directions")
@pytest.mark.parametrize(
    "fault",
    [
        lambda ears: ears * np.float32([1, -1]),
        lambda ears: ears[:, [0, 0]],
        lambda ears: np.c_[ears[:, 0], np.random.default_rng(0).normal(0, 1e-4, len(ears))],
    ],
    ids=["inverted", "copied", "dead"],
)
def test_faulty_wiring_gives_an_onset_no_direction(ears, fault):
    onsets = of_topic("onset", heard([fault(ears)]))
    assert onsets
    assert {(each.azimuth, each.world_azimuth, each.mirror_probability) for each in onsets} == {(None, None, None)}


def test_the_motor_gives_no_onset_and_does_not_draw_the_head():
    world = simulation(4, KNOCK, room=ROOM, robot={"speed": 180, "motor_db": -32})
    records, yaw = closed_loop(world, strategy="face")
    assert len(of_topic("onset", records)) == 1
    assert np.abs(yaw[len(yaw) // 2 :] + 55).max() < 10
    late = [scene for scene in of_topic("scene", records) if scene.start >= 2]
    assert not any(scene.count for scene in late)


@pytest.mark.parametrize(("motor", "expected"), [(0, None), (50, pytest.approx(51, rel=0.5))])
def test_a_motor_is_measured_in_its_first_turn(motor, expected):
    yaw = np.clip(np.arange(33) - 10, 0, 14) * 2.8
    power = np.random.default_rng(0).gamma(2, 0.5, (32, 64)) * (1 + motor * (np.diff(yaw) > 0))[:, None]
    measured = MotorNoise().process(power, yaw)
    assert (None if measured is None else measured.mean()) == expected


@pytest.mark.parametrize(("motor", "expected"), [(0, [False] * 6), (50, [False, True, True, True, False, False])])
def test_only_an_audible_motor_intrudes_and_only_early_in_a_turn(motor, expected):
    noise = MotorNoise()
    rng = np.random.default_rng(0)
    intrudes = []
    for speed in (0, 1, 1, 1, 1, 0):
        noise.process(rng.gamma(2, 0.5, (32, 64)) * (1 + motor * speed), speed * np.arange(33.0))
        intrudes.append(noise.intrudes)
    assert intrudes == expected


@pytest.mark.parametrize(("azimuth", "seconds"), [(60, 0.7), (-140, 1.5)])
def test_a_quick_neck_faces_a_new_talker(azimuth, seconds):
    talker = {"sound": "female_speech", "azimuth": azimuth, "schedule": [(1.1, 4)]}
    world = simulation(3.5, talker, room=ROOM, robot={"speed": 180, "limit": 180, "motor_db": -45})
    _, yaw = closed_loop(world, strategy="face")
    assert np.abs(yaw[int((1.1 + seconds) * 64) :] - azimuth).max() <= 10
    assert max(abs(later - earlier) for earlier, later in pairwise(yaw)) == pytest.approx(180 / 64)


def scene_of_one(end, source, world_azimuth, mirror_probability):
    """Only the fields that the strategy `face` reads."""
    place = {"world_azimuth": world_azimuth, "mirror_probability": mirror_probability}
    return Scene.model_construct(
        end=end, sources=[Source.model_construct(id=source, active=True, level_db=-30, **place)]
    )


@pytest.mark.parametrize(("mirror_probability", "goal"), [(0.5, -20), (0.2, -160)])
def test_a_glance_goes_on_to_the_back_once_that_is_likely(mirror_probability, goal):
    glance = Glance(time=1.3, world_azimuth=-20, rival=-160)
    assert Facing([]).goal(scene_of_one(1.5, 1, -160, mirror_probability), glance, (), yaw=-10) == goal


def test_a_phantom_in_the_turn_does_not_call_the_head_back_to_its_glance():
    facing = Facing([])
    facing.goal(scene_of_one(1.5, 1, -160, 0.01), Glance(time=1.1, world_azimuth=-20, rival=-160), (), yaw=-20)
    assert facing.goal(scene_of_one(2, 2, -20, 0.01), None, (), yaw=-110) == -160


@pytest.mark.parametrize("talker", ["female_speech", "male_speech"])
def test_attending_to_speech_follows_a_talker_and_nothing_else(talker):
    world = simulation(5, KNOCK, TALKER | {"sound": talker, "schedule": [(2, 5)]}, robot={"speed": 180})
    records, yaw = closed_loop(world, "default", strategy="face", attend=["speech"])
    assert fold(of_topic("onset", records)[0].azimuth) == pytest.approx(-55, abs=8)
    assert yaw.min() >= 0
    assert yaw[-1] == pytest.approx(35, abs=10)


@pytest.mark.parametrize(
    ("azimuth", "neck", "base", "expected"),
    [
        (155, -50, 0, (90, 65)),  # the short way for the base, although the neck has to swing over
        (175, -80, 0, (-90, -95)),  # straight behind, it stays on its side
        (-170, 0, 100, (90, 0)),
        (120, 90, 0, (90, 30)),
    ],
)
def test_the_base_is_asked_for_what_lies_past_the_limit(azimuth, neck, base, expected):
    (command,) = command_towards(facing_angle(azimuth, neck, base), neck, Neck(speed=360), time=0)
    assert (command.neck, command.base_turn) == expected
