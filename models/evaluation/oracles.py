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
from casa.records import TrueSource

THESIS_ACTIVE_WITHIN_DB = 40


@dataclass
class Revealed:
    """The truth of the block that is about to be analysed."""

    sources: list[TrueSource] = field(default_factory=list)
    images: Array = field(default_factory=lambda: np.zeros(0))


class _Oracle(KnowledgeSource):
    def __init__(self, setup: Setup, truth: Revealed) -> None:
        super().__init__(setup)
        self.truth = truth


class OracleCount(_Oracle):
    gives = (SourceCount,)

    def run(self, board: View) -> Iterator[SourceCount]:
        count = sum(source.activity_db >= -ACTIVE_WITHIN_DB for source in self.truth.sources)
        yield SourceCount(np.eye(MAX_SOURCES + 1)[min(count, MAX_SOURCES)])


class OracleTracks(_Oracle):
    """A track for each true source, with its index plus one as id. Sources at one azimuth are merged."""

    gives = (Tracks,)

    def __init__(self, setup: Setup, truth: Revealed, azimuth_error: float, count_error: int, seed: int) -> None:
        super().__init__(setup, truth)
        self._error, self._count_error, self._rng = azimuth_error, count_error, np.random.default_rng(seed)

    def run(self, board: View) -> Iterator[Tracks]:
        sources, tracks = self.truth.sources, []
        for index, source in enumerate(sources):
            together = [each for each in sources if angle_between(each.azimuth, source.azimuth) < 1]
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
    """For the tracks of `OracleTracks`: the gain, from 0 to 1, that brings each unit nearest to the source."""

    needs = (Tracks, Spectra)
    gives = (Masks,)

    def restart(self) -> None:
        self._stft = Stft()

    def run(self, board: View) -> Iterator[Masks]:
        tracks, spectra = sounding(board[Tracks]), board[Spectra]
        images = self._stft.process(self.truth.images)[[track.id - 1 for track in tracks]]
        best = band_sums((images * spectra.bins.conj()).real) / (spectra.covariance[:, :2].swapaxes(0, 1) + 1e-20)
        yield as_hypothesis(tracks, best.clip(0, 1), spectra)
