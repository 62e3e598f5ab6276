import numpy as np
import pytest

from casa.conventions import AZIMUTHS, MIRRORED, angle_between, fold, mirror, wrap


@pytest.mark.parametrize(
    ("azimuth", "wrapped", "mirrored", "folded"),
    [
        (0, 0, 180, 0),
        (30, 30, 150, 30),
        (135, 135, 45, 45),
        (-180, 180, 0, 0),
        (200, -160, -20, -20),
        (-450, -90, -90, -90),
    ],
)
def test_angles_by_hand(azimuth, wrapped, mirrored, folded):
    assert (wrap(azimuth), mirror(azimuth), fold(azimuth)) == (wrapped, mirrored, folded)


def test_angles_agree_with_trigonometry():
    first, second = np.random.default_rng(0).uniform(-2000, 2000, (2, 5000))
    assert ((wrap(first) > -180) & (wrap(first) <= 180)).all()
    np.testing.assert_allclose(np.exp(1j * np.radians(wrap(first))), np.exp(1j * np.radians(first)), atol=1e-9)
    np.testing.assert_allclose(fold(first), np.degrees(np.arcsin(np.sin(np.radians(first)))), atol=1e-5)
    np.testing.assert_allclose(
        angle_between(first, second), np.degrees(np.arccos(np.cos(np.radians(first - second)))), atol=1e-5
    )


def test_grid_mirror():
    np.testing.assert_array_equal(AZIMUTHS[MIRRORED], mirror(AZIMUTHS))
