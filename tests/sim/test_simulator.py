import numpy as np
import pytest
import soundfile
from conftest import TALKER, render, simulation
from scipy.signal import csd, fftconvolve, welch
from scipy.special import j0

from casa.conventions import BLOCK, HOP, decibels
from casa.errors import CasaError
from casa.heads import bare_pair, default_head
from casa.records import NeckCommand
from casa.sim.noise import diffuse_noise
from casa.sim.rooms import FreeField, InShoebox, Measured, Shoebox
from casa.sim.scene import load_scene
from casa.spatial.sofa import Responses

HEAD = default_head()
DRY = np.random.default_rng(0).standard_normal(4 * BLOCK).astype(np.float32)
STILL = np.zeros(len(DRY) // HOP + 1)


def shoebox(t60=0.4):
    room, rng = (Shoebox(np.array([6, 5, 3]), np.array([2.5, 2, 1.4]), t60, treble_decay=1), np.random.default_rng(1))
    return InShoebox(room, HEAD, 1.5, diffuse_noise(HEAD, 32_000, rng), rng)


PROPAGATIONS = {
    "free": lambda: FreeField(HEAD),
    "shoebox": shoebox,
    "measured": lambda: Measured(Responses(np.arange(0.0, 360, 5), HEAD.impulses[::5])),
}


@pytest.mark.parametrize("kind", ["free", "measured"])
def test_a_still_source_is_plain_convolution(kind):
    expected = fftconvolve(DRY[None], HEAD.impulses[40])[:, : len(DRY)]
    np.testing.assert_allclose(PROPAGATIONS[kind]().render(DRY, STILL + 70, STILL + 30), expected, atol=1e-4)


@pytest.mark.parametrize("kind", PROPAGATIONS)
def test_rendering_ignores_the_chunking(kind):
    yaw = np.interp(np.arange(len(STILL)), [32, 70], [0, 50])
    whole, streaming = PROPAGATIONS[kind]().render(DRY, STILL + 20, yaw), PROPAGATIONS[kind]()
    parts = [streaming.render(DRY[i * BLOCK :][:BLOCK], STILL[:33] + 20, yaw[i * 32 :][:33]) for i in range(4)]
    np.testing.assert_allclose(np.concatenate(parts, axis=1), whole, atol=2e-4)


@pytest.mark.parametrize("room", [{}, {"t60": 0.4}])
def test_motion_makes_no_clicks(tmp_path, room):
    soundfile.write(tmp_path / "tone.wav", np.sin(2 * np.pi * 400 * np.arange(80_000) / 16_000), 16_000, "FLOAT")
    world = simulation(4, {"sound": str(tmp_path / "tone.wav"), "path": [[0, 120], [4, 280]]}, room=room, noise={})
    world.robot.obey(NeckCommand(time=0, neck=-70, turn=-70, speed=40))
    ears = np.concatenate([arrival.block.samples for arrival in world.arrivals()], axis=1)[:, 16_000:]
    power = np.abs(np.fft.rfft(ears * np.hanning(ears.shape[1]))) ** 2
    assert decibels(power[:, 3 * 1_500 :].sum() / power.sum()) < -70


@pytest.mark.parametrize("t60", [0.3, 0.8])
def test_a_shoebox_decays_at_its_t60(t60):
    response = shoebox(t60).render(np.eye(1, len(DRY), dtype=np.float32)[0], STILL, STILL)
    decay = decibels(np.cumsum((response**2).sum(axis=0)[::-1])[::-1])
    start, end = (np.argmax(decay < decay[0] - drop) for drop in (10, 30))
    assert 3 * (end - start) / 16_000 == pytest.approx(t60, rel=0.12)


def test_diffuse_noise_has_the_coherence_of_a_ring_of_sources():
    left, right = diffuse_noise(bare_pair(0.2), 400_000, np.random.default_rng(0))
    hertz, cross = csd(left, right, 16_000)
    np.testing.assert_allclose(
        (cross.real / welch(left, 16_000)[1])[1:60], j0(2 * np.pi * hertz * 0.2 / 343)[1:60], atol=0.07
    )


@pytest.mark.parametrize("room", [{}, {"t60": 0.15}])
def test_a_raised_source_reaches_a_pair_with_a_shorter_delay(room):
    left, right = render(2, TALKER | {"azimuth": 90, "elevation": 60}, head=bare_pair(0.3), room=room).T
    cross = np.fft.rfft(right) * np.fft.rfft(left).conj()
    assert np.fft.irfft(cross / np.abs(cross)).argmax() == round(0.3 / 2 / 343 * 16_000)


def test_levels_schedules_and_truth():
    engine = {"sound": "engine", "azimuth": 60, "level_db": -26, "pause": 0}
    world = simulation(4, engine, engine | {"level_db": None, "snr_db": -10, "schedule": [[1, 3]]}, room={"t60": 0.2})
    truths, levels = [], []
    for arrival in world.arrivals():
        truths.append(arrival.records[0].sources[1])
        levels.append(decibels((world.images**2).mean(axis=(1, 2))))
    np.testing.assert_allclose(np.mean(levels[2:6], axis=0), [-26, -36], atol=1.5)
    assert [each.activity_db > -20 for each in truths] == [False] * 2 + [True] * 4 + [False] * 2
    assert (truths[0].label, truths[0].world_azimuth) == ("engine", 60)


def test_the_neck_keeps_its_limits_and_its_motor_sounds_only_while_it_turns():
    world = simulation(2, robot={"limit": 25, "speed": 30, "yaw": 100, "motor_db": -40}, noise={})
    world.robot.obey(NeckCommand(time=0, neck=80, turn=80, speed=500))
    blocks = [arrival.block for arrival in world.arrivals()]
    assert [each.yaw[-1] for each in blocks] == [115, 125, 125, 125]
    assert blocks[0].samples.std() > 0.005 and not blocks[3].samples.any()


def test_a_seed_decides_everything():
    first, again, other = (render(1, TALKER, room={"t60": 0.3}, seed=seed) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[room]\nt6 = 1", r"scene.toml: room: unknown key 't6'; valid keys: t60, size"),
        ("[[sources]]\nsound = 'alarm'", r"sources\[1\]: give either azimuth or path"),
        ("[[sources]]\nsound = 'alarm'\nazimuth = nan", "azimuth: Input should be a finite number"),
        ("[room]\nt60 = 0.3\nlistener = [9, 1, 1]", "inside the room"),
        ("", "is empty"),
        ("duration = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_scene_is_named(tmp_path, text, message):
    (tmp_path / "scene.toml").write_text(text)
    with pytest.raises(CasaError, match=message):
        load_scene(tmp_path / "scene.toml")
