import h5py
import numpy as np
import pytest
import soxr

from casa.errors import CasaError
from casa.heads import bare_pair, default_head, from_responses, load_head
from casa.knowledge_sources.front_end.bands import CENTRES_HZ, head_templates
from casa.spatial.sofa import Responses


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


def test_a_cut_off_file_is_named(tmp_path):
    path = write_sofa(tmp_path / "head.sofa", np.arange(0, 360, 30))
    path.write_bytes(path.read_bytes()[:5_000])
    with pytest.raises(CasaError, match=r"head\.sofa: not a readable SOFA"):
        load_head(path)
