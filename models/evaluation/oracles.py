"""Knowledge sources that are told the truth. They exist for evaluation alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from casa.audio.stft import Stft
from casa.conventions import ACTIVE_WITHIN_DB, MAX_SOURCES, Array, angle_between
from casa.engine.blackboard import View
from casa.hypotheses import Masks, SourceCount, Spectra, Track, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.front_end.bands import band_sums
from casa.knowledge_sources.segregation.streams import as_hypothesis, sounding
from casa.models.evaluation.scoring import THESIS_ACTIVE_WITHIN_DB
from casa.records import TrueSource

SAME_PLACE = 1.0
"""Degrees."""
_TINY = 1e-20


@dataclass
class Revealed:
    """The truth of the block that is about to be analysed."""

    sources: list[TrueSource] = field(default_factory=list)
    images: Array = field(default_factory=lambda: np.zeros(0))
    """[sources, 2, BLOCK]: each source alone at the ears."""


class _Oracle(KnowledgeSource):
    def __init__(self, setup: Setup, truth: Revealed) -> None:
        super().__init__(setup)
        self.truth = truth


class OracleCount(_Oracle):
    """The true number of active sources."""

    gives = (SourceCount,)

    def run(self, board: View) -> Iterator[SourceCount]:
        count = sum(source.activity_db >= -ACTIVE_WITHIN_DB for source in self.truth.sources)
        yield SourceCount(np.eye(MAX_SOURCES + 1)[min(count, MAX_SOURCES)])


class OracleTracks(_Oracle):
    """A track for each true source, with its index plus one as id. Sources at one azimuth are merged."""

    gives = (Tracks,)

    def __init__(self, setup: Setup, truth: Revealed, azimuth_error: float, count_error: int, seed: int) -> None:
        super().__init__(setup, truth)
        self._error = azimuth_error
        self._count_error = count_error
        self._rng = np.random.default_rng(seed)

    def run(self, board: View) -> Iterator[Tracks]:
        sources = self.truth.sources
        tracks = []
        for index, source in enumerate(sources):
            together = [each for each in sources if angle_between(each.azimuth, source.azimuth) < SAME_PLACE]
            if together[0] is source:
                silent = max(each.activity_db for each in together) < -THESIS_ACTIVE_WITHIN_DB
                azimuth = source.world_azimuth + self._rng.normal(0, self._error)
                tracks.append(Track(index + 1, azimuth, 0.0, int(silent), 1.0, 0.0, 0.0))
        active = [track.id for track in tracks if track.active]
        left_out = self._rng.permutation(active)[max(1, len(active) + self._count_error) :]  # one always stays
        made_up = enumerate(self._rng.uniform(-180, 180, max(0, self._count_error)), len(sources) + 1)
        tracks += [Track(each, azimuth, 0.0, 0, 1.0, 0.0, 0.0) for each, azimuth in made_up]
        yield Tracks(tuple(track for track in tracks if track.id not in left_out))


class OracleMasks(_Oracle):
    """For the tracks of `OracleTracks`: the gain that brings each unit nearest to the source.

    For the source's spectrum S and the mixture's X, that is Σ Re(S X*) / Σ |X|² over the band, clipped to 0 to 1.
    """

    needs = (Tracks, Spectra)
    gives = (Masks,)

    def restart(self) -> None:
        self._stft = Stft()

    def run(self, board: View) -> Iterator[Masks]:
        tracks = sounding(board[Tracks])
        spectra = board[Spectra]
        images = self._stft.process(self.truth.images)[[track.id - 1 for track in tracks]]
        ear_powers = spectra.covariance[:, :2].swapaxes(0, 1)
        best = band_sums((images * spectra.bins.conj()).real) / (ear_powers + _TINY)
        yield as_hypothesis(tracks, best.clip(0, 1), spectra)
