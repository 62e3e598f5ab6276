"""The confusion solver: of a mirror pair, the member that stays put in the world while the head turns is real."""

from collections.abc import Iterator

import numpy as np

from casa.conventions import AZIMUTH_STEP, AZIMUTHS, MAX_SOURCES, MIRRORED, Array
from casa.engine.blackboard import View
from casa.hypotheses import AzimuthDistribution, DirectionEvidence, Peak
from casa.knowledge import KnowledgeSource

PRESENT, CLEAR = 0.02, 0.1
_BINS = len(AZIMUTHS)
_AROUND = np.arange(-1, 2)


def local_maxima(distribution: Array) -> Array:
    """The indices of a circular distribution's maxima, highest first."""
    found = np.flatnonzero((distribution > np.roll(distribution, 1)) & (distribution >= np.roll(distribution, -1)))
    return found[np.argsort(-distribution[found], kind="stable")]


def _mirror_pairs(distribution: Array) -> list[tuple[int, int]]:
    """Each member of a pair with its partner."""
    maxima = [int(index) for index in local_maxima(distribution) if distribution[index] > PRESENT]
    return [
        (one, other) for one in maxima for other in maxima if one != other and (MIRRORED[one] - other + 1) % _BINS < 3
    ]


def _without(distribution: Array, dropped: list[tuple[int, int]]) -> Array:
    kept = distribution.copy()
    for member, partner in dropped:
        kept[partner] = distribution[[member, partner]].max()
    for member, _ in dropped:
        kept[(member + _AROUND) % _BINS] = 0
    return kept


def solve(before: Array, now: Array, bins_turned: int) -> Array:
    """Blend two distributions over the grid, between which the head has turned so many bins to the left."""
    if bins_turned and now.max() > CLEAR:
        pairs = _mirror_pairs(before)
        vanished = [pair for pair in pairs if now[(pair[0] - bins_turned) % _BINS] < PRESENT]
        confirmed = {(pair[0] - bins_turned) % _BINS for pair in pairs if pair not in vanished}
        unheard = [
            (member, partner)
            for member, partner in _mirror_pairs(now)
            if partner in confirmed or before[(member + bins_turned) % _BINS] < PRESENT
        ]
        before, now = _without(before, vanished), _without(now, unheard)
    blend = now + np.roll(before, -bins_turned) + 1e-12
    return blend / blend.sum()


class ConfusionSolver(KnowledgeSource):
    needs = (AzimuthDistribution,)
    gives = (DirectionEvidence,)

    def restart(self) -> None:
        self._before: tuple[Array, int] | None = None

    def run(self, board: View) -> Iterator[DirectionEvidence]:
        # Rounding the yaw, not each turn, keeps slow turns from getting lost.
        solved, nose = board[AzimuthDistribution].probabilities, round(board.block.head_yaw / AZIMUTH_STEP)
        if self._before:
            solved = solve(self._before[0], solved, (nose - self._before[1]) % _BINS)
        self._before = solved, nose
        peaks = tuple(_peak(solved, index) for index in local_maxima(solved)[:MAX_SOURCES])
        yield DirectionEvidence(solved, np.full(MAX_SOURCES + 1, 1 / (MAX_SOURCES + 1)), peaks)


def _peak(distribution: Array, index: int) -> Peak:
    own, mirrored = (float(distribution[(each + _AROUND) % _BINS].sum()) for each in (index, MIRRORED[index]))
    return Peak(float(AZIMUTHS[index]), own, mirrored / (own + mirrored))
