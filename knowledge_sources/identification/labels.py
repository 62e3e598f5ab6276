"""Chooses one source's label from its classes' logits, and keeps it from flickering."""

from dataclasses import dataclass, field

import numpy as np

from casa.conventions import Array
from casa.hypotheses import Identity

KEEP_LOGITS = 1.5
"""A sound keeps its label down to this far under the threshold, and until another class is this far ahead."""
KEEP_BLOCK_LOGITS = 0.45
"""The same for a detector that is judged block by block: about 0.7 of a threshold's probability."""
VOICES = ("female_speech", "male_speech")
OTHER_VOICE_LOGITS = 2.0
"""How far the mean evidence must turn before a talker's label changes, as when someone else takes her place."""
VOICE_FADE = 0.9
"""What a block's evidence on the voice still counts one block later."""


class Labeller:
    """The label of one source, for as long as it is tracked."""

    def __init__(self) -> None:
        self._label: str | None = None
        self._life: int | None = None
        self._voice: str | None = None
        self._female_lead = 0.0

    def by_block(self, classes: tuple[str, ...], logits: Array, thresholds: Array) -> str | None:
        """The likeliest class that reaches its threshold."""
        passed = logits - thresholds + KEEP_BLOCK_LOGITS * self._is_present(classes) >= 0
        self._label = classes[int(np.where(passed, logits, -np.inf).argmax())] if passed.any() else None
        return self._label

    def by_life(self, classes: tuple[str, ...], logits: Array, thresholds: Array, life: int) -> str | None:
        """The likeliest class, if it reaches its threshold. Each new `life` has to earn its label afresh."""
        if life != self._life:
            self._life = life
            self._label = None
        merged = logits.copy()
        has_voices = set(VOICES) <= set(classes)
        if has_voices:
            # A voice that could be a woman's or a man's is still surely speech.
            female, male = map(classes.index, VOICES)
            merged[[female, male]] = np.logaddexp(logits[female], logits[male])
        if self._label:
            merged[classes.index(self._label)] += KEEP_LOGITS
        best = int(merged.argmax())
        self._label = classes[best] if merged[best] >= thresholds[best] else None
        if has_voices and self._label in VOICES:
            self._label = self._same_voice(float(logits[female] - logits[male]))
        return self._label

    def _is_present(self, classes: tuple[str, ...]) -> Array:
        return np.array([name == self._label for name in classes])

    def _same_voice(self, female_lead: float) -> str:
        fade = VOICE_FADE if self._voice else 0
        self._female_lead = fade * self._female_lead + (1 - fade) * female_lead
        if not self._voice or abs(self._female_lead) > OTHER_VOICE_LOGITS:
            self._voice = VOICES[self._female_lead < 0]
        return self._voice


@dataclass
class Named:
    """What is kept of a source between blocks."""

    labeller: Labeller = field(default_factory=Labeller)
    identity: Identity = field(default_factory=Identity)
