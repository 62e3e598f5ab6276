"""A two-ear Wiener filter, which learns from a stretch of sound how each of its parts reaches the ears.

Masks only scale each ear. This filter also subtracts one ear from the other, and its long window resolves harmonics
and holds a room's early reflections. It is the local Gaussian model of Duong, Vincent and Gribonval (2010), started
from the masks. It looks ahead, so it serves files and whole utterances.
"""

import numpy as np

from casa.conventions import BLOCK, Array, fold
from casa.knowledge_sources.segregation.frames import analysed, synthesised

ALIKE_DEGREES = 15.0
"""Moments at which a source's lateral angles differ by more than about this do not share their covariance."""
POWER_EXPONENT = 0.8
"""Masks exaggerate the differences in power between the parts. This evens them out a little."""
LOUDNESS_EXPONENT = 0.7
"""How far loud and soft moments count alike for a covariance: 0 is by their power, and 1 is all the same."""
LOADING = 1e-3
"""Added to the diagonal of each covariance, whose trace is 1, so that their sum can be inverted."""
_TINY = 1e-12


def refine(parts: Array, azimuths: Array, window: int) -> Array:
    """Better estimates of the parts of a mixture, from rough ones. Both sets add up to the mixture x.

    Part j becomes v_j R_j (Σ_k v_k R_k)⁻¹ x, where v_j is its rough power at one time and frequency, and R_j is its
    covariance between the ears at that frequency.

    Args:
        parts: [parts, 2, samples] float32.
        azimuths: [parts, blocks] degrees from the nose.
        window: The length of a frame in samples, an even number.

    Returns:
        [parts, 2, samples].
    """
    scale = np.abs(parts).max() + np.float32(_TINY)
    spectra = analysed(parts / scale, window)
    left, right = spectra.sum(axis=0)
    powers = _power(spectra).sum(axis=1)
    dominance = powers / (powers.sum(axis=0) + _TINY)
    weights = dominance / (_power(left) + _power(right) + _TINY) ** LOUDNESS_EXPONENT
    block_of_frame = np.minimum(np.arange(len(left)) * (window // 2) // BLOCK, azimuths.shape[1] - 1)
    of_left, of_right, cross = _covariances(spectra, weights, fold(azimuths)[:, block_of_frame])

    # Only the ratios of the powers matter, and shares keep the determinant within the range of float32.
    shares = (dominance + _TINY) ** POWER_EXPONENT
    shares /= shares.sum(axis=0)
    all_left, all_right, all_cross = ((shares * each).sum(axis=0) for each in (of_left, of_right, cross))
    determinant = all_left * all_right - _power(all_cross)
    solved_left = (all_right * left - all_cross * right) / determinant
    solved_right = (all_left * right - all_cross.conj() * left) / determinant
    spectra[:, 0] = shares * (of_left * solved_left + cross * solved_right)
    spectra[:, 1] = shares * (of_right * solved_right + cross.conj() * solved_left)
    return scale * synthesised(spectra, parts.shape[-1])


def _covariances(spectra: Array, weights: Array, laterals: Array) -> tuple[Array, Array, Array]:
    """Each part's left power, right power and left·right*, as [parts, frames, bins] with a trace of about 1.

    Each frame takes the weighted mean over the frames in which the part lay at a like angle, so the head may turn.
    """
    distances = (laterals[:, :, None] - laterals[:, None]) / ALIKE_DEGREES
    likeness = np.maximum(0, 1 - distances**2).astype(np.float32)
    left, right = spectra[:, 0], spectra[:, 1]
    of_left = likeness @ (weights * _power(left))
    of_right = likeness @ (weights * _power(right))
    cross = (likeness @ (weights * left * right.conj()).view(np.float32)).view(np.complex64)
    trace = of_left + of_right + _TINY
    return of_left / trace + LOADING, of_right / trace + LOADING, cross / trace


def _power(spectra: Array) -> Array:
    return spectra.real**2 + spectra.imag**2
