import h5py
import numpy as np
import pytest
import soxr

from casa.errors import CasaError
from casa.heads import at_elevation, bare_pair, default_head, from_responses, load_head
from casa.knowledge_sources.front_end.bands import CENTRES_HZ, head_templates
from casa.spatial.sofa import Responses, read_sofa


def delays_ms(head, band=10):
    """How much earlier the left ear hears each degree, near 350 Hz."""
    cosine, sine, _ = head_templates(head)[:, band].T
    return np.arctan2(sine, cosine) / (2 * np.pi * CENTRES_HZ[band]) * 1e3


def write_sofa(path, azimuths, rate=16_000, cartesian=False, clockwise=False, in_delay=False, turned_listener=False):
    impulses = default_head().impulses[azimuths % 360].astype(float)
    delays = np.zeros((len(azimuths), 2))
    if in_delay:
        delays = np.maximum(0, np.abs(impulses).argmax(axis=-1) - 30)
        impulses = np.array(
            [
                [np.roll(each, -by) for each, by in zip(*pair, strict=True)]
                for pair in zip(impulses, delays, strict=True)
            ]
        )
    angles = np.radians(-azimuths if clockwise else azimuths)
    spherical = np.c_[np.degrees(angles) % 360, 0 * angles, 2 + 0 * angles]
    with h5py.File(path, "w") as file:
        file["Data.IR"] = [[soxr.resample(each, 16_000, rate) for each in pair] for pair in impulses]
        file["Data.SamplingRate"], file["Data.Delay"] = [rate], delays * rate / 16_000
        if turned_listener:
            file["SourcePosition"], file["ListenerView"] = (
                [[2.0, 0, 0]],
                np.c_[np.cos(angles), -np.sin(angles), 0 * angles],
            )
        else:
            file["SourcePosition"] = 2 * np.c_[np.cos(angles), np.sin(angles), 0 * angles] if cartesian else spherical
        file["SourcePosition"].attrs["Type"] = "cartesian" if cartesian or turned_listener else "spherical"
    return path


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"rate": 48_000},
        {"cartesian": True},
        {"clockwise": True},
        {"in_delay": True, "rate": 44_100},
        {"turned_listener": True},
    ],
)
def test_every_way_of_writing_a_head_reads_alike(tmp_path, how):
    head = load_head(write_sofa(tmp_path / "head.sofa", np.random.default_rng(0).permutation(72) * 5, **how))
    assert head.tells_front_from_back
    np.testing.assert_allclose(delays_ms(head), delays_ms(default_head()), atol=0.03)
    assert np.abs(head_templates(head) - head_templates(default_head()))[:, 5:55, 2].mean() < 0.02


@pytest.mark.parametrize(("azimuths", "all_round"), [(np.arange(-90, 91, 5), False), (np.arange(0, 181, 10), True)])
def test_half_a_circle_is_completed(tmp_path, azimuths, all_round):
    head = load_head(write_sofa(tmp_path / "half.sofa", azimuths))
    assert head.tells_front_from_back == all_round
    np.testing.assert_allclose(delays_ms(head), delays_ms(default_head()), atol=0.08)


def test_interpolation_keeps_high_frequencies():
    pair = bare_pair(0.2)
    coarse = from_responses("coarse", Responses(np.arange(0.0, 360, 15), pair.impulses[::15]))
    np.testing.assert_allclose(np.abs(coarse.spectra[..., :200]), 1, atol=0.05)


def test_a_bare_pair_follows_geometry():
    np.testing.assert_allclose(delays_ms(bare_pair(0.1)), 100 / 343 * np.sin(np.radians(range(360))), atol=0.005)
    with pytest.raises(CasaError, match="metres"):
        bare_pair(18)


@pytest.mark.parametrize("name", ["UniS_Anechoic_BRIR_16k", "3DTI_HRTF_IRC1008_256s_96000Hz", "MIT_KEMAR_large_pinna"])
def test_published_heads_have_left_on_the_left(shared, name):
    head = load_head(shared / "data" / "spatial" / "as-published" / f"{name}.sofa")
    np.testing.assert_allclose(delays_ms(head), 0.78 * np.sin(np.radians(range(360))), atol=0.17)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("HpIRs", "no source directions"), ("AIR_room1_booth_0.5m_az0_binaural_head", "1 horizontal direction")],
)
def test_published_files_that_are_no_heads_say_why(shared, name, cause):
    with pytest.raises(CasaError, match=cause):
        load_head(shared / "data" / "spatial" / "as-published" / f"{name}.sofa")


TURNS = np.arange(0, 360, 15)
IMPULSES = default_head().impulses[TURNS]
AHEAD = [[2.0, 0, 0]]


def views(azimuths, pitch=0, radius=1):
    return np.c_[azimuths, np.full(len(azimuths), pitch), np.full(len(azimuths), radius)]


def write_room(path, **variables):
    """A head that turns in front of one loudspeaker, but for the `variables`; None leaves one out."""
    usual = {"Data_IR": IMPULSES, "Data_SamplingRate": [16_000], "SourcePosition": AHEAD, "ListenerView": views(-TURNS)}
    with h5py.File(path, "w") as file:
        for name, values in (usual | variables).items():
            if values is not None:
                file[name.replace("_", ".")] = values
        file["ListenerView"].attrs["Type"] = "spherical"
    return path


