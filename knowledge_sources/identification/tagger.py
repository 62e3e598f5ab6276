"""Lets the user's own general audio tagger hear each source's stream."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft

from casa.audio.stft import InverseStft
from casa.config import Settings
from casa.conventions import BLOCK_SECONDS, RATE, Array
from casa.engine.blackboard import View
from casa.hypotheses import Cues, Opinion, Spectra, TaggerOpinions
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN
from casa.knowledge_sources.identification.stretches import Stretches
from casa.knowledge_sources.identification.yamnet import Yamnet

PITCH_RANGE_HZ = (70, 400)
MIDDLE_PITCH_HZ = 160.0
"""Most men speak below this, and most women above it."""
_PITCH_FRAME = 800
_VOICED = 0.35
"""The autocorrelation at the pitch period from which a frame counts as voiced."""


class Tagger(KnowledgeSource):
    """An opinion holds YAMNet's logits, its features, and last the pitch, since it has one class for all speech."""

    needs = (Spectra, Cues)
    wants = Stretches.WANTS
    gives = (TaggerOpinions,)
    optional = True

    class Options(Settings):
        file: Path
        """YAMNet, as a TensorFlow Lite file."""

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        self._network = Yamnet(options.file)
        self.tags = self._network.tags

    def restart(self) -> None:
        self._stretches = Stretches(_masked)

    def run(self, board: View) -> Iterator[TaggerOpinions]:
        opinions = [self._listen(source, pieces) for source, pieces in self._stretches.due(board)]
        yield TaggerOpinions(tuple(opinions), self.tags)

    def _listen(self, source: int, pieces: list[Array]) -> Opinion:
        ears = InverseStft().process(np.concatenate(pieces, axis=1))
        # The sum of the ears would be a comb filter.
        sound = ears[ears.var(axis=1).argmax()]
        logits, features = self._network.hear_all(sound)
        said = np.concatenate([logits, features, [octaves_above_middle_pitch(sound)]])
        return Opinion(source, len(pieces) * BLOCK_SECONDS, said)


def _masked(spectra: Spectra, mask: Array) -> Array:
    return spectra.bins * mask[:, BAND_OF_BIN]


def octaves_above_middle_pitch(sound: Array) -> float:
    """The median pitch of the voiced frames of [n] samples, by autocorrelation; 0 if there are none."""
    frames = sound[: len(sound) // _PITCH_FRAME * _PITCH_FRAME].reshape(-1, _PITCH_FRAME)
    # The magnitude in place of the power keeps one strong harmonic from passing for the pitch.
    correlation = scipy.fft.irfft(np.abs(scipy.fft.rfft(frames, 2 * _PITCH_FRAME)))
    shortest, longest = RATE // PITCH_RANGE_HZ[1], RATE // PITCH_RANGE_HZ[0]
    periods = shortest + correlation[:, shortest:longest].argmax(axis=1)
    voiced = correlation[:, shortest:longest].max(axis=1) > _VOICED * correlation[:, 0]
    return float(np.log2(RATE / np.median(periods[voiced]) / MIDDLE_PITCH_HZ)) if voiced.any() else 0.0
