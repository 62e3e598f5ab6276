"""Joins a general tagger's hundreds of tags to the kinds that casa's own networks know."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from casa.conventions import Array
from casa.hypotheses import Kind
from casa.knowledge_sources.identification.fusion import probability
from casa.knowledge_sources.identification.names import lineage
from casa.knowledge_sources.identification.rules import Reading

_VAGUE = frozenset(
    """animal domestic_animals livestock wild_animals canidae musical_instrument keyboard hands silence inside outside
    sound_effect environmental_noise reverberation echo field_recording mechanisms wood liquid vehicle motor_vehicle
    emergency_vehicle cacophony distortion sidetone harmonic pulse vibration throbbing""".split()  # noqa: SIM905
)
"""Tags that go with many sounds, and would win over the name that a user wants."""
_KIN = {
    "alarm": "buzzer beep",
    "baby_cry": "crying whimper wail",
    "bark": "dog yip howl bow_wow growling",
    "cattle": "moo",
    "chewing": "biting crunch",
    "chicken": "fowl cluck",
    "chirp": "bird bird_vocalization",
    "church_bell": "bell change_ringing",
    "clapping": "applause",
    "computer_keyboard": "typing typewriter",
    "creak": "squeak",
    "crow": "caw",
    "fire": "crackle",
    "fireworks": "firecracker",
    "frog": "croak",
    "frying": "sizzle",
    "gunshot": "machine_gun fusillade cap_gun",
    "knock": "tap",
    "mains_hum": "hum",
    "noise": "white_noise pink_noise static",
    "piano": "electric_piano",
    "pig": "oink",
    "pour": "fill trickle",
    "rustle": "crumpling tearing",
    "screaming": "shout yell",
    "sheep": "bleat goat",
    "smash": "breaking bang",
    "smoke_detector": "fire_alarm",
    "tick_tock": "clock tick",
    "vehicle_horn": "toot air_horn",
    "walk": "run shuffle",
    "waves": "ocean",
    "wind": "wind_noise rustling_leaves",
}
"""For a kind's tag, the tags that speak for it although they are not narrower."""
_SPEAKS_FOR = {other: tag for tag, others in _KIN.items() for other in others.split()}
_PITCH_SIGN = {"female_speech": 1.0, "male_speech": -1.0}
LOGITS_AN_OCTAVE = 6.0
SURE_LOGIT = -1.4
"""A score of 0.2, which for YAMNet is already high."""
TRUST_IN_NAMES = 0.5
"""The weight of a tag's own logit, beside what a `Reading` has learned."""
_UNHEARD = -12.0


class TagMap:
    """Each tag speaks for the nearest kind, and those that have none for the odds and ends."""

    def __init__(self, tags: Sequence[str], kinds: Sequence[Kind], classes: Sequence[str]) -> None:
        self.tags = tags
        names = [kind.tag or kind.label for kind in kinds]
        owners = [_owner(tag, names) for tag in tags]
        useful = np.array([tag not in _VAGUE for tag in tags])
        self._speaks_for = np.array([[owner == name for owner in owners] for name in names]) & useful
        self._of_class = np.array([[kind.label == name for kind in kinds] for name in classes])
        self._pitch_signs = np.array([_PITCH_SIGN.get(kind.label or "", 0.0) for kind in kinds])

    def by_name(self, logits: Array) -> Array:
        """[kinds] logits, from the highest of the `logits` [tags] that speak for each."""
        return TRUST_IN_NAMES * np.where(self._speaks_for, logits, _UNHEARD).max(axis=1)

    def as_testimony(self, said: Array, reading: Reading | None) -> Array:
        """[classes + kinds] logits, as a network of casa's gives them, from an opinion of the tagger."""
        logits, features, octaves = said[: len(self.tags)], said[len(self.tags) : -1], said[-1]
        by_name = self.by_name(logits)
        wrong_sex = np.minimum(0, self._pitch_signs * octaves * LOGITS_AN_OCTAVE)
        classes = np.where(self._of_class, by_name / TRUST_IN_NAMES + wrong_sex, _UNHEARD).max(axis=1)
        kinds = by_name + wrong_sex + (reading.correction(features) if reading else 0)
        return np.concatenate([classes, kinds - np.logaddexp.reduce(kinds)])

    def sure_tags(self, said: Array, kinds: Array) -> list[tuple[str, float]]:
        """The tags that speak for any of the chosen `kinds` [kinds] and are sure, with their scores, the best first."""
        own = np.flatnonzero(self._speaks_for[kinds].any(axis=0) & (said[: len(self.tags)] >= SURE_LOGIT))
        return [(self.tags[index], float(probability(said[index]))) for index in own[np.argsort(-said[own])]]


tag_map = lru_cache(maxsize=4)(TagMap)


def _owner(tag: str, names: list[str | None]) -> str | None:
    candidates = (tag, _SPEAKS_FOR.get(tag), *lineage(tag))
    return next((name for name in candidates if name and name in names), None)
