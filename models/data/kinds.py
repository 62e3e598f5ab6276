"""The everyday kinds that detectors tell apart, and the tag that each subtype of a collection gets."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from casa.hypotheses import Kind
from casa.sim.library import Entry

ODDS_AND_ENDS = Kind(None, None)
"""The kind of all other sounds, and of no sound at all."""
LEAST_CLIPS = 10
"""A tag with fewer training clips is not learned."""
_SUBTYPES = {
    "acoustic_guitar": "acoustic_guitar guitar",
    "air_conditioning": "air_conditioner",
    "alarm_clock": "alarm_clock",
    "baby_cry": "cry crying_baby",
    "bark": "bark",
    "bass_drum": "bass_drum",
    "blender": "blender juicer",
    "boiling": "boiling_water",
    "breathing": "breathing",
    "cat": "cat",
    "cattle": "cow bull",
    "cello": "cello",
    "chainsaw": "chainsaw",
    "chewing": "eating chewing",
    "chicken": "hen chicken",
    "child_speech": "child_speech",
    "chirp": "chirping_birds birds bird chirping birdsinapark blackbird canary lark",
    "chopping": "chopping",
    "church_bell": "church_bells",
    "clapping": "clapping applause",
    "clarinet": "clarinet",
    "clicking": "mouse_click",
    "computer_keyboard": "keyboard_typing",
    "cough": "coughing",
    "creak": "door_wood_creaks creaky",
    "cricket": "crickets cricket_loop",
    "crow": "crow",
    "crowing": "rooster",
    "cupboard_open_or_close": "cupboard",
    "cutlery": "cutlery",
    "dishes": "plates",
    "door": "door",
    "double_bass": "double_bass",
    "drawer_open_or_close": "drawer",
    "drill": "drill powerdrill",
    "drip": "water_drops",
    "engine": "engine",
    "fire": "fire crackling_fire",
    "fireworks": "fireworks",
    "flute": "flute",
    "frog": "frog",
    "frying": "frying_pan",
    "glass": "glass_break glass_breaking",
    "gunshot": "gunshot",
    "hi_hat": "hi_hat",
    "insect": "insects bee bees bumble mosquito",
    "jackhammer": "jackhammer",
    "keys_jangling": "keys",
    "knock": "knock door_wood_knock",
    "laughter": "laughing laugh",
    "mains_hum": "mains_hum",
    "mechanical_fan": "fan stove_fan",
    "microwave_oven": "microwave",
    "music": "music music_loop street_music",
    "noise": "noise",
    "percussion": "percussion conga",
    "piano": "piano",
    "pig": "pig",
    "pour": "pouring_water pouring",
    "rain": "rain",
    "ringtone": "ringtone_melodic",
    "rustle": "paper book",
    "sawing": "hand_saw sawing saw",
    "saxophone": "saxophone sax",
    "screaming": "scream",
    "sheep": "sheep lamb",
    "sine_wave": "sine_wave",
    "singing": "sung_vowel soprano",
    "sink": "washing_dishes",
    "siren": "siren",
    "smash": "impact",
    "smoke_detector": "smoke_alarm",
    "snare_drum": "snare_drum",
    "sneeze": "sneezing",
    "snoring": "snoring",
    "speech": "female_speech male_speech",
    "telephone": "ring",
    "throat_clearing": "throat_clearing",
    "thunderstorm": "thunderstorm thunder",
    "tick_tock": "clock_tick",
    "toilet_flush": "toilet_flush",
    "toothbrush": "brushing_teeth",
    "vacuum_cleaner": "vacuum_cleaner vacuum",
    "vehicle_horn": "car_horn",
    "violin": "violin_or_fiddle violin",
    "walk": "footsteps",
    "water": "water",
    "water_tap": "water_flowing",
    "waves": "sea_waves ocean waves",
    "wind": "wind arcticwind",
}
"""For each tag, the subtypes and classes of the training corpus and of ESC-50 that it is right for."""
_TAGS = {subtype: tag for tag, subtypes in _SUBTYPES.items() for subtype in subtypes.split()}
_UNNAMED = frozenset(
    "can_opening dishwasher drinking_sipping fridge peeling stove_burner sweeping washing_machine".split()  # noqa: SIM905
)
"""Common subtypes for which AudioSet has no name. They are still drawn as often as those that have one."""
_SAME_WORD_OTHER_SOUND = {("knock", "door")}


def tag_of(entry: Entry) -> str | None:
    """The right tag of a clip: that of its subtype, or else that of its class."""
    if (entry.label, entry.subtype) in _SAME_WORD_OTHER_SOUND:
        return _TAGS[entry.label]
    return _TAGS.get(entry.subtype) or _TAGS.get(entry.label)


def family_of(entry: Entry) -> str | None:
    """What clips have in common that sound alike, or None for the odds and ends."""
    return entry.subtype if entry.subtype in _UNNAMED else tag_of(entry)


def find_kinds(entries: Iterable[Entry], synthetic: Iterable[Entry], classes: Collection[str]) -> tuple[Kind, ...]:
    """The outputs of a detector that compete with each other: each pair of a class and a tag that it meets."""
    clips = Counter(_kind(entry, classes) for entry in entries)
    learned = {kind if count >= LEAST_CLIPS else Kind(kind.label, None) for kind, count in clips.items()}
    made = {_kind(entry, classes) for entry in synthetic}
    return tuple(sorted({ODDS_AND_ENDS, *learned, *made}, key=str))


def kind_index(kinds: Sequence[Kind], classes: Collection[str], entry: Entry) -> int:
    """Of a clip's kind. One whose tag was not learned goes with its class, or else with the odds and ends."""
    kind = _kind(entry, classes)
    return next(kinds.index(each) for each in (kind, Kind(kind.label, None), ODDS_AND_ENDS) if each in kinds)


def _kind(entry: Entry, classes: Collection[str]) -> Kind:
    return Kind(entry.label if entry.label in classes else None, tag_of(entry))
