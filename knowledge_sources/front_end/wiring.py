"""Gathers evidence, block by block, of a dead microphone, an inverted one, or microphones that do not fit the head.

The thresholds were chosen with benchmarks/wiring.py, and docs/wiring.md explains the method.
"""

from dataclasses import dataclass

from casa.conventions import Array
from casa.heads import Head
from casa.knowledge_sources.front_end.interaural import bass_agreement
from casa.knowledge_sources.front_end.liveness import measure_liveness
from casa.knowledge_sources.front_end.shadow import ShadowTest

INVERTED = "one microphone's polarity is inverted"
NO_HEAD = (
    "the channels do not fit the head: nothing seems to stand between the microphones (bare ones need --mic-spacing)"
)
NO_PAIR = "the channels do not fit --mic-spacing: a head seems to stand between the microphones"
MAYBE_NO_HEAD = "the channels may not fit the head; if the microphones are bare, give --mic-spacing"
MAYBE_NO_PAIR = "the channels may not fit --mic-spacing; if a head stands between the microphones, leave it out"
DEAD = {
    0: "the left microphone seems dead: it misses what the right one hears",
    1: "the right microphone seems dead: it misses what the left one hears",
    -1: "one microphone seems dead or loose: the two do not hear the same sounds",
}
"""By `Liveness.dead_ear`."""

CHANCE_AGREEMENT = 0.15
"""Independent noises give a bass agreement within this of 0."""
CLEAR_AGREEMENT = 0.28
"""One block that disagrees so much shows inverted polarity."""


@dataclass
class _Suspicion:
    """Evidence for one fault, from -1 to `most`. The fault holds from when it reaches 1 until it is back at 0.

    Channels that have proved healthy thus need twice the evidence, so that a bump on a microphone costs nothing.
    """

    most: float
    evidence: float = 0.0
    holds: bool = False

    def add(self, evidence: float) -> None:
        self.evidence = min(max(self.evidence + evidence, -1), self.most)
        self.holds = self.evidence > 0 if self.holds else self.evidence >= 1


def _inversion_evidence(agreement: float) -> float:
    """1 for a block that clearly disagrees, -1 for one that clearly agrees, and 0 within chance."""
    beyond_chance = agreement - min(max(agreement, -CHANCE_AGREEMENT), CHANCE_AGREEMENT)
    return -beyond_chance / (CLEAR_AGREEMENT - CHANCE_AGREEMENT)


class WiringMonitor:
    """Judges one block after another. A verdict stands through silence, until sound shows otherwise."""

    def __init__(self, head: Head) -> None:
        self._shadow = ShadowTest(head)
        self._misfit_cause = NO_HEAD if head.casts_a_shadow else NO_PAIR
        self._misfit_warning = MAYBE_NO_HEAD if head.casts_a_shadow else MAYBE_NO_PAIR
        self._dead = _Suspicion(most=1)
        self._dead_ear = -1
        self._inverted = _Suspicion(most=2)

    @property
    def warning(self) -> str | None:
        """A fault that is likely, but not sure enough to withhold directions for it."""
        return self._misfit_warning if self._shadow.is_suspect else None

    def process(self, covariance: Array, is_undisturbed: bool = True) -> str | None:
        """The fault that holds after this block's [FRAMES, 4, BANDS] covariance, in words for the user.

        A shadow is looked for only in a block that `is_undisturbed` by the robot's own motor and voice.
        """
        agreement = bass_agreement(covariance)
        liveness = measure_liveness(covariance, agreement)
        self._dead.add(liveness.one_sided - liveness.shared)
        if self._dead.holds:
            if self._dead_ear < 0 and liveness.one_sided:
                self._dead_ear = liveness.dead_ear
            return DEAD[self._dead_ear]
        self._dead_ear = -1
        self._inverted.add(_inversion_evidence(agreement))
        if self._inverted.holds:
            return INVERTED
        if is_undisturbed:
            self._shadow.hear(covariance)
        return self._misfit_cause if self._shadow.misfits else None
