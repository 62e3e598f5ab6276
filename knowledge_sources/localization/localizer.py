"""The neural localizer."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from casa.conventions import MIRRORED
from casa.engine.blackboard import View
from casa.hypotheses import Cues, DirectionEvidence, Spectra, TwoEars
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.localization.geometry import grid_templates, head_turns
from casa.knowledge_sources.localization.joint_stereo import NEAR_THE_MEDIAN_PLANE, JointStereoGuard
from casa.knowledge_sources.localization.lateralization import Lateralized, lateral_angle, one_source
from casa.knowledge_sources.localization.peaks import find_peaks
from casa.knowledge_sources.localization.room_pull import RoomPull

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
        self._room_pull = RoomPull(self.setup.head)
        self._state = self.model.zeros("state")
        self._bass_state = self._state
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
        turns = head_turns(block.yaw, block.yaw[0] if self._previous_yaw is None else self._previous_yaw)
        self._previous_yaw = block.head_yaw
        run = partial(self.model.run, rise=cues.rise, turns=turns, **self._templates)
        mass, count, self._state = run(cues=cues.units, state=self._state)
        bass = self._guard.bass_only(cues.units) if self._has_a_shadow else None
        if bass is not None:  # only the bass can tell a source straight ahead from a codec's twin
            bass_mass, count, self._bass_state = run(cues=bass, state=self._bass_state)
            confirmed = min(1, bass_mass[NEAR_THE_MEDIAN_PLANE].sum())
            mass = np.where(NEAR_THE_MEDIAN_PLANE, mass * confirmed, mass)
        if not self.setup.head.tells_front_from_back:
            self._has_turned |= abs(turns).max() > LEAST_TURN
            if not self._has_turned:
                mass = (mass + mass[MIRRORED]) / 2
        return DirectionEvidence(mass, count, self._room_pull.undone(find_peaks(mass), cues.units))
