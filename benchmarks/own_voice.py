"""A robot that speaks and is interrupted, and what cancelling its voice costs: `python benchmarks/own_voice.py`."""

import time

import numpy as np

from casa.audio.own_voice import OwnVoice
from casa.conventions import BLOCK, BLOCK_SECONDS, HOP, RATE, TICK, angle_between, fold
from casa.heads import default_head
from casa.knowledge import Neck, Setup
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.options import Options
from casa.launch.cli.sim import BUILT_IN
from casa.records import Onset, Scene
from casa.sim.emitter import SPOKEN
from casa.sim.library import read_clip
from casa.sim.scene import SceneSpec, load_scene
from casa.sim.simulation import Simulation

SCENE = load_scene(BUILT_IN / "interruption.toml")
CONDITIONS = (
    ([], "still", 40, 1),
    (["reference"], "still", 40, 1),
    (["reference"], "still", 40, 2),
    (["reference"], "still", 40, 3),
    (["reference"], "random", 40, 1),
    (["reference"], "random", 180, 1),
    (["reference"], "face", 180, 1),
    (["speaking"], "still", 40, 1),
)
"""What casa is told, the head's strategy, the neck's speed and the loudspeaker's drive."""
FIRST_WORDS_SECONDS = 1.5
AFTERMATH_SECONDS = 1.5
NEAR_DEGREES = 10


def hear(scene: SceneSpec, strategy: str) -> str:
    """The blocks in which the robot alone is reported, those in which the talker is found, and stray onsets."""
    simulation = Simulation(scene, default_head())
    options = Options(strategy=strategy)
    setup = Setup(neck=Neck(speed=scene.robot.speed), trust_channels=True)
    with open_session(options, setup, options.chosen_preset(), [simulation]) as session:
        records = [each for arrival in simulation.arrivals(ticking=True) for each in session.step(arrival).records]
    talker = scene.sources[0]

    def talks(at: float, since: float = 0, longer: float = 0) -> bool:
        return any(start + since <= at < end + longer for start, end in talker.schedule or ())

    own, found = [], []
    for each in records:
        if isinstance(each, Scene) and each.start >= FIRST_WORDS_SECONDS:
            heard = [source.world_azimuth for source in each.sources if source.active]
            if talks(each.start, since=BLOCK_SECONDS):
                found.append(any(angle_between(fold(at), fold(talker.azimuth)) <= NEAR_DEGREES for at in heard))
            elif not talks(each.start, longer=AFTERMATH_SECONDS):
                own.append(bool(heard or each.detected))
    onsets = [each.time for each in records if isinstance(each, Onset) and each.time >= FIRST_WORDS_SECONDS]
    stray = sum(not talks(at, since=-0.1) for at in onsets)
    return f"itself in {sum(own)} of {len(own)}, the talker in {sum(found)} of {len(found)}, {stray} stray onsets"


def milliseconds_a_block(size: int) -> float:
    """The canceller's CPU time, if it gets so many samples at once."""
    said = np.resize(read_clip(SPOKEN["male_speech"]), 20 * RATE)
    rows = np.stack([np.roll(said, 800), np.roll(said, 803), said])
    rows[:2] += np.random.default_rng(0).normal(0, 1e-4, (2, len(said)))
    voice = OwnVoice(has_reference=True)
    started = time.process_time()
    for start in range(0, len(said), size):
        voice.clean(start, rows[:, start : start + size], np.zeros(size // HOP + 1))
    return (time.process_time() - started) * 1e3 * BLOCK / len(said)


if __name__ == "__main__":
    assert SCENE.robot.voice
    for tells, strategy, speed, drive in CONDITIONS:
        voice = SCENE.robot.voice.model_copy(update={"tells": tells, "drive": drive})
        robot = SCENE.robot.model_copy(update={"voice": voice, "speed": speed})
        outcome = hear(SCENE.model_copy(update={"robot": robot}), strategy)
        print(f"told {tells}, {strategy} at {speed}°/s, drive {drive}: {outcome}", flush=True)
    print(f"ms a block: {milliseconds_a_block(BLOCK):.1f} in blocks, {milliseconds_a_block(TICK):.1f} in ticks")