TWO_LOUDSPEAKERS = {
    "SourcePosition": [[0, 0, 0]],
    "EmitterPosition": np.array([[2, 0, 0], [-2, 0, 0]])[..., None],
    "ListenerView": views(-TURNS[:12]),
    "Data_Delay": np.zeros((1, 2, 2)),
}
ROOM_SETS = {
    "emitter": {"SourcePosition": [[0, 0, 0]], "EmitterPosition": np.reshape(AHEAD, (1, 3, 1))},
    "emitter beside the source": {"EmitterPosition": [[[0], [2], [0]]], "ListenerView": views(45 - TURNS)},
    "emitter of a turned source": {
        "SourcePosition": [[1, 1, 0]],
        "SourceView": [[0, 1, 0]],
        "EmitterPosition": [[[-1], [-1], [0]]],
    },
    "four dimensions": {"Data_IR": IMPULSES[:, :, None], "Data_Delay": np.zeros((1, 2, 1))},
    "emitters before the taps": TWO_LOUDSPEAKERS | {"Data_IR": np.stack(np.split(IMPULSES, 2), axis=2)},
    "emitters after the taps": TWO_LOUDSPEAKERS | {"Data_IR": np.stack(np.split(IMPULSES, 2), axis=3)},
    "view of radius 0": {"ListenerView": views(-TURNS, radius=0)},
    "placeholder for up": {"ListenerUp": [[0, 0, 1]]},
    "pitched rows": {
        "Data_IR": np.concatenate([np.roll(IMPULSES, 2, axis=0), IMPULSES]),
        "ListenerView": np.r_[views(-TURNS, pitch=40), views(-TURNS)],
    },
    "rolled rows": {
        "Data_IR": np.concatenate([np.roll(IMPULSES, 2, axis=0), IMPULSES]),
        "ListenerView": np.r_[views(-TURNS), views(-TURNS)],
        "ListenerUp": np.r_[views(90 - TURNS, pitch=50), views(0 * TURNS, pitch=90)],
    },
}


@pytest.mark.parametrize("kind", ROOM_SETS)
def test_every_way_of_writing_a_room_set_reads_alike(tmp_path, kind):
    responses = read_sofa(write_room(tmp_path / "room.sofa", **ROOM_SETS[kind]))
    order = np.argsort(responses.azimuths % 360)
    np.testing.assert_allclose(responses.azimuths[order] % 360, TURNS)
    plain = read_sofa(write_room(tmp_path / "plain.sofa"))
    np.testing.assert_allclose(responses.impulses, plain.impulses, atol=1e-6)
    np.testing.assert_allclose(delays_ms(from_responses(kind, responses)), delays_ms(default_head()), atol=0.04)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"Data_IR": None, "Data_Real": IMPULSES}, "transfer functions"),
        ({"Data_SamplingRate": [0]}, "sampling rate is 0 Hz"),
        ({"Data_SamplingRate": [np.nan]}, "sampling rate is nan Hz"),
        ({"Data_Delay": [[0, 1e12]]}, "the limit is 30 s"),
        ({"Data_IR": IMPULSES[:, [0, 0]]}, "ears are alike"),
        ({"Data_IR": IMPULSES[:, [0, 0]] * [[1], [-0.5]]}, "ears are alike"),
        ({"Data_IR": IMPULSES[[3] * len(TURNS)]}, "ears are alike"),
        ({"Data_IR": IMPULSES * [[1], [0]]}, "right ear is silent"),
        ({"SourcePosition": [[np.nan, 0, 0]]}, "not finite"),
    ],
)
def test_a_file_that_is_no_head_is_refused_by_its_cause(tmp_path, variables, cause):
    with pytest.raises(CasaError, match=rf"room\.sofa: .*{cause}"):
        load_head(write_room(tmp_path / "room.sofa", **variables))


@pytest.mark.parametrize(("name", "shape"), [("Data.IR", (24, 2, 3_000_000)), ("SourcePosition", (10**9, 3))])
def test_a_decompression_bomb_is_refused_unread(tmp_path, name, shape):
    path = write_room(tmp_path / "bomb.sofa", **{name.replace(".", "_"): None})
    with h5py.File(path, "a") as file:
        file.create_dataset(name, shape, float, compression="gzip")
    with pytest.raises(CasaError, match=f"{name} would unpack"):
        load_head(path)


def test_a_missing_head_is_named(tmp_path):
    with pytest.raises(CasaError, match="no such file"):
        load_head(tmp_path / "absent.sofa")


@pytest.mark.parametrize("elevation", [-30, 25, 50, 90])
def test_a_raised_sound_has_the_delay_of_its_lateral_angle(elevation):
    sines = np.sin(np.radians(range(360))) * np.cos(np.radians(elevation))
    np.testing.assert_allclose(delays_ms(at_elevation(bare_pair(0.1), elevation)), 100 / 343 * sines, atol=0.008)
    np.testing.assert_allclose(delays_ms(at_elevation(default_head(), elevation)), 0.78 * sines, atol=0.18)


def test_a_head_uses_the_elevations_that_it_has(tmp_path):
    rings = {"SourcePosition": np.repeat([[2, 0, 0], [2, 0, 2]], len(TURNS), axis=0)}
    rings["ListenerView"] = views(np.r_[-TURNS, -TURNS])
    head = load_head(write_room(tmp_path / "head.sofa", Data_IR=np.concatenate([IMPULSES, -IMPULSES]), **rings))
    np.testing.assert_allclose(at_elevation(head, 45).impulses, -head.impulses, atol=1e-5)
    np.testing.assert_allclose(at_elevation(head, 5).impulses[0], head.impulses[0])


def test_a_cut_off_file_is_named(tmp_path):
    path = write_sofa(tmp_path / "head.sofa", np.arange(0, 360, 30))
    path.write_bytes(path.read_bytes()[:5_000])
    with pytest.raises(CasaError, match=r"head\.sofa: not a readable SOFA"):
        load_head(path)
