"""Maximum-lateral-distance head rotation as the thesis has it: on the whole distribution, and never at rest."""

import numpy as np

from casa.conventions import AZIMUTHS, Array
from casa.engine.blackboard import View
from casa.hypotheses import DirectionEvidence, Tracks
from casa.knowledge_sources.control.head_control import HeadControl
from casa.knowledge_sources.control.spreading import lateral_distance

LONGEST_STEP = 20.0
"""Degrees a block, as in the thesis."""
LEAST_PROBABILITY = 0.05
"""A direction with less holds no source that should be kept off the median plane."""
EQUAL_DECIMALS = 4
"""Scores that agree to so many decimals are equal."""
_TURNED = (np.arange(len(AZIMUTHS))[:, None] + np.arange(len(AZIMUTHS))) % len(AZIMUTHS)


def best_turn(distribution: Array) -> float:
    """Degrees. Sources are kept off the median plane, and of equal turns the one that faces them wins."""
    clear = np.where(distribution < LEAST_PROBABILITY, 0, distribution)
    off_median = 1 - clear - np.roll(clear, len(AZIMUTHS) // 2)
    sines = np.sin(np.radians(AZIMUTHS - AZIMUTHS[:, None]))
    frontness = np.cos(np.radians(AZIMUTHS))
    scores = lateral_distance(sines, distribution) * off_median
    return float(AZIMUTHS[np.lexsort([distribution[_TURNED] @ frontness, scores.round(EQUAL_DECIMALS)])[-1]])


class ThesisHeadControl(HeadControl):
    """Turns in every block, and the other way where the neck's limit is in the way."""

    needs = (DirectionEvidence,)
    wants = (*HeadControl.wants, Tracks)

    def spreading_goal(self, board: View, neck: float, limit: float) -> float | None:
        turn = float(np.clip(best_turn(board[DirectionEvidence].mass), -LONGEST_STEP, LONGEST_STEP))
        return neck + turn if abs(neck + turn) < limit else neck - turn
