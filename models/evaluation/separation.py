"""Measures of separated sound. Signals are [2, samples], and the reference is a source's image at the ears."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from casa.conventions import RATE, Array, decibels
from casa.models.evaluation.scoring import Tally

ITD_BELOW_HZ = 1500
LONGEST_ITD = 1e-3
"""Seconds."""
UPSAMPLING = 4
AUDIBLE_SHARE = 1e-3
"""An estimate with less of its reference's energy is silent."""


def sdr(estimate: Array, reference: Array) -> float:
    """10 log10(|reference|² / |estimate - reference|²), in dB."""
    return float(decibels((reference**2).sum()) - decibels(((estimate - reference) ** 2).sum()))


def si_sdr(estimate: Array, reference: Array) -> float:
    """The SDR against the multiple of the reference that is nearest to the estimate, with one scale for both ears."""
    return sdr(estimate, reference * (estimate * reference).sum() / (reference**2).sum())


def interaural(signal: Array) -> tuple[float, float]:
    """The time difference in µs, from the correlation below 1.5 kHz, and the level difference in dB."""
    left, right = np.fft.rfft(signal)
    hertz = np.fft.rfftfreq(signal.shape[1], 1 / RATE)
    cross = np.where(hertz < ITD_BELOW_HZ, left * right.conj(), 0)
    correlation = np.fft.irfft(cross, UPSAMPLING * signal.shape[1])
    longest = round(LONGEST_ITD * UPSAMPLING * RATE)
    lags = np.arange(-longest, longest + 1)
    itd_us = lags[correlation[lags].argmax()] * 1e6 / (UPSAMPLING * RATE)
    left_db, right_db = decibels((signal**2).sum(axis=1))
    return float(itd_us), float(left_db - right_db)


def score_extraction(
    mixture: Array, images: Mapping[str, Array], extracted: Mapping[str, Array], tagged: set[str]
) -> Tally:
    """`images` holds the true classes, the target first. `tagged` holds the detected ones."""

    def gain(estimate: Array, label: str) -> float:
        return sdr(estimate, images[label]) - sdr(mixture, images[label])

    target = next(iter(images))
    estimate = extracted[target]
    reference = images[target]
    class_aware = sum(gain(extracted[label], label) for label in tagged & set(images)) / len(tagged | set(images))
    scores = {"separated": 1, "sdri": gain(estimate, target), "ca_sdri": class_aware}
    # Silence has no scale and no direction, and gains nothing.
    if (estimate**2).sum() > AUDIBLE_SHARE * (reference**2).sum():
        itd, ild = np.abs(np.subtract(interaural(estimate), interaural(reference)))
        improvement = si_sdr(estimate, reference) - si_sdr(mixture, reference)
        scores |= {"audible": 1, "si_sdri": improvement, "itd_error_us": itd, "ild_error_db": ild}
    return Counter(scores)
