"""Maximum-lateral-distance head rotation as the thesis has it: on the whole distribution, and never at rest."""

import numpy as np

from casa.conventions import AZIMUTHS, BLOCK_SECONDS, Array
from casa.engine.blackboard import View
from casa.hypotheses import DirectionEvidence
from casa.knowledge_sources.control.head_control import FASTEST, HeadControl, lateral_distance

_TURNED = (np.arange(len(AZIMUTHS))[:, None] + np.arange(len(AZIMUTHS))) % len(AZIMUTHS)


def best_turn(distribution: Array) -> float:
    """Degrees. Sources are kept off the median plane, and of equal turns the one that faces them wins."""
    clear = np.where(distribution < 0.05, 0, distribution)
    off_median = 1 - clear - np.roll(clear, len(AZIMUTHS) // 2)
    sines, frontness = np.sin(np.radians(AZIMUTHS - AZIMUTHS[:, None])), np.cos(np.radians(AZIMUTHS))
    scores = lateral_distance(sines, distribution) * off_median
    return float(AZIMUTHS[np.lexsort([distribution[_TURNED] @ frontness, scores.round(4)])[-1]])


class ThesisHeadControl(HeadControl):
    needs = (DirectionEvidence,)

    def spreading_goal(self, board: View, neck: float, limit: float) -> float | None:
        step = FASTEST * BLOCK_SECONDS
        turn = float(np.clip(best_turn(board[DirectionEvidence].mass), -step, step))
        return neck + turn if abs(neck + turn) < limit else neck - turn
