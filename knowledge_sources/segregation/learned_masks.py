"""Masks from the mask network, whose memory follows each source."""

from collections.abc import Iterator

import numpy as np

from casa.conventions import FRAMES
from casa.engine.blackboard import View
from casa.hypotheses import Cues, Masks, Spectra, Tracks
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.learned import LearnedSource, StatesById
from casa.knowledge_sources.localization.geometry import source_templates
from casa.knowledge_sources.segregation.streams import as_hypothesis, frame_azimuths, sounding, with_tones_placed


class LearnedMasks(LearnedSource):
    """The sources and the rest compete for each unit, by how well it fits their directions and their past."""

    needs = (Tracks, Cues, Spectra)
    gives = (Masks,)
    optional = True
    kind = "masks"
    inputs = ("cues", "templates", "state")

    def restart(self) -> None:
        self._states = StatesById(self.model.zeros("state"), axis=1)

    def run(self, board: View) -> Iterator[Masks]:
        tracks = sounding(board[Tracks])
        masks = np.zeros((0, 2, FRAMES, BANDS), np.float32)
        if ids := [track.id for track in tracks]:
            templates = source_templates(self.setup.head, frame_azimuths(tracks, board.block))
            masks, states = self.model.run(
                cues=board[Cues].units, templates=templates, state=self._states.gather(ids, board[Tracks])
            )
            self._states.store(ids, states)
        masks = with_tones_placed(masks, tracks, board[Tracks].unplaced_bands)
        yield as_hypothesis(tracks, masks, board[Spectra])
