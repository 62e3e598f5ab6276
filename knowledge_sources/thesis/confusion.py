"""The confusion solver: of a mirror pair, the member that stays put in the world while the head turns is real."""

from collections.abc import Iterator

import numpy as np

from casa.conventions import AZIMUTH_STEP, AZIMUTHS, MAX_SOURCES, MIRRORED, Array
from casa.engine.blackboard import View
from casa.hypotheses import AzimuthDistribution, DirectionEvidence, Peak
from casa.knowledge import KnowledgeSource

PRESENT = 0.02
"""The least probability of a peak that counts as a source."""
CLEAR = 0.1
"""A block with no probability above this holds too little to reject a mirror."""
_TINY = 1e-12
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
        (one, other)
        for one in maxima
        for other in maxima
        if one != other and (MIRRORED[one] - other + 1) % _BINS < len(_AROUND)
    ]


def _without(distribution: Array, dropped: list[tuple[int, int]]) -> Array:
    """The distribution with each dropped member cleared, and its height passed to its partner."""
    kept = distribution.copy()
    for member, partner in dropped:
        kept[partner] = distribution[[member, partner]].max()
    for member, _ in dropped:
        kept[(member + _AROUND) % _BINS] = 0
    return kept


def solve(before: Array, now: Array, bins_turned: int) -> Array:
    """Blend two distributions over the grid, between which the head has turned so many bins to the left.

    First each loses those members of its mirror pairs that the other does not show at the same place in the world.
    The result is the normalised sum of `now` and of `before` turned against the head.
    """
    if bins_turned and now.max() > CLEAR:
        pairs = _mirror_pairs(before)
        vanished = [pair for pair in pairs if now[(pair[0] - bins_turned) % _BINS] < PRESENT]
        confirmed = {(pair[0] - bins_turned) % _BINS for pair in pairs if pair not in vanished}
        unheard = [
            (member, partner)
            for member, partner in _mirror_pairs(now)
            if partner in confirmed or before[(member + bins_turned) % _BINS] < PRESENT
        ]
        before = _without(before, vanished)
        now = _without(now, unheard)
    blend = now + np.roll(before, -bins_turned) + _TINY
    return blend / blend.sum()


class ConfusionSolver(KnowledgeSource):
    """Keeps a running blend of the blocks' distributions. It has no opinion on the count."""

    needs = (AzimuthDistribution,)
    gives = (DirectionEvidence,)

    def restart(self) -> None:
        self._before: tuple[Array, int] | None = None

    def run(self, board: View) -> Iterator[DirectionEvidence]:
        # Rounding the yaw, not each turn, keeps slow turns from getting lost.
        nose = round(board.block.head_yaw / AZIMUTH_STEP)
        solved = board[AzimuthDistribution].probabilities
        if self._before:
            earlier, earlier_nose = self._before
            solved = solve(earlier, solved, (nose - earlier_nose) % _BINS)
        self._before = solved, nose
        peaks = tuple(_peak(solved, index) for index in local_maxima(solved)[:MAX_SOURCES])
        any_count = np.full(MAX_SOURCES + 1, 1 / (MAX_SOURCES + 1))
        yield DirectionEvidence(solved, any_count, peaks)


def _peak(distribution: Array, index: int) -> Peak:
    own, mirrored = (float(distribution[(each + _AROUND) % _BINS].sum()) for each in (index, MIRRORED[index]))
    return Peak(float(AZIMUTHS[index]), own, mirrored / (own + mirrored))
