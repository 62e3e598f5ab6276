"""The neural localizer."""

from collections.abc import Iterator

from casa.conventions import MIRRORED
from casa.engine.blackboard import View
from casa.hypotheses import Cues, DirectionEvidence, Spectra, TwoEars
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.localization.geometry import grid_templates, head_turns
from casa.knowledge_sources.localization.joint_stereo import JointStereoGuard
from casa.knowledge_sources.localization.lateralization import Lateralized, lateral_angle, one_source
from casa.knowledge_sources.localization.peaks import find_peaks

LEAST_TURN = 1.0
"""Degrees. Until a head that is alike in front and behind has turned so far, the network's side is a guess."""


class Localizer(LearnedSource):
    """Compares each unit's cues with the head's own responses, so that a new head needs no training."""

    needs = (Cues, TwoEars)
    wants = (Spectra,)
    gives = (DirectionEvidence, Lateralized)
    kind = "localizer"
    inputs = ("cues", "rise", "turns", "keys", "traits", "state")

    def restart(self) -> None:
        self._templates = grid_templates(self.setup.head)
        self._has_a_shadow = self.setup.head.casts_a_shadow
        self._guard = JointStereoGuard()
        self._state = self.model.zeros("state")
        self._previous_yaw: float | None = None
        self._has_turned = False

    def run(self, board: View) -> Iterator[DirectionEvidence | Lateralized]:
        evidence = self._by_network(board)
        spectra = board.get(Spectra)
        may_be_a_stimulus = self.setup.trust_channels and self._has_a_shadow
        angle = lateral_angle(spectra, self.setup.head) if spectra and may_be_a_stimulus else None
        if angle is None:
            yield evidence
        else:
            yield one_source(angle)
            yield Lateralized()

    def _by_network(self, board: View) -> DirectionEvidence:
        block = board.block
        cues = board[Cues]
        units = self._guard.cleaned(cues.units) if self._has_a_shadow else cues.units
        turns = head_turns(block.yaw, block.yaw[0] if self._previous_yaw is None else self._previous_yaw)
        self._previous_yaw = block.head_yaw
        mass, count, self._state = self.model.run(
            cues=units, rise=cues.rise, turns=turns, state=self._state, **self._templates
        )
        if not self.setup.head.tells_front_from_back:
            self._has_turned |= abs(turns).max() > LEAST_TURN
            if not self._has_turned:
                mass = (mass + mass[MIRRORED]) / 2
        return DirectionEvidence(mass, count, find_peaks(mass))
