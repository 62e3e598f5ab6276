"""The neural localizer."""

from collections.abc import Iterator

from casa.conventions import MIRRORED
from casa.engine.blackboard import View
from casa.hypotheses import Cues, DirectionEvidence, TwoEars
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.localization.geometry import grid_templates, head_turns
from casa.knowledge_sources.localization.peaks import find_peaks


class Localizer(LearnedSource):
    needs = (Cues, TwoEars)
    gives = (DirectionEvidence,)
    kind = "localizer"
    inputs = ("cues", "rise", "turns", "keys", "traits", "state")

    def restart(self) -> None:
        self._templates = grid_templates(self.setup.head)
        self._state = self.model.zeros("state")
        self._previous_yaw: float | None = None
        self._has_turned = False

    def run(self, board: View) -> Iterator[DirectionEvidence]:
        block, cues = board.block, board[Cues]
        turns = head_turns(block.yaw, block.yaw[0] if self._previous_yaw is None else self._previous_yaw)
        self._previous_yaw = block.head_yaw
        mass, count, self._state = self.model.run(
            cues=cues.units, rise=cues.rise, turns=turns, state=self._state, **self._templates
        )
        if not self.setup.head.tells_front_from_back:
            self._has_turned |= abs(turns).max() > 1
            if not self._has_turned:
                mass = (mass + mass[MIRRORED]) / 2
        yield DirectionEvidence(mass, count, find_peaks(mass))
