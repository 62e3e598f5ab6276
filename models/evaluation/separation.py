"""Measures of separated sound. Signals are [2, samples], and the reference is a source's image at the ears."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from casa.conventions import RATE, Array, decibels
from casa.models.evaluation.scoring import Tally


def sdr(estimate: Array, reference: Array) -> float:
    return float(decibels((reference**2).sum()) - decibels(((estimate - reference) ** 2).sum()))


def si_sdr(estimate: Array, reference: Array) -> float:
    """With one scale for both ears."""
    return sdr(estimate, reference * (estimate * reference).sum() / (reference**2).sum())


def interaural(signal: Array) -> tuple[float, float]:
    """The time difference in µs, from the correlation below 1.5 kHz, and the level difference in dB."""
    left, right = np.fft.rfft(signal)
    hertz = np.fft.rfftfreq(signal.shape[1], 1 / RATE)
    correlation = np.fft.irfft(left * right.conj() * (hertz < 1500), 4 * signal.shape[1])
    lags = np.arange(-64, 65)
    powers = decibels((signal**2).sum(axis=1))
    return float(lags[correlation[lags].argmax()] * 1e6 / (4 * RATE)), float(powers[0] - powers[1])


def score_extraction(
    mixture: Array, images: Mapping[str, Array], extracted: Mapping[str, Array], tagged: set[str]
) -> Tally:
    """`images` holds the true classes, the target first. `tagged` holds the detected ones."""

    def gain(estimate: Array, label: str) -> float:
        return sdr(estimate, images[label]) - sdr(mixture, images[label])

    target = next(iter(images))
    estimate, reference = extracted[target], images[target]
    class_aware = sum(gain(extracted[label], label) for label in tagged & set(images)) / len(tagged | set(images))
    scores = {"separated": 1, "sdri": gain(estimate, target), "ca_sdri": class_aware}
    if (estimate**2).sum() > 1e-3 * (reference**2).sum():  # silence has no scale and no direction, and gains nothing
        itd, ild = np.abs(np.subtract(interaural(estimate), interaural(reference)))
        improvement = si_sdr(estimate, reference) - si_sdr(mixture, reference)
        scores |= {"audible": 1, "si_sdri": improvement, "itd_error_us": itd, "ild_error_db": ild}
    return Counter(scores)
