"""The names of sounds: classes, tags, and which names stand for which.

A class is one of a detector's few outputs, and becomes a `label`. A tag is a finer, everyday name from the AudioSet
ontology (Gemmeke et al. 2017).
"""

import re
from collections.abc import Iterable
from functools import cache

SPEECH = "speech"
_NARROWER = {
    SPEECH: "female_speech male_speech child_speech conversation narration babbling speech_synthesizer whispering",
    "alarm": "smoke_detector fire_alarm alarm_clock siren car_alarm",
    "siren": "civil_defense_siren police_car ambulance fire_engine",
    "telephone": "telephone_bell_ringing ringtone",
    "laughter": "baby_laughter giggle snicker belly_laugh chuckle",
    "cough": "throat_clearing",
    "cat": "meow purr caterwaul",
    "dog": "bark yip howl bow_wow growling",
    "bird": "bird_vocalization chirp squawk crow caw pigeon coo owl hoot",
    "fowl": "chicken cluck crowing turkey gobble duck quack goose honk",
    "insect": "cricket mosquito fly bee",
    "music": "guitar bowed_string_instrument wind_instrument percussion singing piano",
    "guitar": "acoustic_guitar electric_guitar bass_guitar",
    "bowed_string_instrument": "violin cello double_bass",
    "wind_instrument": "flute clarinet saxophone",
    "percussion": "drum drum_kit bass_drum snare_drum hi_hat cymbal",
    "bell": "church_bell change_ringing jingle_bell bicycle_bell chime",
    "thunderstorm": "thunder",
    "water": "rain waves pour drip trickle water_tap sink boiling stream waterfall",
    "rain": "raindrop rain_on_surface",
    "engine": "chainsaw lawn_mower idling engine_starting accelerating light_engine medium_engine heavy_engine",
    "door": "slam sliding_door cupboard_open_or_close",
    "typing": "computer_keyboard typewriter",
    "clock": "tick tick_tock",
    "tools": "drill sawing jackhammer hammer power_tool",
    "explosion": "gunshot fireworks firecracker",
    "glass": "shatter chink",
}
BROADER = {name: broad for broad, names in _NARROWER.items() for name in names.split()}
"""For a name, the next wider one that is still of use to a robot."""


def tag_name(audioset_name: str) -> str:
    """`Smoke detector, smoke alarm` is `smoke_detector`: up to the first comma or bracket, with underscores."""
    first_part = re.split(r"[,(]", audioset_name)[0]
    return "_".join(re.findall(r"\w+", first_part.lower()))


@cache
def lineage(name: str | None) -> tuple[str, ...]:
    """The name and all that are wider, as in `cello`, `bowed_string_instrument`, `music`."""
    return () if name is None else (name, *lineage(BROADER.get(name)))


def answers_to(names: Iterable[str], label: str | None, tag: str | None) -> bool:
    """Whether a sound with this label and tag is among those that `names` ask for."""
    return not {*lineage(label), *lineage(tag)}.isdisjoint(names)
